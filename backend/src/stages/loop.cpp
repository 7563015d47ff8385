// The stage that runs a generated loop. Its outputs are the results that it stores, and one
// element for each cell of those of which it takes a statistic.
#include "stages/loop.hpp"

#include "stages/cell_taker.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// A loop folds the lanes of each cell one by one, which costs about as much as this many elements.
constexpr index_t least_cell_elements = 512;

// Down columns, so many pay for starting a row, and so many elements for a call.
constexpr index_t least_pooled_columns = 64;
constexpr index_t least_pooled_elements = 2048;

/// An axis that is taken `width` indices at a time: the groups of a spread input, or cells.
struct split_axis {
  int axis = -1;
  index_t width = 1;

  bool operator==(const split_axis&) const = default;
};

class loop_stage final : public stage {
 public:
  loop_stage(std::pmr::memory_resource* arena, std::string_view title, const dims& shape,
             const loop_kernel& kernel, std::size_t input_count)
      : stage(arena, title, shape), kernel_(kernel), statistics_(arena), is_uniform_(arena) {
    kind = role::elementwise;
    cost = {kernel.operations, cycles_per_element(kernel), kernel.scalar,
            kernel.cost >= least_fetching_cost && is_on(mechanism::loop_prefetch)};
    inputs.reserve(input_count);
    is_uniform_.reserve(input_count);
  }

  /// Whether the loop can take `x` as it is. It splits only one axis, into groups of one width.
  bool can_read(const operand& x) const {
    const split_axis wanted = groups_of(x);
    return wanted.axis < 0 || (!takes_statistics() && (groups_.axis < 0 || groups_ == wanted));
  }

  /// Inputs come after all outputs.
  void read(const operand& x) {
    if (const split_axis wanted = groups_of(x); wanted.axis >= 0) {
      groups_ = wanted;
      wishes.granule[wanted.axis] = wanted.width;
    }
    is_uniform_.push_back(x.uniform);
    // Axes of extent 1 already map nowhere, so broadcasting only adds the missing ones.
    per_axis<axis_map>& map = inputs.emplace_back(x).map;
    while (map.rank() < domain.rank()) map.insert(0, {});
    count_workspace();
  }

  void store(value_id result) {
    outputs.emplace_back().map = identity_map(domain);
    outputs.back().value = result;
    statistics_.emplace_back();
  }

  void take_statistic(value_id result, const cell_layout& cells, const cell_output& output) {
    outputs.emplace_back().map = output.map(cells.cell);
    outputs.back().value = result;
    statistics_.emplace_back(output);
    wishes.granule = cells.cell;
    by_columns_ = cells.by_columns && volume(cells.group) < volume(domain);
    row_elements_ =
        by_columns_ ? std::min(volume(domain), cell_taker::most_columns) : volume(cells.cell);
  }

  /// Loops are told apart by `find_stored`, except for conversions.
  bool equals(const stage& other) const override {
    return static_cast<const loop_stage&>(other).kernel_.run == kernel_.run &&
           other.outputs.size() == 1;
  }

  void run(const task& work) const override {
    if (takes_statistics()) return run_by_cells(work);
    if (groups_.axis < 0) return driver(work, operands_of(work)).run(work.extent);
    for_whole_and_rest(work, groups_, [&](const task& part, const dims& extent) {
      driver(part, split_operands_of(part, groups_)).run(extent);
    });
  }

 private:
  bool takes_statistics() const { return row_elements_ > 0; }
  std::size_t operand_count() const {
    return std::max<std::size_t>(outputs.size(), 1) + inputs.size();
  }

  split_axis groups_of(const operand& x) const {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.map[axis].divisor > 1) return {axis + domain.rank() - x.rank(), x.map[axis].divisor};
    }
    return {};
  }

  // The workspace holds the driver's part, the operands, their strides, and the statistics' part.
  void count_workspace() {
    const auto count = static_cast<index_t>(operand_count());
    if (takes_statistics())
      buffer_bytes_ =
          std::max(round_up(index_t{sizeof(double)} * row_elements_, 64), buffer_bytes_);
    operands_offset_ = loop_driver::workspace_bytes(count, buffer_bytes_);
    needs.workspace = batches_offset_ =
        round_up(operands_offset_ + count * index_t{sizeof(loop_operand) + sizeof(dims)}, 64);
    for (const auto& each : statistics_)
      needs.workspace += each ? cell_taker::workspace_bytes(*each, by_columns_) : 0;
  }

  loop_driver driver(const task& work, std::span<loop_operand> operands) const {
    return {kernel_,        work.call,  operands,     outputs.size(),
            work.workspace, work.ahead, buffer_bytes_};
  }

  std::span<loop_operand> operands_of(const task& work) const {
    auto* const first = reinterpret_cast<loop_operand*>(work.workspace + operands_offset_);
    loop_operand* next = first;
    for_each_port(*this, [&](const port& through) {
      *next++ = {work.address(through), &work.strides(through), through.element_bytes};
    });
    for (std::size_t k = 0; k < inputs.size(); ++k)
      first[outputs.size() + k].opaque = is_uniform_[k] != 0;
    return {first, next};
  }

  /// The operands with one more axis: `split.axis` counts the pieces, and the next runs over each.
  std::span<loop_operand> split_operands_of(const task& work, split_axis split) const {
    const std::span<loop_operand> operands = operands_of(work);
    auto* next = reinterpret_cast<dims*>(operands.data() + operands.size());
    auto each = operands.begin();
    for_each_port(*this, [&](const port& through) {
      const dims& whole = *each->strides;
      dims& strides = *new (next++) dims(whole.rank() + 1, 0);
      for (int axis = 0; axis < whole.rank(); ++axis)
        strides[axis + (axis > split.axis ? 1 : 0)] = whole[axis];
      if (through.map[split.axis].divisor == 1) {
        strides[split.axis + 1] = whole[split.axis];
        strides[split.axis] = whole[split.axis] * split.width;
      }
      (each++)->strides = &strides;
    });
    return operands;
  }

  /// Calls `visit(task, split extents)` for the whole pieces of a box, and for a last shorter one.
  template <class Visit>
  static void for_whole_and_rest(const task& work, split_axis split, const Visit& visit) {
    dims extent = work.extent;
    const index_t pieces = extent[split.axis] /= split.width;
    extent.insert(split.axis + 1, split.width);
    if (pieces > 0) visit(work, extent);
    extent[split.axis] = 1;
    extent[split.axis + 1] = work.extent[split.axis] - pieces * split.width;
    if (extent[split.axis + 1] == 0) return;
    task rest = work;
    rest.first[split.axis] += pieces * split.width;
    visit(rest, extent);
  }

  /// Only the first axis that cells span can hold several of them, or a shorter one.
  void run_by_cells(const task& work) const {
    const dims& cell = wishes.granule;
    const auto spanned = std::ranges::find_if(cell, [](index_t extent) { return extent > 1; });
    const int first = spanned == cell.end() ? 0 : static_cast<int>(spanned - cell.begin());
    for_whole_and_rest(work, {first, cell[first]}, [&](const task& part, const dims& extent) {
      dims counts = extent, box(extent.rank(), 1);
      for (int axis = first; axis < cell.rank(); ++axis) {
        if (cell[axis] > 1) std::swap(counts[axis + 1], box[axis + 1]);
      }
      const std::span<loop_operand> operands = split_operands_of(part, {first, cell[first]});
      cell_taker cells(part.call, statistics_, operands, part.workspace + batches_offset_,
                       by_columns_);
      loop_driver loop = driver(part, operands);
      by_columns_ ? cells.down_columns(loop, counts, box) : cells.along_rows(loop, counts, box);
    });
  }

  loop_kernel kernel_;
  std::pmr::vector<std::optional<cell_output>> statistics_;  ///< For each output
  std::pmr::vector<char> is_uniform_;                        ///< For each input
  split_axis groups_;
  index_t row_elements_ = 0;  ///< The most in one row of a loop that takes statistics
  bool by_columns_ = false;
  index_t buffer_bytes_ = loop_driver::usual_buffer_bytes;
  index_t operands_offset_ = 0;
  index_t batches_offset_ = 0;
};

/// A spread operand as a plain one, at the price of a copy.
operand written_out(builder& into, const operand& x) {
  operand groups = x;
  const auto spread =
      std::ranges::find_if(groups.map, [](const axis_map& map) { return map.divisor > 1; });
  const auto axis = static_cast<int>(spread - groups.map.begin());
  const index_t width = std::exchange(spread->divisor, 1);
  groups.shape[axis] /= width;
  return add_reshape(into, with_axis(groups, axis + 1, width), x.shape);
}

/// Whether neighbouring groups make long rows that a loop can read where they lie. The bits are
/// those that a statistic's own stage gives, so this may depend on the layout.
bool suits_columns(const builder& into, const cell_layout& cells, const loop_result& result) {
  dims counts = cells.domain;
  index_t depth = 1;
  for (int axis = 0; axis < counts.rank(); ++axis) {
    counts[axis] /= cells.group[axis];
    if (cells.cell[axis] > 1) depth = cells.cell[axis];
  }
  if (!result.what.keeps_totals || depth == 1) return false;

  std::pmr::vector<std::pair<dims, index_t>> layouts(into.so_far().arena());
  layouts.reserve(result.inputs.size());
  for (const operand& x : result.inputs) {
    if (std::ranges::any_of(x.map, [](const axis_map& map) { return map.divisor > 1; }))
      return false;
    layouts.emplace_back(likely_strides(into, x, cells.domain), into[x.value].element_bytes);
  }
  const auto all_join = [&](int outer, walk_axis inner) {
    return std::ranges::all_of(
        layouts, [&](const auto& each) { return walk::joins(each.first, outer, inner); });
  };
  const walk_axis columns = walk(counts, all_join).take_innermost();
  const auto is_readable = [&](const auto& each) {
    const auto& [strides, element_bytes] = each;
    return strides[columns.axis] == 0 || strides[columns.axis] == element_bytes;
  };
  return columns.extent >= least_pooled_columns &&
         columns.extent * depth >= least_pooled_elements &&
         std::ranges::all_of(layouts, is_readable);
}

std::string_view title_of(builder& into, std::span<const loop_result> results) {
  if (results.size() == 1) return results[0].name;
  auto& title = *arena_of(into).new_object<std::pmr::string>(results[0].name);
  for (const loop_result& each : results.subspan(1)) title.append(", ").append(each.name);
  return title;
}

/// The inputs of the results lie end to end.
std::span<const operand> inputs_of(std::span<const loop_result> results) {
  return {results.front().inputs.data(), std::to_address(results.back().inputs.end())};
}

}  // namespace

stage& make_conversion_loop(builder& into, std::string_view name, const operand& x,
                            const loop_kernel& kernel) {
  auto& loop = into.make<loop_stage>(name, x.shape, kernel, std::size_t{1});
  loop.read(x);
  return loop;
}

const operand* find_stored(const builder& into, const loop_result& wanted) {
  const auto* found = into.stored.find(key_of_reads(wanted.inputs), [&](const loop_result* each) {
    return each->pattern == wanted.pattern && std::ranges::equal(each->inputs, wanted.inputs);
  });
  return found == nullptr ? nullptr : &(*found)->value;
}

bool suits_a_loop(const builder& into, shape_span shape, const loop_result& result) {
  const dims& widths = result.groups->widths;
  const cell_layout cells(shape, *result.groups);
  const auto is_kept = [](index_t width) { return width != grouping::whole; };
  if (cells.empty) return false;
  if (std::ranges::none_of(widths, is_kept)) return true;
  if (cells.by_columns) return suits_columns(into, cells, result);
  // The number of groups plays no part, so that a sample's bits do not depend on its batch.
  return std::ranges::is_partitioned(widths, is_kept) && volume(cells.group) >= least_cell_elements;
}

bool inputs_agree(std::span<const loop_result> results, std::span<const int> sources) {
  const std::span<const operand> inputs = inputs_of(results);
  return std::ranges::equal(inputs, sources, {}, {},
                            [&](int source) -> auto& { return inputs.begin()[source]; });
}

bool belong_together(std::span<const loop_result> results) {
  const auto is_same_array = [](const operand& a, const operand& b) {
    return !a.uniform && a.value == b.value;
  };
  bool shares = false;
  for (const loop_result& each : results) {
    for (const loop_result& other : std::span(results.data(), &each)) {
      if (each.groups != nullptr && other.groups != nullptr && *each.groups != *other.groups)
        return false;
      shares = shares || std::ranges::find_first_of(each.inputs, other.inputs, is_same_array) !=
                             each.inputs.end();
    }
  }
  return shares;
}

void add_loop(builder& into, const loop_kernel& kernel, shape_span shape,
              std::span<loop_result> results, std::span<const int> sources) {
  const std::span<const operand> inputs = inputs_of(results);
  auto& loop = into.make<loop_stage>(title_of(into, results), shape, kernel, inputs.size());
  for (const loop_result& each : results) {
    if (each.groups == nullptr) {
      loop.store(into.add_computed(each.type, shape));
      continue;
    }
    const cell_layout cells(shape, *each.groups);
    const cell_output output(each.what, cells.cell != cells.group);
    loop.take_statistic(
        into.add_computed(output.type(), output.shape(cells), output.element_bytes()), cells,
        output);
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!sources.empty() && std::cmp_not_equal(sources[k], k)) continue;
    loop.read(loop.can_read(inputs[k]) ? inputs[k] : written_out(into, inputs[k]));
  }
  into.connect(loop);

  for (std::size_t k = 0; k < results.size(); ++k) {
    loop_result& each = results[k];
    each.value = into.whole(loop.outputs[k].value);
    if (each.groups == nullptr) {
      into.stored.add(key_of_reads(each.inputs), &each);
    } else if (const cell_layout cells(shape, *each.groups); cells.cell != cells.group) {
      each.value = add_merge(into, each.value, cells, each.what);
    }
  }
}

}  // namespace weft::detail
