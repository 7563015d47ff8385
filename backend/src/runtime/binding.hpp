// Where a schedule's values are in memory. It is all that `rebind` changes.
#pragma once

#include "ir/task.hpp"
#include "schedule/schedule.hpp"
#include "support/overlap.hpp"

#include <weft/backend/abi/plan.hpp>

namespace weft::detail {

/// For tests: scratch starts as NaN, in a heap block of its exact size that sanitizers can guard.
inline constinit bool poison_scratch = false;

class binding {
 public:
  /// With `only_checks`, no other stage gets scratch, and none may run.
  binding(const schedule& plan, bool only_checks);

  /// Moves whatever the plan uses of `old`. Throws, and changes nothing, if it cannot.
  void rebind(const array_ref& old, const replacement& other);

  /// Moves what lies in each range to the other of that index, unchecked.
  void move_memory(std::span<const address_range> from, std::span<const address_range> to);

  const bound_port* ports() const { return ports_.data(); }
  std::byte* shared(index_t offset) const { return scratch_ + offset; }
  std::byte* thread_scratch(const wave& running, int thread) const {
    return threads_scratch_ + thread * running.thread_bytes;
  }

 private:
  /// The user's memory for a value, and what keeps it alive if it has been rebound.
  struct external {
    value_id id;
    std::byte* data;
    std::shared_ptr<const void> owner = {};
    bool moves = false;  ///< Set while a `rebind` is checked
  };

  void bind_ports();
  array_ref memory_of(const external& each, index_t distance) const;
  void check_overlap(const external& moved, index_t distance) const;

  const schedule& plan_;
  std::pmr::vector<external> externals_;  ///< By their values
  std::pmr::vector<bound_port> ports_;
  std::shared_ptr<void> heap_scratch_;
  std::byte* scratch_;
  std::byte* threads_scratch_;
};

}  // namespace weft::detail
