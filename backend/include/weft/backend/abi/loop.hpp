// The contract between a generated elementwise loop and the compiled code that feeds it.
#pragma once

#include <weft/backend/abi/shape.hpp>
#include <weft/backend/abi/target.hpp>
#include <weft/options.hpp>

namespace weft::detail {

/// Where a loop finds one of its results or inputs. Strides are in bytes.
struct loop_pointer {
  std::byte* data;
  index_t row_stride;
  index_t column_stride;  ///< An element's size, or zero for an input with one value in each row
};

/// Memory for a kernel to bring into L2 as it computes, one step at a time.
struct prefetch_run {
  [[gnu::always_inline]] void fetch() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }

  // A prefetch never faults, but one of an unmapped page is slow.
  static constexpr std::byte harmless{};

  const std::byte* next = &harmless;
  index_t step = 0;
};

/// A loop that costs this much for each vector has the time to prefetch.
inline constexpr int least_fetching_cost = 12;

/// Rows of contiguous elements, each at least one vector long. A row's last vector overlaps the
/// one before it, so that a loop needs no second body for tails.
struct loop_call {
  index_t rows;
  index_t columns;
  /// The results and then the inputs. A statistic points into the `total`s of a `state_batch`, and
  /// gets one state for each row; or, given a column stride, adds each element to a total there.
  const loop_pointer* operands;
  index_t filler = 0;       ///< So many lanes at the start of each row count in no statistic
  prefetch_run ahead = {};  ///< Takes a step for each vector
};

/// More results than this would not fit the registers together.
inline constexpr std::size_t max_loop_results = 8;

using loop_function = void (*)(const loop_call&);

/// A generated loop, compiled for one target.
struct loop_kernel {
  loop_function run;
  index_t lanes;
  int cost;        ///< Of one vector, in multiply-adds
  int operations;  ///< For each element, as `explain` counts them
  bool scalar;     ///< It calls a user's scalar function
};

/// The most inputs that `run_directly` takes.
inline constexpr std::size_t max_direct_inputs = 16;

/// Memory for `run_directly`. Strides count elements.
struct direct_operand {
  const void* data = nullptr;
  index_t element_bytes = 0;
  shape_span shape;
  shape_span strides;
};

/// Whether each input is the same as the one that `sources` names.
bool inputs_agree(std::span<const direct_operand> inputs, std::span<const int> sources);

/// Runs a small loop at once, with no graph; the first operand is the destination. Declines if the
/// options or the size call for a schedule, or if operands overlap other than element for element.
bool run_directly(const options& settings, target_id target, const loop_kernel& kernel,
                  std::span<const direct_operand> operands);

}  // namespace weft::detail
