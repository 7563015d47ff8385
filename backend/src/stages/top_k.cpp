// The stage that writes the best elements along an axis, and their positions.
#include "kernels/select/select.hpp"
#include "kernels/walk.hpp"
#include "stages/copy.hpp"

#include <cstring>

namespace weft::detail {
namespace {

/// The bytes of the element that stands for none: the worst number that there is.
std::uint64_t worst_of(dtype type, bool largest) {
  std::uint64_t bits = 0;
  visit_dtype(type, [&]<class Stored>(Stored) {
    using range = std::numeric_limits<compute_t<Stored>>;
    auto worst = largest ? range::lowest() : range::max();
    if constexpr (range::has_infinity) worst = largest ? -range::infinity() : range::infinity();
    std::memcpy(&bits, &worst, sizeof worst);
  });
  return bits;
}

/// Its domain is the operand's shape and then the k places, which stand for `axis` in the outputs.
class top_k_stage final : public stage {
 public:
  top_k_stage(std::pmr::memory_resource* arena, target_id target, const operand& x, int axis,
              bool largest)
      : stage(arena, "top_k", x.shape),
        kernel_(select_kernel_for(target, x.type)),
        worst_(worst_of(x.type, largest)),
        axis_(axis),
        largest_(largest) {
    inputs.emplace_back(x);
    per_axis<axis_map> map = identity_map(domain);
    map.back() = {.axis = axis, .step = 1};
    map[axis] = {};
    outputs.resize(2);
    for (port& output : outputs) output.map = map;
    prefer_rows_of(picked(x, x.rank() - 1, 0).shape);
    for (const int whole : {axis, domain.rank() - 1})
      wishes.granule[whole] = std::max<index_t>(domain[whole], 1);
    const index_t room = candidates_for(domain.back(), domain[axis]);
    needs.workspace = room * index_t{sizeof(candidate)};
    constexpr double cycles_per_candidate = 100;
    cost.cycles = (0.25 + cycles_per_candidate * static_cast<double>(room) /
                              static_cast<double>(wishes.granule[axis])) /
                  static_cast<double>(wishes.granule.back());
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const top_k_stage&>(other);
    return twin.axis_ == axis_ && twin.largest_ == largest_;
  }

  void run(const task& work) const override {
    const int places = domain.rank() - 1;
    const dims &from = work.strides(inputs[0]), &positions = work.strides(outputs[0]),
               &values = work.strides(outputs[1]);
    task rows = work;
    rows.live[places] = std::min(work.extent[places], work.live[axis_]);
    rows.extent[axis_] = rows.live[axis_] = 1;
    static constexpr index_t nowhere = -1;
    fill_padding(rows, domain.rank(), outputs[0], &nowhere);
    fill_padding(rows, domain.rank(), outputs[1], &worst_);
    if (volume(rows.live) == 0) return;

    const index_t k = rows.live.erase(places);
    walk outer = walk::over(rows.live, from, positions, values);
    const walk_axis inner = outer.take_innermost();
    outer.for_each([&] {
      const auto array = [&](const port& through, int along) {
        const dims& strides = work.strides(through);
        return block{work.address(through) + outer.offset(strides), strides[inner.axis],
                     strides[along]};
      };
      work.call([=, this, x = array(inputs[0], axis_), to_positions = array(outputs[0], places),
                 to_values = array(outputs[1], places), length = work.live[axis_],
                 best = reinterpret_cast<candidate*>(work.workspace)] {
        for (index_t row = 0; row < inner.extent; ++row) {
          kernel_({x.at(row, 0).data, x.column_stride, length, k, largest_}, best);
          write(std::span(best, best + k), x.at(row, 0), to_positions.at(row, 0),
                to_values.at(row, 0));
        }
      });
    });
  }

 private:
  void write(std::span<const candidate> best, const block& x, const block& positions,
             const block& values) const {
    for (index_t place = 0; const candidate& each : best) {
      *typed<index_t>(positions.at(0, place)) = each.position;
      std::byte* const to = values.at(0, place++).data;
      const std::byte* const from = x.at(0, each.position).data;
      inputs[0].element_bytes == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, 8);
    }
  }

  select_kernel kernel_;
  std::uint64_t worst_;
  int axis_;
  bool largest_;
};

}  // namespace

std::array<operand, 2> add_top_k(builder& into, const padded_operand& x, int axis, index_t k,
                                 bool largest) {
  if (std::ranges::count(x.padding, axis, &limit::batch_axis) > 0) {
    fail("top_k", "axis ", axis,
         " holds samples of different lengths; fill their padding with sequence_mask instead");
  }
  dims shape = x.shape;
  shape[axis] = k;
  stage& added = into.make<top_k_stage>(target_of(into), with_axis(x, x.rank(), k), axis, largest);
  for (const limit& padding : x.padding) added.pad(padding);
  added.outputs[1].value = into.add_computed(x.type, shape);
  const operand positions = into.add(added, dtype::int64, shape);
  return {into.whole(into[positions.value].producer->outputs[1].value), positions};
}

}  // namespace weft::detail
