// Feeds the cells of a task to a generated loop that takes statistics, and writes their results.
#pragma once

#include "kernels/loop_driver.hpp"
#include "stages/cells.hpp"

#include <optional>

namespace weft::detail {

class cell_taker {
 public:
  /// The totals of so many columns stay in L1 beside the elements that pass through it.
  static constexpr index_t most_columns = 1024;

  /// What one statistic needs.
  static index_t workspace_bytes(const cell_output& output, bool by_columns);

  /// Aims those of the `operands` that are `statistics` at totals in the workspace.
  cell_taker(const caller& call, std::span<const std::optional<cell_output>> statistics,
             std::span<loop_operand> operands, std::byte* workspace, bool by_columns);
  cell_taker(const cell_taker&) = delete;

  /// There are `counts` cells on each axis, with the extents `cell`. Each is one row of the loop.
  void along_rows(loop_driver& driver, const dims& counts, const dims& cell);

  /// The same, but each cell is a column, whose elements are added in row-major order.
  void down_columns(loop_driver& driver, const dims& counts, const dims& cell);

 private:
  struct statistic_at {
    std::byte* spare() const { return batch + output->batch_bytes(); }
    std::byte* totals() const { return spare() + output->spare_bytes(); }

    const cell_output* output;
    loop_operand result;
    std::byte* batch;
  };

  void in_runs(walk outer, walk_axis along, index_t most, const auto& visit);
  void move_operands(const auto& offset);
  walk joined(const dims& extent, bool with_results) const;
  void start_totals(const statistic_at& each, index_t columns, index_t elements) const;
  void write_totals(const statistic_at& each, walk_axis columns, index_t skipped) const;
  std::span<statistic_at> taken() { return std::span(taken_).first(count_); }

  const caller& call_;
  std::span<loop_operand> operands_;
  std::array<statistic_at, max_loop_results> taken_{};
  std::size_t count_ = 0;
  dims total_strides_;
};

}  // namespace weft::detail
