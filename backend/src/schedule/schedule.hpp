// How a graph runs: its passes and tiles, and where each value lives. It holds no addresses.
#pragma once

#include "ir/graph.hpp"

#include <weft/options.hpp>

namespace weft::detail {

/// As the axis of a demand: samples are needed whole, unless their length is 0.
inline constexpr int whole_sample = max_axes - 1;

/// One loop of a pass. All four numbers count its steps.
struct loop {
  /// How many pieces it gives the threads.
  index_t tiles() const { return is_summed ? 1 : ceil_div(count, tile); }

  index_t count = 1;
  index_t least = 1;
  index_t preferred = 1;
  index_t tile = 1;
  bool is_firm = false;  ///< `preferred` is worth a tile that outgrows the cache
  bool is_summed =
      false;  ///< A stage adds up its pieces. It is the last loop, and runs within a tile.
};

index_t tiles_of(const per_axis<loop>& loops);

/// In which pieces of a summed loop a stage runs.
enum class turn { every, first, last };

/// How one loop of a pass runs through a stage: each of its steps is `unit` indices on `axis`. A
/// summed loop may pass a stage by.
struct cut {
  int axis = max_axes - 1;
  index_t unit = 1;
  turn runs = turn::every;
  /// The stage computes what a halo reads: a tile starts `before` indices earlier, and ends `after`
  /// later. Tiles may then overlap, or leave indices out.
  bool serves_halo = false;
  index_t before = 0;
  index_t after = 0;

  bool operator==(const cut&) const = default;
};

/// Memory of which each tile of a pass touches a new stretch. Offsets are bytes from the port's
/// base.
struct stream {
  const port* through;
  index_t start;
  dims steps;  ///< For one step of each loop
  index_t bytes;
  index_t end;
};

/// Stages that run one after another on each tile.
struct pass {
  explicit pass(std::pmr::memory_resource* arena) : stages(arena), streams(arena) {}

  index_t tiles() const { return tiles_of(loops); }
  bool has_summed_loop() const { return loops.rank() > 0 && loops.back().is_summed; }

  std::pmr::vector<const stage*> stages;
  per_axis<loop> loops;
  std::pmr::vector<stream> streams;
  const stage* fetcher = nullptr;  ///< Prefetches the streams
  int wave = 0;
  index_t first_tile = 0;        ///< In its wave
  index_t workspace_offset = 0;  ///< In each thread's scratch
};

/// Neighbouring passes whose tiles can run in any order, and which the threads share out together.
struct wave {
  std::size_t first_pass = 0;
  std::size_t pass_count = 0;
  index_t tiles = 0;
  int threads = 1;
  index_t thread_bytes = 0;
};

/// What has been decided about a stage.
struct stage_slot {
  explicit stage_slot(std::pmr::memory_resource* arena) : demands(arena), cuts(arena) {}

  turn runs() const { return cuts.empty() ? turn::every : cuts.back().runs; }

  std::pmr::vector<limit> demands;  ///< Past these, nothing reads its outputs
  bool early = false;               ///< It is a check, or a check needs it
  bool idle = false;                ///< It is a copy that has nothing left to do
  int pass = 0;
  std::pmr::vector<cut> cuts;  ///< For each loop of its pass
  index_t memo_offset = 0;
  index_t packed_offset = 0;
};

enum class place {
  external,  ///< The user's memory
  buffer,    ///< Scratch for all of it
  tile,      ///< Each thread's scratch for one tile of it
  borrowed,  ///< The memory of another value
};

/// What has been decided about a value.
struct value_slot {
  place where = place::buffer;
  value_id lender = 0;  ///< Whose memory it borrows
  value_id owner = 0;  ///< The far end of that chain of lenders when it did, which saves walking it
  index_t offset = 0;  ///< In scratch
  dims strides;
  std::string_view reason;  ///< Why it is held whole
};

struct schedule {
  /// Nothing is decided yet.
  explicit schedule(const graph& scheduled);

  stage_slot& operator[](const stage& each) { return stages[static_cast<std::size_t>(each.id)]; }
  const stage_slot& operator[](const stage& each) const {
    return stages[static_cast<std::size_t>(each.id)];
  }
  value_slot& operator[](value_id id) { return values[static_cast<std::size_t>(id)]; }
  const value_slot& operator[](value_id id) const { return values[static_cast<std::size_t>(id)]; }

  const pass& pass_of(const stage& each) const {
    return passes[static_cast<std::size_t>((*this)[each].pass)];
  }
  std::span<const pass> passes_of(const wave& each) const {
    return std::span(passes).subspan(each.first_pass, each.pass_count);
  }
  bool is_early(const pass& each) const { return (*this)[*each.stages[0]].early; }
  /// Whether, each time that `later` runs on a tile, `earlier` is it or has just run there.
  bool runs_up_to(const stage& earlier, const stage& later) const {
    return (*this)[earlier].pass == (*this)[later].pass && earlier.id <= later.id &&
           (*this)[earlier].runs() == (*this)[later].runs();
  }
  double cycles_of(const pass& each) const;
  int threads() const;

  /// The value that owns the memory of `id`.
  value_id home_of(value_id id) const;

  /// The bytes that a port moves for each axis of its stage's domain.
  dims strides_of(const port& through) const;

  /// Tells each stage the position of its pass.
  void number_passes();

  const graph* of;
  std::pmr::vector<stage_slot> stages;
  std::pmr::vector<value_slot> values;
  std::pmr::vector<pass> passes;
  std::pmr::vector<wave> waves;

  // Scratch holds what the checks need, the other buffers and constants, and each thread's part.
  index_t early_bytes = 0;
  index_t shared_bytes = 0;
  index_t scratch_bytes = 0;
};

/// Whether everything together is one tile's work for one thread, and the options let it be so.
bool is_one_tile(const graph& scheduled, const options& settings);

/// `settings.threads` must be the number to plan for, and not 0. The result may be of a graph that
/// repeats some stages, and has the same numbers for the values of this one.
schedule make_schedule(const graph& scheduled, const options& settings);

/// For tests: called after each step of every schedule, if it is set.
inline void (*after_each_step)(std::string_view step, const schedule& so_far) = nullptr;

std::ostream& operator<<(std::ostream& stream, const schedule& shown);

}  // namespace weft::detail
