// The instruction set that an evaluation uses.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::detail {

/// One of Highway's target bits.
enum class target_id : std::int64_t {};

target_id best_target();

/// The named instruction set, or for an empty name the best. Throws if it is not available.
target_id choose_target(std::string_view name);

std::string_view name_of(target_id target);

}  // namespace weft::detail
