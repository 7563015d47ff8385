// What a plan is made of: a graph (what), its schedule (how) and their binding (where).
#pragma once

#include "runtime/tiles.hpp"
#include "support/threads.hpp"

#include <atomic>

namespace weft::detail {

class plan_body {
 public:
  /// It takes memory from `initial`, which must outlive it, before it turns to the heap.
  plan_body(const options& settings, purpose use, graph_source source,
            std::span<std::byte> initial = {});

  void run();

  /// Runs only the checks and what they need.
  void run_checks();

  /// Runs once, and returns the seconds that each stage took, by its id.
  std::vector<double> run_timed();

  void rebind(const array_ref& old, const replacement& other);

  /// Runs on other memory. It records nothing, since the memory is likely to move again.
  void run_moved(std::span<const address_range> from, std::span<const address_range> to);

  const schedule& plan() const { return schedule_; }

  /// Whether the next run will start by repeating the kernel calls of the last.
  bool has_recording() const { return recording_.is_playable(); }

  tile_walker walker(const wave& running, int thread, const caller& call) const {
    return {schedule_, binding_, binding_.thread_scratch(running, thread), call};
  }

 private:
  /// The tiles that one thread starts with. Those that finish early help the others.
  struct alignas(64) share {
    std::atomic<index_t> next;
    index_t end;
  };

  options with_threads(const options& settings);
  void prepare_recording();
  void pack_constants(bool only_checks);

  template <class Visit>
  void run_wave(const wave& running, const caller& call, const Visit& visit);
  template <class Visit>
  void run_on_threads(const wave& running, const Visit& visit);

  std::pmr::monotonic_buffer_resource arena_;
  thread_pool pool_;
  const graph graph_;
  const schedule schedule_;
  binding binding_;
  bool flush_denormals_;
  caller call_;
  recording recording_;
  std::unique_ptr<share[]> shares_;
};

void check_options(const options& settings);

}  // namespace weft::detail
