// Gathers strided elements and converts them. Values pass through one of four wide types that hold
// them exactly, so the code grows with the sum of the type lists and not with their product.
#include <weft/tensor/stored_array.hpp>

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace weft::detail {
namespace {

/// Keeps the raw and the widened copy of a block in L1 together.
constexpr index_t block_elements = 512;

/// The same elements on as few axes as possible, and on one at least.
array_ref with_merged_axes(const array_ref& array) {
  array_ref merged = array;
  merged.shape = dims(1, 1);
  merged.strides = dims(1, 0);
  for (int axis = 0; axis < array.shape.rank(); ++axis) {
    const index_t extent = array.shape[axis];
    if (extent == 1) continue;
    if (merged.shape.back() == 1 || merged.strides.back() == array.strides[axis] * extent) {
      merged.shape.back() *= extent;
      merged.strides.back() = array.strides[axis];
    } else {
      merged.shape.push_back(extent);
      merged.strides.push_back(array.strides[axis]);
    }
  }
  return merged;
}

index_t offset_of(const array_ref& array, index_t position) {
  index_t offset = 0;
  for (int axis = array.shape.rank() - 1; axis >= 0; --axis) {
    offset += position % array.shape[axis] * array.strides[axis];
    position /= array.shape[axis];
  }
  return offset;
}

/// Packs `count` elements, from row-major position `first` on, without looking at their values.
template <class T>
void gather(const array_ref& array, index_t first, index_t count, void* destination) {
  constexpr index_t size = sizeof(T);
  const index_t row = array.shape.back();
  const index_t stride = array.strides.back();
  auto* to = static_cast<std::byte*>(destination);
  for (index_t done = 0; done < count;) {
    const std::byte* from = array.data + offset_of(array, first + done);
    const index_t run = std::min(count - done, row - (first + done) % row);
    if (stride == size) {
      std::memcpy(to, from, static_cast<std::size_t>(run * size));
    } else {
      for (index_t i = 0; i < run; ++i) std::memcpy(to + i * size, from + i * stride, sizeof(T));
    }
    to += run * size;
    done += run;
  }
}

template <class T>
using raw_bytes = std::array<std::byte, sizeof(T)>;

template <class T>
auto widen(raw_bytes<T> bytes, bool swapped) {
  if (swapped) std::reverse(bytes.begin(), bytes.end());
  if constexpr (std::same_as<T, bool>) {
    return std::int64_t{bytes[0] != std::byte{0}};
  } else {
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    if constexpr (real_element<T>) {
      return static_cast<double>(value);
    } else if constexpr (sizeof(T) < sizeof(std::int64_t)) {
      return std::int64_t{value};
    } else {
      return value;
    }
  }
}

template <std::integral To, std::floating_point From>
To saturate(From value) {
  using limits = std::numeric_limits<To>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<From>(limits::min())) return limits::min();
  if (value >= static_cast<From>(limits::max())) return limits::max();
  return static_cast<To>(value);
}

/// Returns how many values were written, which is fewer than `count` if one does not fit.
template <class To, class Wide>
index_t narrow(const Wide* values, index_t count, To* destination) {
  for (index_t i = 0; i < count; ++i) {
    if constexpr (std::same_as<To, bool>) {
      destination[i] = values[i] != 0;
    } else if constexpr (real_element<To>) {
      destination[i] = static_cast<To>(values[i]);
    } else if constexpr (std::floating_point<Wide>) {
      destination[i] = saturate<To>(values[i]);
    } else {
      if (!std::in_range<To>(values[i])) return i;
      destination[i] = static_cast<To>(values[i]);
    }
  }
  return count;
}

template <class Wide>
[[gnu::noinline]] index_t narrow_to(dtype type, const Wide* values, index_t count,
                                    void* destination) {
  return visit_dtype(
      type, [&]<class To>(To) { return narrow(values, count, static_cast<To*>(destination)); });
}

template <class From>
void convert_from(std::string_view who, const stored_array& source, index_t first, index_t count,
                  dtype type, void* destination) {
  const array_ref array = with_merged_axes(source.layout);
  const bool same_bytes = type == array.type && !source.swapped && !source.long_double;
  if (same_bytes && type != dtype::boolean) return gather<From>(array, first, count, destination);

  raw_bytes<From> raw[block_elements];
  decltype(widen<From>({}, false)) wide[block_elements];
  for (index_t done = 0; done < count; done += block_elements) {
    const index_t size = std::min(block_elements, count - done);
    gather<From>(array, first + done, size, raw);
    for (index_t i = 0; i < size; ++i) wide[i] = widen<From>(raw[i], source.swapped);
    const index_t written =
        narrow_to(type, wide, size, static_cast<std::byte*>(destination) + done * size_of(type));
    if (written < size) {
      fail(who, "element ", first + done + written, " is ", std::to_string(wide[written]),
           ", which does not fit ", name_of(type));
    }
  }
}

}  // namespace

void convert(std::string_view who, const stored_array& source, index_t first, index_t count,
             dtype type, void* destination) {
  if (count == 0) return;
  if (source.long_double) {
    return convert_from<long double>(who, source, first, count, type, destination);
  }
  visit_dtype(source.layout.type, [&]<class From>(From) {
    convert_from<From>(who, source, first, count, type, destination);
  });
}

bool is_plain(const stored_array& source) {
  const array_ref& array = source.layout;
  const auto alignment = static_cast<std::uintptr_t>(size_of(array.type));
  if (source.swapped || source.long_double) return false;
  if (reinterpret_cast<std::uintptr_t>(array.data) % alignment != 0) return false;
  if (array != array_ref(array.data, array.type, array.shape, dense_strides(array.shape))) {
    return false;
  }
  return array.type != dtype::boolean ||
         std::all_of(array.data, array.data + volume(array.shape),
                     [](std::byte value) { return value <= std::byte{1}; });
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 160;  // Beyond any real tensor name
  std::string shown(text.substr(0, longest));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return '"' + shown + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace weft::detail
