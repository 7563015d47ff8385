// What every writer of registers checks first.
#pragma once

#include <weft/tensor/registers.hpp>

namespace weft::detail {

/// Saving over the file that the registers came from would destroy its unreadable entries.
inline void check_nothing_is_lost(std::string_view path, const registers& tensors) {
  const std::vector<std::string> lost = tensors.unreadable();
  if (lost.empty()) return;
  fail(path, "would lack the unreadable entry ", in_quotes(lost.front()),
       "; to save the rest, remove it with `without`");
}

}  // namespace weft::detail
