// Keeps weft usable in the child of a fork, which has only the thread that called `fork`.
#pragma once

#include <mutex>

namespace weft::detail {

/// The one lock for state that the whole process shares. No fork happens while it is held.
std::mutex& process_mutex();

/// Goes up in the child of each fork that left threads behind. A pool of threads that was made
/// under another number is dead, and its locks may be held.
int fork_count();

}  // namespace weft::detail
