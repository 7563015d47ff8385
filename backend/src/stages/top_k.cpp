// The stage that writes the best elements along an axis, and their positions.
#include "kernels/select/select.hpp"
#include "kernels/walk.hpp"
#include "stages/copy.hpp"

#include <cstring>

namespace weft::detail {
namespace {

/// The bytes of the element that stands for none: the worst number that there is or, if it is to
/// lose to all others in a later search, the worst value.
std::uint64_t worst_of(dtype type, ranking order, bool must_lose) {
  const bool largest = order == ranking::largest;
  std::uint64_t bits = 0;
  visit_dtype(type, [&]<class Stored>(Stored) {
    using range = std::numeric_limits<compute_t<Stored>>;
    auto worst = largest ? range::lowest() : range::max();
    if constexpr (range::has_infinity) worst = largest ? -range::infinity() : range::infinity();
    if (range::has_quiet_NaN && must_lose && order == ranking::smallest) worst = range::quiet_NaN();
    std::memcpy(&bits, &worst, sizeof worst);
  });
  return bits;
}

// A longer axis is cut into cells, whose winners meet in a second stage. Cells can share threads,
// and their operand need not be held whole.
constexpr index_t cell_length = 1 << 16;
constexpr index_t most_places_in_cells = cell_length / 64;

// Vectors run across the rows for so few places, if there are so many rows for each. In short rows
// they do for any number.
constexpr index_t most_places_across = 4;
constexpr index_t rows_per_place = 4;
constexpr index_t longest_short_row = 128;
constexpr index_t longest_short_row_for_one = 32;

// The elements of the rows that one call takes across.
constexpr index_t across_elements = 2048;

struct search {
  bool operator==(const search&) const = default;

  std::string_view name;
  int axis;
  ranking order;
};

/// Its domain is the operand's shape and then the k places, which stand for each `cell` of the axis
/// in the outputs. A second input holds the position that each element of the first one had.
class top_k_stage final : public stage {
 public:
  top_k_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
              const search& terms, index_t cell)
      : stage(arena, terms.name, x.shape),
        kernels_(select_kernels_for(target, x.type)),
        worst_(worst_of(x.type, terms.order, cell < domain[terms.axis])),
        terms_(terms),
        cell_(std::max<index_t>(cell, 1)) {
    const int axis = terms.axis;
    inputs.emplace_back(x);
    per_axis<axis_map> map = identity_map(domain);
    map.back() = {.axis = axis, .step = 1};
    map[axis] = cell < domain[axis] ? axis_map{axis, domain.back(), cell} : axis_map{};
    outputs.resize(2);
    for (port& output : outputs) output.map = map;
    prefer_rows_of(picked(x, x.rank() - 1, 0).shape);
    wishes.granule[axis] = cell_;
    wishes.granule.back() = std::max<index_t>(domain.back(), 1);
    const index_t room = candidates_for(domain.back(), cell);
    needs.workspace = band_bytes + room * index_t{sizeof(candidate)};
    const double cycles_per_candidate = domain.back() == 1 ? 1 : 100;
    cost.cycles =
        (0.25 + cycles_per_candidate * static_cast<double>(room) / static_cast<double>(cell_)) /
        static_cast<double>(wishes.granule.back());
  }

  void read_positions(const operand& positions) {
    inputs.emplace_back(with_axis(positions, positions.rank(), 1));
    has_positions_ = true;
  }

  bool equals(const stage& other) const override {
    return static_cast<const top_k_stage&>(other).terms_ == terms_;
  }

  void run(const task& work) const override {
    const int axis = terms_.axis;
    task cell = work;
    for (index_t done = 0; done < work.extent[axis]; done += cell_) {
      cell.first[axis] = work.first[axis] + done;
      cell.live[axis] = std::clamp<index_t>(work.live[axis] - done, 0, cell_);
      run_cell(cell);
    }
  }

 private:
  static constexpr index_t band_bytes = 8 * across_elements;

  void run_cell(const task& work) const {
    const int axis = terms_.axis, places = domain.rank() - 1;
    task rows = work;
    rows.live[places] = std::min(work.extent[places], work.live[axis]);
    rows.extent[axis] = rows.live[axis] = 1;
    static constexpr index_t nowhere = -1;
    fill_padding(rows, domain.rank(), outputs[0], &nowhere);
    fill_padding(rows, domain.rank(), outputs[1], &worst_);
    if (volume(rows.live) == 0) return;

    const index_t k = rows.live.erase(places), length = work.live[axis],
                  size = inputs[0].element_bytes;
    const port& earlier = inputs[has_positions_ ? 1 : 0];
    const dims& from = work.strides(inputs[0]);
    walk outer = walk::over(rows.live, from, work.strides(outputs[0]), work.strides(outputs[1]),
                            work.strides(earlier));
    const walk_axis inner = outer.take_best([&](walk_axis each) {
      return std::min<index_t>(each.extent, 64) * (from[each.axis] == size ? 4 : 1);
    });
    outer.for_each([&] {
      const auto array = [&](const port& through, int along) {
        const dims& strides = work.strides(through);
        return block{work.address(through) + outer.offset(strides), strides[inner.axis],
                     strides[along]};
      };
      const selection wanted{array(inputs[0], axis),
                             array(outputs[1], places),
                             array(outputs[0], places),
                             inner.extent,
                             length,
                             k,
                             terms_.order,
                             reinterpret_cast<candidate*>(work.workspace + band_bytes)};
      select(work, wanted);
      if (!has_positions_ && work.first[axis] == 0) return;
      work.call([=, this, known = array(earlier, axis), first = work.first[axis]] {
        for (index_t row = 0; row < wanted.rows; ++row) {
          for (index_t place = 0; place < k; ++place) {
            index_t& position = *typed<index_t>(wanted.positions.at(row, place));
            position = has_positions_ ? *typed<index_t>(known.at(row, position)) : first + position;
          }
        }
      });
    });
  }

  /// Short rows that do not lie side by side are transposed first.
  void select(const task& work, const selection& all) const {
    const index_t size = inputs[0].element_bytes;
    const bool is_short = all.length <= (all.k == 1 && all.x.column_stride == size
                                             ? longest_short_row_for_one
                                             : longest_short_row),
               lie_across = all.x.row_stride == size;
    if (lie_across || !is_short || all.rows < 4) {
      const bool goes_across =
          lie_across &&
          (is_short || all.k <= std::min(all.rows / rows_per_place, most_places_across));
      return work.call(
          [all, kernel = goes_across ? kernels_.across : kernels_.along] { kernel(all); });
    }
    const index_t band = across_elements / all.length / 16 * 16;
    for (index_t row = 0; row < all.rows; row += band) {
      selection part = all;
      part.rows = std::min(band, all.rows - row);
      part.x = {work.workspace, size, band * size};
      part.values = all.values.at(row, 0);
      part.positions = all.positions.at(row, 0);
      work.call.copy(part.x.transposed(), all.x.at(row, 0).transposed(), all.length, part.rows,
                     size);
      work.call([part, kernel = kernels_.across] { kernel(part); });
    }
  }

  select_kernels kernels_;
  std::uint64_t worst_;
  search terms_;
  index_t cell_;
  bool has_positions_ = false;
};

/// The values and their positions. `earlier` is null, or the positions that `x` has had.
std::array<operand, 2> add_search(builder& into, padded_operand x, const operand* earlier,
                                  const search& terms, index_t k) {
  x = add_conversion(into, x, x.type == dtype::boolean ? dtype::int32 : compute_type(x.type));
  const index_t length = x.shape[terms.axis];
  const bool has_cells = length > cell_length && k > 0 && k <= most_places_in_cells &&
                         std::ranges::count(x.padding, terms.axis, &limit::axis) == 0;
  dims shape = x.shape;
  shape[terms.axis] = k * (has_cells ? ceil_div(length, cell_length) : 1);
  auto& added = into.make<top_k_stage>(target_of(into), with_axis(x, x.rank(), k), terms,
                                       has_cells ? cell_length : length);
  if (earlier != nullptr) added.read_positions(*earlier);
  for (const limit& padding : x.padding) added.pad(padding);
  added.outputs[1].value = into.add_computed(x.type, shape);
  const operand positions = into.add(added, dtype::int64, shape);
  padded_operand values = into.whole(into[positions.value].producer->outputs[1].value);
  if (!has_cells) return {values, positions};
  values.padding = x.padding;
  return add_search(into, values, &positions, terms, k);
}

}  // namespace

std::array<operand, 2> add_top_k(builder& into, const padded_operand& x, int axis, index_t k,
                                 bool largest) {
  if (std::ranges::count(x.padding, axis, &limit::batch_axis) > 0) {
    fail("top_k", "axis ", axis,
         " holds samples of different lengths; fill their padding with sequence_mask instead");
  }
  return add_search(into, x, nullptr,
                    {"top_k", axis, largest ? ranking::largest : ranking::smallest}, k);
}

operand add_best_position(builder& into, const operand& x, int axis, bool largest) {
  if (x.shape[axis] > 1)
    return add_search(into, x, nullptr,
                      {largest ? "argmax" : "argmin", axis,
                       largest ? ranking::largest : ranking::nan_or_smallest},
                      1)[1];
  dims shape = x.shape;
  const index_t last = std::exchange(shape[axis], 1) - 1;  // -1 stands for none.
  return broadcast(add_scalar(into, dtype::int64, &last), shape);
}

}  // namespace weft::detail
