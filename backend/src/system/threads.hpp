// The executor in force.
#pragma once

#include <weft/options.hpp>

#include <memory>

namespace weft::detail {

/// About 4 microseconds: handing a thread less costs more than it saves.
inline constexpr double cycles_worth_a_thread = 14'000;

/// Null if weft was built without threads and the user has set none.
std::shared_ptr<const executor> current_executor();

}  // namespace weft::detail
