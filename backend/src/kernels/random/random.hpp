// Random numbers that depend only on a key and a position, from Philox4x32-10.
//
// Block n of the stream is Philox's four words for the counter n. A float takes one word, and a
// double two. Normal numbers are made in pairs, from two uniform ones, by Box and Muller's method.
#pragma once

#include <weft/backend/abi/builder.hpp>

namespace weft::detail {

/// Writes the `count` numbers from position `first` on.
using random_kernel = void (*)(std::uint64_t key, index_t first, index_t count, void* numbers);

/// For float or double.
random_kernel random_kernel_for(target_id target, distribution kind, dtype type);

}  // namespace weft::detail
