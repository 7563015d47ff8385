// The contract between a generated elementwise loop and the compiled code that feeds it.
#pragma once

#include <weft/backend/abi/shape.hpp>
#include <weft/backend/abi/target.hpp>
#include <weft/options.hpp>

namespace weft::detail {

struct loop_input {
  const std::byte* data;
  index_t row_stride;     ///< In bytes
  index_t column_stride;  ///< An element's size, or zero to read one vector again and again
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

/// A loop that costs this much for each vector has the time to prefetch: `loop_call::ahead`, and
/// its own output.
inline constexpr int least_fetching_cost = 12;
inline constexpr index_t output_fetch_bytes = 2048;

/// Rows of contiguous elements, each at least one vector long. A row's last vector overlaps the
/// one before it, so that a loop needs no second body for tails.
struct loop_call {
  index_t rows;
  index_t columns;
  std::byte* output;
  index_t output_stride;
  const loop_input* inputs;
  index_t first_row = 0;    ///< Those before it are skipped
  prefetch_run ahead = {};  ///< A step for each vector
};

using loop_function = void (*)(const loop_call&);

struct loop_kernel {
  loop_function run;
  loop_function run_by_rows;  ///< Reads each grouped input once a row; null if there is none
  index_t lanes;
  int cost;  ///< Of one vector, in multiply-adds
};

/// An elementwise region, compiled for one target.
struct loop_body {
  loop_kernel kernel;
  dtype result;
  int operations;
  bool scalar;
  std::string_view name;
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

/// Runs a small loop at once, with no graph; the first operand is the destination. Declines if the
/// options or the size call for a schedule, or if operands overlap other than element for element.
bool run_directly(const options& settings, target_id target, const loop_body& body,
                  std::span<const direct_operand> operands);

}  // namespace weft::detail
