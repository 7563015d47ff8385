// The stage that runs a generated elementwise loop.
#pragma once

#include "ir/graph.hpp"
#include "kernels/loop_driver.hpp"

namespace weft::detail {

/// Every stage whose role is `elementwise` is one of these.
class loop_stage final : public stage {
 public:
  loop_stage(std::pmr::memory_resource* arena, const loop_body& body, const dims& shape,
             std::span<const operand> operands);

  void run(const task& work) const override;

  /// From now on this stage runs `follower` too, in turns on short strips. Both must see each tile
  /// as one row.
  void lead(loop_stage& follower);

  /// From now on `input` has one element for each `width` indices on the last axis. All such inputs
  /// must have one width.
  void read_by_groups(port& input, index_t width);
  index_t group_width() const { return group_width_; }

  /// This stage and its followers; empty if it has none.
  std::span<const loop_stage* const> team() const { return team_; }
  index_t lanes() const { return kernel_.lanes; }

  std::pmr::vector<input_kind> input_kinds;

 private:
  std::span<loop_operand> operands_of(const task& work) const;
  index_t driver_bytes() const;
  void run_by_groups(const task& work) const;
  void run_in_turns(const task& work) const;
  void run_strips(const task& work, index_t count) const;

  loop_kernel kernel_;
  std::pmr::vector<const loop_stage*> team_;
  bool follows_ = false;
  index_t group_width_ = 1;
};

}  // namespace weft::detail
