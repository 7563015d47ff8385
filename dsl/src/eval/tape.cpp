// Keeps the tape of a graph, and follows the gradients that flow back along it.
#include <weft/compile/tape.hpp>

#include "eval/gradient_arithmetic.hpp"
#include "ir/builder.hpp"
#include "ir/limits.hpp"
#include "support/overlap.hpp"

#include <weft/ops/product/gemm2.hpp>

#include <deque>
#include <map>

namespace weft::detail {
namespace {

struct entry : taped {
  std::vector<dependence> inputs;
  bool is_memory;
  std::vector<std::pair<const entry*, std::size_t>> uses =
      {};  ///< A reader, and which of its inputs
};

/// What arrives at a value from a result.
struct flow {
  bool is_read = false;
  const taped* gradient = nullptr;
  bool has_lost_padding = false;  ///< As in an `arrival`
};

struct tape {
  std::deque<entry> entries;
  std::vector<const entry*> memory;
  std::multimap<value_id, const entry*> by_value;
  std::map<std::pair<std::shared_ptr<const void>, int>, const taped*> nodes;
  std::map<std::array<int, 3>, flow> flows;  ///< By result, seed and value
};

tape& tape_of(builder& into) {
  std::shared_ptr<void>& slot = tape_slot(into);
  if (!slot) slot = std::make_shared<tape>();
  return *static_cast<tape*>(slot.get());
}

bool same_elements(operand a, const operand& b) {
  a.constant = b.constant;
  return a == b;
}

void check_broadcasts(std::string_view who, const dims& given, const dims& wanted) {
  for (int back = 1; back <= std::min(given.rank(), wanted.rank()); ++back) {
    if (index_t extent = wanted[wanted.rank() - back]; !widen(extent, given[given.rank() - back]))
      fail(who, "its vjp gives shape ", given, " for an operand of shape ", wanted);
  }
}

/// The rule of all that this file computes: the gradient passes, to be fitted to the input.
const taped* pass(builder&, const dependence&, const taped&, const arrival& g) {
  return &g.gradient;
}

const taped& as_gradient_of(builder& into, const taped& g, const operand& x) {
  const padded_operand result = fitted(into, g.value, x);
  if (static_cast<const operand&>(result) == g.value) return g;
  return add_to_tape(into, result, std::array{dependence{&g, pass}});
}

/// `a` may be null.
const taped* accumulated(builder& into, const taped* a, const taped& b) {
  if (a == nullptr) return &b;
  return &add_to_tape(into, summed(into, a->value, b.value),
                      std::array{dependence{a, pass}, dependence{&b, pass}});
}

/// How many limits of `g` follow these lengths exactly. A diagonal does not count, since it leaves
/// no whole line out, nor a stretched limit, which may leave some in.
std::ptrdiff_t limits_by(const taped& g, value_id lengths) {
  return std::ranges::count_if(g.value.padding, [&](const limit& end) {
    return end.lengths == lengths && end.rising_run == 0 && is_plain(end);
  });
}

/// Whether some padding of `before` may be mere zeros in `after`.
bool loses_padding(const taped& before, const taped& after) {
  return std::ranges::any_of(before.value.padding, [&](const limit& end) {
    return limits_by(after, end.lengths) < limits_by(before, end.lengths);
  });
}

/// The same for a rule. What its operand had going forward is given back by that operand's
/// `ragged`, and where a product sums one padded axis of two away, no zeros are left of it.
bool rule_loses_padding(const dependence& use, const taped& g, const taped& share) {
  return std::ranges::any_of(g.value.padding, [&](const limit& end) {
    const std::ptrdiff_t had = limits_by(g, end.lengths);
    const std::ptrdiff_t kept = limits_by(share, end.lengths) + limits_by(*use.input, end.lengths);
    return kept < had && (kept == 0 || use.who != gemm2_op::name);
  });
}

/// Works out what flows from one result, on demand and once for each value.
class sweep {
 public:
  sweep(builder& into, const taped& result, const taped& seed)
      : into_(into), tape_(tape_of(into)), result_(result), seed_(seed) {}

  const flow& at(const entry& wanted) {
    // A stack of its own, since a model may be deeper than the thread's allows.
    std::vector<const entry*> open{&wanted};
    while (!open.empty()) {
      const entry& next = *open.back();
      const std::size_t before = open.size();
      if (!tape_.flows.contains(key_for(next))) {
        for (const auto& [reader, which] : next.uses) {
          if (reader->number <= result_.number && !tape_.flows.contains(key_for(*reader)))
            open.push_back(reader);
        }
        if (open.size() > before) continue;
        tape_.flows.emplace(key_for(next), from_readers(next));
      }
      open.pop_back();
    }
    return tape_.flows.at(key_for(wanted));
  }

 private:
  std::array<int, 3> key_for(const entry& each) const {
    return {result_.number, seed_.number, each.number};
  }

  flow from_readers(const entry& value) {
    if (value.number == result_.number) return {true, &as_gradient_of(into_, seed_, value.value)};
    flow total;
    // A copy, since rules add uses of their own.
    for (const auto uses = value.uses; const auto& [reader, which] : uses) {
      if (reader->number > result_.number) break;
      const flow& later = tape_.flows.at(key_for(*reader));
      const dependence& use = reader->inputs[which];
      total.is_read = total.is_read || later.is_read;
      if (later.gradient == nullptr || use.pull == nullptr) continue;
      const taped* const share =
          use.pull(into_, use, *reader, {*later.gradient, later.has_lost_padding});
      if (share == nullptr) continue;
      check_broadcasts(use.who, share->value.shape, value.value.shape);
      const taped* const earlier = total.gradient;
      total.gradient = accumulated(into_, earlier, as_gradient_of(into_, *share, value.value));
      total.has_lost_padding = total.has_lost_padding || later.has_lost_padding ||
                               rule_loses_padding(use, *later.gradient, *share) ||
                               loses_padding(*share, *total.gradient) ||
                               (earlier != nullptr && loses_padding(*earlier, *total.gradient));
    }
    return total;
  }

  builder& into_;
  tape& tape_;
  const taped& result_;
  const taped& seed_;
};

/// Whether `view` is a view of `target`, directly or not. `constant(w)` is one of `w`.
bool is_view_of(const entry& view, const operand& target) {
  for (const entry* source = &view; !source->inputs.empty();) {
    source = static_cast<const entry*>(source->inputs[0].input);
    if (same_elements(source->value, target)) return true;
  }
  return false;
}

/// The memory that a view reads. That of a reshape that copies is the memory that it copies.
array_ref memory_under(const builder& into, const entry& view) {
  const entry* source = &view;
  while (into[source->value.value].from != origin::input)
    source = static_cast<const entry*>(source->inputs[0].input);
  operand x = source->value;
  for (int axis = 0; axis < x.rank(); ++axis)
    x.shape[axis] = ceil_div(x.shape[axis], x.map[axis].divisor);
  return into.memory_of(x);
}

/// Throws if a gradient reaches the memory of `target` without passing through it.
void check_no_other_way(builder& into, sweep& flows, const entry& place) {
  const operand& target = place.value;
  const array_ref memory = memory_under(into, place);
  for (const std::vector<const entry*> all = tape_of(into).memory; const entry* other : all) {
    if (same_elements(other->value, target) || is_view_of(*other, target) ||
        !overlap(memory, memory_under(into, *other)))
      continue;
    for (const auto uses = other->uses; const auto& [reader, which] : uses) {
      if (reader->is_memory || reader->inputs[which].pull == nullptr ||
          flows.at(*reader).gradient == nullptr)
        continue;
      fail("grad", "the operand of shape ", target.shape, " shares memory with one of shape ",
           other->value.shape,
           " that is not a view made from it; build every use from one tensor, with slice and the "
           "other views");
    }
  }
}

}  // namespace

const taped& add_to_tape(builder& into, const padded_operand& value,
                         std::span<const dependence> inputs, bool is_memory) {
  tape& all = tape_of(into);
  const auto same_use = [](const dependence& a, const dependence& b) {
    return a.input == b.input && a.pull == b.pull && (a.state == b.state || !a.has_parameters);
  };
  for (auto [next, end] = all.by_value.equal_range(value.value); next != end; ++next) {
    const entry& known = *next->second;
    if (static_cast<const operand&>(known.value) == value && known.value.padding == value.padding &&
        known.is_memory == is_memory && std::ranges::equal(known.inputs, inputs, same_use))
      return known;
  }
  all.entries.push_back(
      {{value, static_cast<int>(all.entries.size())}, {inputs.begin(), inputs.end()}, is_memory});
  const entry& added = all.entries.back();
  all.by_value.emplace(value.value, &added);
  if (is_memory) all.memory.push_back(&added);
  for (std::size_t which = 0; which < inputs.size(); ++which)
    all.entries.begin()[inputs[which].input->number].uses.emplace_back(&added, which);
  return added;
}

const taped& as_dense(builder& into, const taped& g) {
  if (g.value.padding.rank() == 0) return g;
  return add_to_tape(into, operand(g.value), std::array{dependence{&g, pass}});
}

const taped& screened(builder& into, const taped& x, const std::optional<operand>& reach) {
  if (!reach) return x;
  return add_to_tape(into, finite_beyond(into, x.value, *reach), std::array{dependence{&x, pass}});
}

const taped& also_reading(builder& into, const taped& g, const taped& result, const taped& seed) {
  return add_to_tape(into, g.value,
                     std::array{dependence{&g, pass}, dependence{&result}, dependence{&seed}});
}

const taped*& recorded_as(builder& into, const std::shared_ptr<const void>& identity, int order) {
  return tape_of(into).nodes[{identity, order}];
}

const taped& gradient_by(builder& into, const operand& target, const taped& result,
                         const taped& seed) {
  std::vector<const entry*> places;
  for (auto [next, end] = tape_of(into).by_value.equal_range(target.value); next != end; ++next) {
    const entry& each = *next->second;
    if (each.is_memory && same_elements(each.value, target) && !is_view_of(each, target))
      places.push_back(&each);
  }
  sweep flows(into, result, seed);
  flow total;
  for (const entry* each : places) {
    const flow& share = flows.at(*each);
    total.is_read = total.is_read || share.is_read;
    if (share.gradient != nullptr)
      total.gradient = accumulated(into, total.gradient, *share.gradient);
  }
  if (!total.is_read) {
    fail("grad", "the expression does not read the ", name_of(target.type), " operand of shape ",
         target.shape,
         "; pass a tensor or a view that it was built from, not a copy or a part of one");
  }
  check_no_other_way(into, flows, *places.front());
  return total.gradient == nullptr ? add_to_tape(into, zeros_for(into, target))
                                   : as_dense(into, *total.gradient);
}

}  // namespace weft::detail
