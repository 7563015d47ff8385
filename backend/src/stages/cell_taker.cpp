// Takes statistics inside a generated loop, along its rows or down its columns.
#include "stages/cell_taker.hpp"

namespace weft::detail {
namespace {

constexpr index_t total_bytes = sizeof(double);

}  // namespace

index_t cell_taker::workspace_bytes(const cell_output& output, bool by_columns) {
  return output.batch_bytes() + output.spare_bytes() +
         (by_columns ? most_columns * total_bytes : 0);
}

cell_taker::cell_taker(const caller& call, std::span<const std::optional<cell_output>> statistics,
                       std::span<loop_operand> operands, std::byte* workspace, bool by_columns)
    : call_(call), operands_(operands), total_strides_(operands[0].strides->rank(), 0) {
  for (std::size_t k = 0; k < statistics.size(); ++k) {
    if (!statistics[k]) continue;
    const statistic_at& each = taken_[count_++] = {&*statistics[k], operands[k], workspace};
    operands[k] = {by_columns ? each.totals() : each.batch, &total_strides_, total_bytes, true,
                   by_columns ? total_bytes : 0};
    workspace += workspace_bytes(*each.output, by_columns);
  }
}

/// Moves the operands and the statistics' results by `offset(their strides)`. The totals stay.
void cell_taker::move_operands(const auto& offset) {
  for (loop_operand& each : operands_) {
    if (each.strides != &total_strides_) each.data += offset(*each.strides);
  }
  for (statistic_at& each : taken()) each.result.data += offset(*each.result.strides);
}

/// Calls `visit(run)` with the operands at each run of at most so many steps `along` an axis.
void cell_taker::in_runs(walk outer, walk_axis along, index_t most, const auto& visit) {
  outer.for_each([&] {
    for (index_t done = 0; done < along.extent; done += most) {
      const auto offset = [&](const dims& strides) {
        return outer.offset(strides) + done * strides[along.axis];
      };
      move_operands(offset);
      visit(walk_axis{along.axis, std::min(most, along.extent - done)});
      move_operands([&](const dims& strides) { return -offset(strides); });
    }
  });
}

/// A walk in which axes are merged if the operands allow it, and perhaps the statistics' results.
walk cell_taker::joined(const dims& extent, bool with_results) const {
  const auto results = std::span(taken_).first(with_results ? count_ : 0);
  return {extent, [&](int outer, walk_axis inner) {
            const auto joins = [&](const loop_operand& each) {
              return walk::joins(*each.strides, outer, inner);
            };
            return std::ranges::all_of(operands_, joins) &&
                   std::ranges::all_of(results, joins, &statistic_at::result);
          }};
}

void cell_taker::along_rows(loop_driver& driver, const dims& counts, const dims& cell) {
  walk outer(counts, [](int, walk_axis) { return false; });
  const walk_axis all = outer.take_innermost();
  if (all.extent > 1) total_strides_[all.axis] = total_bytes;
  in_runs(outer, all, batch_capacity, [&](walk_axis rows) {
    driver.run_flattened(cell, rows);
    for (const statistic_at& each : taken()) {
      each.output->write(call_, each.batch, rows.extent,
                         {each.result.data, 0, each.result.stride(rows)}, each.spare());
    }
  });
}

void cell_taker::down_columns(loop_driver& driver, const dims& counts, const dims& cell) {
  walk outer = joined(counts, true), within = joined(cell, false);
  const walk_axis all = outer.take_innermost(), depth = within.take_innermost();
  const index_t lanes = driver.lanes();
  const index_t even = round_up(ceil_div(all.extent, ceil_div(all.extent, most_columns)), lanes);
  in_runs(outer, all, std::min(even, most_columns), [&](walk_axis columns) {
    // Less than a vector of columns lies at the end of one.
    const index_t skipped = std::max<index_t>(lanes - columns.extent, 0);
    dims row(cell.rank(), 1);
    if (columns.extent > 1) row[columns.axis] = columns.extent;
    for (const statistic_at& each : taken())
      start_totals(each, skipped + columns.extent, volume(cell));
    in_runs(within, depth, depth.extent, [&](walk_axis rows) { driver.run_flattened(row, rows); });
    for (const statistic_at& each : taken()) write_totals(each, columns, skipped);
  });
}

/// Sets the totals to that of no elements, and the batch's counts to so many `elements`.
void cell_taker::start_totals(const statistic_at& each, index_t columns, index_t elements) const {
  std::byte* const counts = each.batch + offsetof(state_batch<double>, count);
  call_([=, &arithmetic = *each.output->what().arithmetic, batch = each.batch] {
    arithmetic.take_rows(batch, 0, {batch, 0, 0, 1});
    *reinterpret_cast<double*>(counts) = static_cast<double>(elements);
  });
  call_.copy({each.totals(), 0, total_bytes}, {each.batch, 0, 0}, 1, columns, total_bytes);
  call_.copy({counts, 0, total_bytes}, {counts, 0, 0}, 1, std::min(columns, batch_capacity),
             total_bytes);
}

void cell_taker::write_totals(const statistic_at& each, walk_axis columns, index_t skipped) const {
  const block results{each.result.data, 0, each.result.stride(columns)};
  const block totals{each.totals(), 0, total_bytes};
  for (index_t done = 0; done < columns.extent; done += batch_capacity) {
    const index_t count = std::min(batch_capacity, columns.extent - done);
    call_.copy({each.batch, 0, total_bytes}, totals.at(0, skipped + done), 1, count, total_bytes);
    each.output->write(call_, each.batch, count, results.at(0, done), each.spare());
  }
}

}  // namespace weft::detail
