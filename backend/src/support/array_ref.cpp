// Describes and prints strided memory.
#include <weft/backend/abi/array_ref.hpp>

#include <cstring>
#include <ostream>

namespace weft::detail {
namespace {

constexpr index_t most_printed_whole = 1000;
constexpr index_t edge_items = 3;

void print(std::ostream& stream, const array_ref& array, const std::byte* data, int axis) {
  const int rank = array.shape.rank();
  if (axis == rank) {
    visit_dtype(array.type, [&](auto value) {
      std::memcpy(&value, data, sizeof value);
      if constexpr (std::same_as<decltype(value), bool>) {
        stream << (value ? "true" : "false");
      } else {
        stream << +value;
      }
    });
    return;
  }
  const index_t extent = array.shape[axis];
  const bool elide = volume(array.shape) > most_printed_whole && extent > 2 * edge_items;
  const std::string separator =
      axis + 1 == rank ? ", " : ",\n" + std::string(static_cast<std::size_t>(axis) + 1, ' ');
  stream << '[';
  for (index_t i = 0; i < extent; ++i) {
    if (i > 0) stream << separator;
    if (elide && i == edge_items) {
      stream << "..." << separator;
      i = extent - edge_items;
    }
    print(stream, array, data + i * array.strides[axis], axis + 1);
  }
  stream << ']';
}

}  // namespace

array_ref::array_ref(const void* first, dtype element, shape_span extents,
                     shape_span element_strides)
    : data(static_cast<std::byte*>(const_cast<void*>(first))),
      type(element),
      shape(extents),
      strides(element_strides) {
  const index_t size = size_of(type);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = shape[axis] > 1 ? strides[axis] * size : 0;
  }
}

std::ostream& operator<<(std::ostream& stream, const array_ref& array) {
  if (volume(array.shape) == 0) return stream << "[]";
  print(stream, array, array.data, 0);
  return stream;
}

}  // namespace weft::detail
