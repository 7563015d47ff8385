// The stage of running totals along one axis. Vectors run across the other axes.
#include "kernels/scan/scan.hpp"
#include "kernels/walk.hpp"
#include "stages/copy.hpp"

#include <bit>

namespace weft::detail {
namespace {

// A longer forward sum is cut into cells, which start from the sums of those before them and can
// share vectors and threads. A cell is no power of two, so that cells spread over a cache's sets.
constexpr index_t longest_uncut_sum = 1 << 16;
constexpr index_t cell_steps = 4160;

constexpr index_t most_columns = 1024;

// So many chains fill the kernel's four vectors on any target.
constexpr index_t enough_columns = 32;

/// Some chains of a task: each array as [steps, columns].
struct chains {
  block x;
  block factors;
  block out;
  block starts;
  index_t steps;
  index_t columns;
  scan_planes planes;
};

class scan_stage final : public stage {
 public:
  /// `second` holds a linear scan's factors or, if it `has_cells`, what each cell starts from.
  scan_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
             const operand& second, const scan_terms& terms, bool has_cells)
      : stage(arena,
              terms.rule == scan_rule::sum       ? "cumsum"
              : terms.rule == scan_rule::product ? "cumprod"
                                                 : "linear_scan",
              x.shape),
        terms_(terms),
        has_cells_(has_cells),
        kernel_(scan_kernel_for(target, terms.rule, x.type)) {
    inputs.emplace_back(x);
    if (has_cells || terms.rule == scan_rule::linear) inputs.emplace_back(second);
    port& output = outputs.emplace_back();
    output.map = identity_map(domain);
    // A reverse scan needs the end of its axis even if a later mask discards that, so no limit may
    // travel back through this axis.
    if (terms.reverse) output.opaque_axes = 1U << terms.axis;
    if (terms.rule == scan_rule::product)
      start_ = x.type == dtype::float32 || x.type == dtype::float64
                   ? std::bit_cast<std::uint64_t>(1.0)
                   : 1;
    cost = {.flops = terms.rule == scan_rule::linear ? 2 : 1, .cycles = 1};
    needs.workspace = 8 * most_columns;
    wishes.granule[terms.axis] = has_cells ? cell_steps : std::max<index_t>(domain[terms.axis], 1);
    index_t wanted = enough_columns;
    for (int axis = domain.rank() - 1; axis >= 0; --axis) {
      if (axis == terms.axis && !has_cells) continue;
      wishes.preferred[axis] = std::max(wishes.preferred[axis], wanted * wishes.granule[axis]);
      wanted = ceil_div(wanted, std::max<index_t>(domain[axis] / wishes.granule[axis], 1));
    }
  }

  bool equals(const stage& other) const override {
    return static_cast<const scan_stage&>(other).terms_ == terms_;
  }

  void run(const task& work) const override {
    static constexpr std::uint64_t zero = 0;
    fill_padding(work, domain.rank(), outputs[0], &zero);
    if (volume(work.live) == 0) return;
    const index_t live = work.live[terms_.axis], cells = has_cells_ ? live / cell_steps : 0;
    if (cells > 0) take_cells(work, 0, cells, cell_steps);
    if (cells * cell_steps < live) take_cells(work, cells, 1, live - cells * cell_steps);
  }

 private:
  /// Scans `count` cells from `first` on, each of so many `steps`.
  void take_cells(const task& work, index_t first, index_t count, index_t steps) const {
    const int axis = terms_.axis;
    const port& second = inputs[has_cells_ || terms_.rule == scan_rule::linear ? 1 : 0];
    dims box = work.live, x = work.strides(inputs[0]), out = work.strides(outputs[0]);
    const dims& other = work.strides(second);
    box[axis] = count;
    x[axis] *= cell_steps;
    out[axis] *= cell_steps;
    walk outer = walk::over(box, x, out, other);
    const index_t size = outputs[0].element_bytes;
    const walk_axis columns = outer.take_best([&](walk_axis each) {
      // A few columns that lie side by side beat many that must be gathered one by one.
      const bool is_direct = out[each.axis] == size && x[each.axis] == size && !has_cells_;
      return is_direct ? 3 * enough_columns
                       : std::min(each.extent, enough_columns) * (out[each.axis] == size ? 2 : 1);
    });
    const walk_axis planes = !has_cells_ && steps * columns.extent <= most_columns
                                 ? outer.take_innermost()
                                 : walk_axis{};
    outer.for_each([&] {
      const auto array = [&](const port& through, const dims& strides) {
        const block forward{work.address(through) + outer.offset(strides) + first * strides[axis],
                            work.strides(through)[axis], strides[columns.axis]};
        if (!terms_.reverse) return forward;
        return block{forward.at(steps - 1, 0).data, -forward.row_stride, forward.column_stride};
      };
      const block identity{reinterpret_cast<std::byte*>(const_cast<std::uint64_t*>(&start_)), 0, 0};
      take(work, {array(inputs[0], x),
                  terms_.rule == scan_rule::linear ? array(second, other) : identity,
                  array(outputs[0], out),
                  has_cells_ ? array(second, other) : identity,
                  steps,
                  columns.extent,
                  {planes.extent, x[planes.axis],
                   terms_.rule == scan_rule::linear ? other[planes.axis] : 0, out[planes.axis]}});
    });
  }

  void take(const task& work, const chains& all) const {
    for (index_t column = 0; column < all.columns; column += most_columns) {
      const index_t columns = std::min(most_columns, all.columns - column);
      work.call.copy({work.workspace, 0, 8}, all.starts.at(0, column), 1, columns, 8);
      const scan_block part{all.x.at(0, column),
                            all.factors.at(0, column),
                            all.out.at(0, column),
                            all.steps,
                            columns,
                            work.workspace,
                            terms_.exclusive,
                            all.planes};
      work.call([part, kernel = kernel_] { kernel(part); });
    }
  }

  scan_terms terms_;
  bool has_cells_;
  scan_kernel kernel_;
  std::uint64_t start_ = 0;  ///< The bits of the total before any step
};

}  // namespace

operand add_scan(builder& into, const padded_operand& x, const operand& factors,
                 const scan_terms& terms, statistic_source what, summary sum) {
  if (std::ranges::count(x.padding, terms.axis, &limit::batch_axis) > 0) {
    // A chain through samples of different lengths passes over padding, as steps that do nothing.
    const auto filled = [&](const operand& values, double fill) {
      padded_operand padded = values;
      padded.padding = x.padding;
      return add_mask(into, padded, fill);
    };
    const operand steps = filled(x, terms.rule == scan_rule::product ? 1 : 0);
    const operand scales = terms.rule == scan_rule::linear ? filled(factors, 1) : steps;
    return filled(add_scan(into, steps, scales, terms, what, sum), 0);
  }
  const bool has_cells =
      terms.rule == scan_rule::sum && !terms.reverse && x.shape[terms.axis] > longest_uncut_sum;
  operand second = factors;
  if (has_cells) {
    const dtype total = x.type == dtype::float32 ? dtype::float64 : x.type;
    grouping cells{dims(x.rank(), 1)};
    cells.widths[terms.axis] = cell_steps;
    const operand sums = add_statistic(into, add_conversion(into, x, total), cells,
                                       what(target_of(into), sum, total, 0));
    second = spread(add_scan(into, sums, sums, {terms.rule, terms.axis, true, false}, what, sum),
                    terms.axis, cell_steps);
  }
  stage& added = into.make<scan_stage>(target_of(into), x, second, terms, has_cells);
  for (const limit& padding : x.padding) added.pad(padding);
  return into.add(added, x.type, x.shape);
}

}  // namespace weft::detail
