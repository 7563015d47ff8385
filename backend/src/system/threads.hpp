// The executor in force.
#pragma once

#include <weft/options.hpp>

#include <memory>

namespace weft::detail {

/// Work of about 15 microseconds: below this, waking a thread costs more than it saves.
inline constexpr double cycles_worth_a_thread = 25'000;

/// Null if weft was built without threads and the user has set none.
std::shared_ptr<const executor> current_executor();

}  // namespace weft::detail
