// The parts of `pack` and `quantize` that do not depend on the expression.
#include <weft/eval/pack.hpp>

#include <cstring>

namespace weft::detail {

packed_matrix quantized_layout(const shape_t<2>& shape, const quantize_params& parameters) {
  const auto [bits, group_size] = parameters;
  if (bits != 8 && bits != 4) fail("quantize", "bits is ", bits, "; use 8 or 4");
  if (group_size < 0)
    fail("quantize", "group_size is ", group_size, "; use a positive one, or 0 for whole columns");
  packed_matrix matrix{bits == 8 ? weight_format::int8 : weight_format::int4, shape[0], shape[1]};
  if (group_size > 0) matrix.group = std::min(matrix.group, group_size);
  return matrix;
}

std::shared_ptr<const void> fill_packed(packed_matrix& matrix,
                                        const std::function<operand(builder&)>& source) {
  const std::shared_ptr<void> memory = allocate(matrix.bytes() + packed_slack_bytes);
  matrix.data = static_cast<std::byte*>(memory.get());
  std::memset(matrix.data + matrix.bytes(), 0, packed_slack_bytes);
  if (matrix.bytes() == 0) return memory;

  std::vector<index_t> faults(static_cast<std::size_t>(ceil_div(matrix.columns, packed_columns)));
  run_once({}, [&](builder& into) {
    const array_ref place(faults.data(), dtype::int64, dims(1, std::ssize(faults)), dims(1, 1));
    add_sink(into, add_input(into, place), add_packing(into, source(into), matrix));
  });
  if (const index_t first = std::ranges::min(faults); first < matrix.depth * matrix.columns) {
    fail("quantize", "the weight at ", std::array{first / matrix.columns, first % matrix.columns},
         " is not a finite float");
  }
  return memory;
}

}  // namespace weft::detail
