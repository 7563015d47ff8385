// What an evaluation computes: its stages, in an order in which they can run, and the values
// between them. A `builder` makes it, and nothing changes it afterwards.
#pragma once

#include "ir/stage.hpp"

#include <weft/backend/abi/array_ref.hpp>
#include <weft/backend/abi/target.hpp>

#include <iosfwd>

namespace weft::detail {

enum class origin {
  input,        ///< The user's memory, read
  destination,  ///< The user's memory, written
  computed,
};

struct value {
  index_t bytes() const { return volume(memory.shape) * element_bytes; }

  /// Its type and shape. For the user's memory, also its strides, and where it was when planned.
  array_ref memory;
  index_t element_bytes;
  origin from;
  std::pmr::vector<const stage*> readers;
  std::pmr::vector<value_id> overlapped;  ///< For a destination, the inputs that share its memory
  const stage* producer = nullptr;
  bool is_result = false;    ///< It goes to a destination
  bool is_constant = false;  ///< The user has promised that it will not change
};

struct graph {
  /// Lists that grow take their memory from `lists`. `stages` is filled once, and is in the arena.
  graph(std::pmr::memory_resource* arena, std::pmr::memory_resource* lists, target_id instructions)
      : target(instructions), values(lists), stages(arena), inputs(lists), owners(lists) {}

  const value& operator[](value_id id) const { return values[static_cast<std::size_t>(id)]; }
  value_id value_count() const { return static_cast<value_id>(values.size()); }
  std::pmr::memory_resource* arena() const { return stages.get_allocator().resource(); }

  /// Whether this stage writes a destination. Its first input is what it writes there.
  bool is_sink(const stage& each) const {
    return (*this)[each.outputs[0].value].from == origin::destination;
  }

  /// Whether `through` maps the domain of `owner` one to one onto its value.
  bool is_identity(const stage& owner, const port& through) const;

  target_id target;
  std::pmr::vector<value> values;
  std::pmr::vector<const stage*> stages;
  std::pmr::vector<value_id> inputs;  ///< The user's; numbers are not among them
  std::pmr::vector<std::shared_ptr<const void>> owners;
  int port_count = 0;
};

per_axis<axis_map> identity_map(const dims& shape);

/// A line for each stage.
std::ostream& operator<<(std::ostream& stream, const graph& shown);

}  // namespace weft::detail
