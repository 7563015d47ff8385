// The one interface behind which every kind of op runs.
//
// A stage iterates over a box-shaped domain. Ports map that domain onto the values it reads and
// the one it writes. The scheduler works from these maps alone, and a stage cannot tell a tile
// from a whole tensor.
#pragma once

#include "kernels/caller.hpp"

#include <weft/backend/abi/operand.hpp>
#include <weft/backend/abi/target.hpp>

#include <array>
#include <bit>
#include <memory_resource>
#include <utility>
#include <vector>

namespace weft::detail {

/// As the axis of a demand: samples are needed whole, unless their length is 0.
inline constexpr int whole_sample = max_axes - 1;

struct port {
  port() = default;
  explicit port(const operand& x) : value(x.value), map(x.map), offset(x.offset) {}

  /// Whether slices of the domain along `axis` touch disjoint slices of the value, and all of it.
  bool splits(int axis) const { return ((splitting_axes >> axis) & 1U) != 0; }

  bool same_access(const port& other) const {
    return value == other.value && map == other.map && offset == other.offset;
  }

  value_id value = 0;
  per_axis<axis_map> map;
  dims offset;
  unsigned opaque_axes = 0;  ///< Those on which the stage shifts indices by itself
  unsigned splitting_axes = 0;

  // Set once the value has a place.
  index_t element_bytes = 0;
  dims strides;                ///< Bytes for each axis of the domain
  index_t leading_stride = 0;  ///< Bytes for the first axis of the value
  std::byte* base = nullptr;   ///< Null for a value that lives in tiles
  index_t tile_offset = 0;     ///< Where it then starts in a thread's scratch
};

class lookahead;

/// One call of a stage.
struct task {
  dims origin;  ///< Of the tile, in the stage's domain
  dims first;   ///< Of the box to compute
  dims extent;
  dims live;  ///< How much of the box, from `first` on, is not padding
  std::byte* scratch = nullptr;
  std::byte* workspace = nullptr;  ///< `workspace_bytes`, for this call only
  std::byte* memo = nullptr;       ///< `memo_bytes`, kept from tile to tile

  lookahead* ahead = nullptr;  ///< Null unless this stage prefetches for its pass
  caller call;
  bool alone = false;  ///< The stage is being timed, so it takes no turns with others

  /// The element of `through` that belongs to the box's first index.
  std::byte* address(const port& through) const {
    const bool tiled = through.base == nullptr;
    std::byte* result = tiled ? scratch + through.tile_offset : through.base;
    for (int axis = 0; axis < first.rank(); ++axis) {
      const index_t index = tiled ? first[axis] - origin[axis] : first[axis];
      if (index != 0) result += ceil_div(index, through.map[axis].divisor) * through.strides[axis];
    }
    return result;
  }
};

/// How one loop of a pass runs through a stage: each of its steps is `unit` indices on `axis`.
struct cut {
  int axis = 0;
  index_t unit = 1;

  bool operator==(const cut&) const = default;
};

enum class role {
  other,
  elementwise,  ///< May write over an input, element for element
  copy,         ///< Elementwise, and has only padding to fill if it shares its input's memory
  product,
  check,  ///< May throw, so it runs before anything is written
};

class stage {
 public:
  /// A memo starts each run with this many zero bytes.
  static constexpr index_t memo_header_bytes = 64;

  stage(std::pmr::memory_resource* arena, std::string_view label, const dims& space);
  stage(const stage&) = delete;
  stage& operator=(const stage&) = delete;
  virtual ~stage() = default;

  /// Touches elements only through `work.call`.
  virtual void run(const task& work) const = 0;

  /// Fills the `packed_bytes` that a plan sets aside for this stage's constants.
  virtual void pack(std::byte* /*packed*/, std::byte* /*workspace*/) {}

  /// Records what, besides its ports, tells this stage from another of its class.
  template <class... Parts>
  void identify(Parts... parts) {
    signature = {std::bit_cast<std::uint64_t>(parts)...};
  }

  /// For settings that do not fit the signature. `twin` has the same class.
  virtual bool same_settings(const stage& /*twin*/) const { return true; }

  /// Declares where this stage's input turns into padding.
  void pad(const limit& padding);

  /// Asks for tiles that are long runs of a row-major `shape`, the leading axes of the domain.
  void prefer_rows_of(const dims& shape);

  double cycles() const;

  // What the stage is.
  std::string_view name;
  role kind = role::other;
  dims domain;
  dims corner;  ///< The first index of the domain: zeros
  port output;
  std::pmr::vector<port> inputs;  ///< Its operands, then the lengths of its padding
  std::pmr::vector<limit> paddings;
  std::array<std::uint64_t, 4> signature{};
  bool scalar = false;
  bool can_fetch = false;   ///< It heeds `task::ahead`
  int repeating_axis = -1;  ///< One on which it writes each result `step` times over
  index_t flops_per_index = 0;
  double cycles_per_index = 0.25;  ///< A rough cost, which decides when threads pay

  index_t weight = 0;  ///< The bytes of the largest value that it touches

  // What it asks for. Tile extents are multiples of `granule`; below `least` it runs badly.
  dims granule;
  dims least;
  dims preferred;
  index_t workspace_bytes = 0;
  index_t memo_bytes = 0;
  index_t packed_bytes = 0;

  // What the scheduler decides.
  int id = 0;
  int pass = 0;
  bool early = false;               ///< A check needs it
  bool idle = false;                ///< A copy that has nothing left to do
  std::pmr::vector<limit> demands;  ///< Past these, nothing reads its output
  per_axis<cut> cuts;               ///< For each loop of its pass
  index_t memo_offset = 0;
  index_t packed_offset = 0;
};

}  // namespace weft::detail
