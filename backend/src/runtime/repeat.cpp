// Keeps the plans of small evaluations that a thread repeats, since making one takes many times as
// long as running it.
#include "runtime/plan_body.hpp"
#include "support/mechanisms.hpp"
#include "support/overlap.hpp"

#include <weft/backend/abi/signature.hpp>

namespace weft::detail {
namespace {

constexpr std::size_t kept_plans = 16;

/// A signature and its options, less the addresses.
class plan_key {
 public:
  plan_key(const options& settings, const signature& signed_as) {
    static constinit std::atomic<std::uint64_t> types = 0;
    if (signed_as.type == 0) signed_as.type = ++types;
    add(signed_as.type.load());
    add(static_cast<std::int64_t>(choose_target(settings.instruction_set)));
    add(settings.threads);
    add(settings.tile_bytes);
    add(mechanisms_off.load() << 2 | (settings.fuse ? 2U : 0U) |
        (settings.flush_denormals ? 1U : 0U));
    for (const std::uint64_t word : signed_as.words) add(word);
    for (const direct_operand& leaf : signed_as.leaves) {
      for (const index_t extent : leaf.shape) add(extent);
      for (const index_t stride : leaf.strides) add(stride);
      add(std::ranges::find(signed_as.leaves, leaf.data, &direct_operand::data) -
          signed_as.leaves.begin());
    }
  }

  std::span<const std::uint64_t> words() const { return {words_, count_}; }
  std::uint64_t hash() const { return hash_ * 0x9E3779B97F4A7C15; }

 private:
  void add(std::integral auto number) {
    words_[count_++] = static_cast<std::uint64_t>(number);
    hash_ = hash_ * 9 + static_cast<std::uint64_t>(number);
  }

  std::uint64_t words_[5 + most_signed_parts * (2 * max_rank + 1)];
  std::size_t count_ = 0;
  std::uint64_t hash_ = 0;
};

/// Gives the memory of each leaf. Returns false if one is empty, or meets one that starts
/// elsewhere: a schedule then depends on more than the key.
bool find_ranges(std::span<const direct_operand> leaves, address_range* ranges) {
  for (std::size_t k = 0; k < leaves.size(); ++k) {
    const direct_operand& x = leaves[k];
    ranges[k] = range_of(x.data, x.shape, x.strides, x.element_bytes, x.element_bytes);
    if (ranges[k].end == 0) return false;
    for (std::size_t other = 0; other < k; ++other) {
      if (leaves[other].data != x.data && ranges[other].meets(ranges[k])) return false;
    }
  }
  return true;
}

struct kept_plan {
  std::vector<std::uint64_t> key;
  std::vector<address_range> leaves;  ///< Where it is bound
  plan_ptr body;
};

/// A plan is kept once its key has come to a place twice in a row, so rivals do not evict each
/// other.
struct shelf_place {
  std::uint64_t last_hash;
  kept_plan* kept;
};

// Plain data, so that an evaluation can still ask after the thread's destructors have run.
constinit thread_local struct {
  shelf_place places[kept_plans];
  bool is_closed;
} shelf{};

struct shelf_keeper {
  ~shelf_keeper() {
    for (shelf_place& place : shelf.places) delete std::exchange(place.kept, nullptr);
    shelf.is_closed = true;
  }
};

}  // namespace

void run_again(const options& settings, const signature& signed_as, graph_source source) {
  address_range memory[most_signed_parts];
  const std::span leaves(memory, signed_as.leaves.size());
  if (!is_on(mechanism::kept_plans) || shelf.is_closed || !find_ranges(signed_as.leaves, memory))
    return void(run_once(settings, source));

  check_options(settings);
  const plan_key key(settings, signed_as);
  shelf_place& place = shelf.places[(key.hash() >> 32) % kept_plans];
  const bool is_repeated = std::exchange(place.last_hash, 0) == key.hash();
  // It is off the shelf while it runs, in case an op of the user's evaluates.
  std::unique_ptr<kept_plan> own;
  if (place.kept != nullptr && std::ranges::equal(place.kept->key, key.words())) {
    own.reset(std::exchange(place.kept, nullptr));
  } else if (is_repeated) {
    thread_local shelf_keeper keeper;
    options serial = settings;
    serial.threads = 1;
    own.reset(new kept_plan{{key.words().begin(), key.words().end()},
                            {leaves.begin(), leaves.end()},
                            make_plan(serial, purpose::run_again, source)});
  } else {
    if (run_once(settings, source)) place.last_hash = key.hash();
    return;
  }
  if (std::ranges::equal(own->leaves, leaves)) {
    own->body->run();
  } else {
    own->body->run_moved(own->leaves, leaves);
    std::ranges::copy(leaves, own->leaves.begin());
  }
  delete std::exchange(place.kept, own.release());
}

}  // namespace weft::detail
