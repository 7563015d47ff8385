// The one interface behind which every kind of op runs.
//
// A stage iterates over a box-shaped domain. Ports map that domain onto the values that it reads
// and writes. The scheduler works from these maps alone, and a stage cannot tell a tile from a
// whole tensor. Once a stage is in a graph, it never changes.
#pragma once

#include <weft/backend/abi/operand.hpp>

#include <memory_resource>
#include <string_view>
#include <vector>

namespace weft::detail {

/// The slice [a, b) of a domain's axis reads no more than [a * stride - before, b * stride + after)
/// of an operand. What lies outside the operand is a border, which the stage makes up.
struct halo {
  index_t stride = 1;
  index_t before = 0;
  index_t after = 0;
};

struct port {
  port() = default;
  explicit port(const operand& x) : value(x.value), map(x.map), offset(x.offset) {}

  /// Whether slices of the domain along `axis` touch disjoint slices of the value, and all of it.
  bool splits(int axis) const { return ((splitting_axes >> axis) & 1U) != 0; }

  /// Whether each slice along `axis` touches one interval of the value, which its halo gives.
  bool slides(int axis) const { return ((sliding_axes >> axis) & 1U) != 0; }

  bool is_opaque(int axis) const { return ((opaque_axes >> axis) & 1U) != 0; }

  bool same_access(const port& other) const {
    return value == other.value && map == other.map && offset == other.offset;
  }

  value_id value = 0;
  per_axis<axis_map> map;
  dims offset;
  unsigned opaque_axes = 0;  ///< Those on which the stage shifts indices by itself
  bool is_updated = false;   ///< The stage's output may be the very memory of this input
  /// If positive, the stage touches no more elements. For an output and an input that `is_updated`,
  /// that holds only if they are the same memory.
  index_t most_touched = 0;
  const halo* halos = nullptr;  ///< If set, one for each axis up to the last opaque one

  // The builder fills these in.
  unsigned splitting_axes = 0;
  unsigned sliding_axes = 0;
  index_t element_bytes = 0;
  int slot = 0;  ///< Its number among all the ports of the graph
};

enum class role {
  other,
  elementwise,  ///< May write over an input, element for element
  copy,         ///< Elementwise, and has only padding to fill if it shares its input's memory
  product,
  statistic,
  check,  ///< May throw, so it runs before anything is written
};

/// What a stage costs for each index of its domain.
struct stage_cost {
  index_t flops = 0;
  double cycles = 0.25;    ///< Rough; it decides when threads pay
  bool is_scalar = false;  ///< It calls a user's scalar function
  bool can_fetch = false;  ///< It has time to prefetch, and heeds `task::ahead`
};

/// The tile extents that a stage asks for, on each axis of its domain.
struct tile_wishes {
  index_t granule_on(int axis) const {
    return axis == summed_axis ? summed_granule : granule[axis];
  }

  dims granule;  ///< Every tile starts at a multiple of this
  dims least;    ///< Below this it runs badly
  dims preferred;
  unsigned firm_axes = 0;  ///< On these, `preferred` is worth a tile that outgrows the cache
  /// A stage may take this axis in pieces, in order and on one thread, adding each to its output.
  int summed_axis = -1;
  index_t summed_granule = 1;
};

/// The bytes that a stage needs besides its values.
struct memory_needs {
  index_t workspace = 0;  ///< For the length of one call
  index_t memo = 0;       ///< Each thread's, kept from tile to tile
  index_t zeroed = 0;     ///< So much of the memo starts each pass as zeros
  index_t packed = 0;     ///< For constants, filled once by `pack`
};

struct task;

/// Stages live in their graph's arena and are never destroyed, so they own nothing outside it.
class stage {
 public:
  stage(std::pmr::memory_resource* arena, std::string_view title, const dims& space);
  stage(const stage&) = delete;

  /// Touches elements only through `work.call`.
  virtual void run(const task& work) const = 0;

  /// Fills `work.packed`. The task covers the whole domain.
  virtual void pack(const task& /*work*/) const {}

  /// Whether `other`, which has the same class, ports and padding, computes the same.
  virtual bool equals(const stage& /*other*/) const { return false; }

  /// Declares where this stage's input turns into padding.
  void pad(const limit& padding);

  /// Asks for tiles that are long runs of a row-major `shape`, the leading axes of the domain.
  void prefer_rows_of(const dims& shape);

  double cycles() const;

  /// Whether a task for each length of the last padding would cost more than the work in it.
  bool has_short_steps() const;

  /// The output that writes `written`.
  const port& output_for(value_id written) const;

  std::string_view name;
  std::string_view label;
  role kind = role::other;
  dims domain;
  std::pmr::vector<port> outputs;
  std::pmr::vector<port> inputs;     ///< Its operands, then the lengths of its padding
  std::pmr::vector<limit> paddings;  ///< One that rises comes last
  bool takes_steps = false;  ///< Samples that differ in the last padding may come in one task
  stage_cost cost;
  tile_wishes wishes;
  memory_needs needs;

  // The builder fills these in.
  int id = 0;          ///< Its position in the graph
  index_t weight = 0;  ///< The bytes of the largest value that it touches

 protected:
  stage& operator=(const stage&) = default;
  ~stage() = default;
};

/// Calls `visit` on each output of `owner` and then on each input.
template <class Stage, class Visit>
void for_each_port(Stage& owner, const Visit& visit) {
  for (auto& output : owner.outputs) visit(output);
  for (auto& input : owner.inputs) visit(input);
}

}  // namespace weft::detail
