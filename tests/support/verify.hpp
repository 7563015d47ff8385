// Checks a schedule and its graph. The tests run this after every step of every schedule.
#pragma once

#include "schedule/schedule.hpp"

namespace weft::test {

/// Throws `std::logic_error`, with the graph and the schedule, unless everything holds that the
/// steps up to `step` promise.
void verify(std::string_view step, const detail::schedule& plan);

}  // namespace weft::test
