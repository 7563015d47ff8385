// The stages of one evaluation and the values between them, in an order in which they can run.
#pragma once

#include "ir/stage.hpp"
#include "support/overlap.hpp"

#include <weft/backend/abi/builder.hpp>
#include <weft/backend/abi/plan.hpp>

#include <memory_resource>
#include <vector>

namespace weft::detail {

enum class place {
  input,        ///< The user's memory, read
  destination,  ///< The user's memory, written
  buffer,       ///< Scratch for all of it
  tile,         ///< Each thread's scratch for one tile of it
  borrowed,     ///< The memory of another value
};

struct value {
  explicit value(std::pmr::memory_resource* arena) : readers(arena) {}

  index_t bytes() const { return volume(memory.shape) * element_bytes; }

  array_ref memory;  ///< Its data and strides are set once it has a place
  index_t element_bytes = 0;
  bool is_constant = false;  ///< The user has promised that it will not change
  stage* producer = nullptr;
  std::pmr::vector<stage*> readers;

  place where = place::buffer;
  value_id lender = 0;      ///< Whose memory it borrows
  index_t offset = 0;       ///< In scratch
  std::string_view reason;  ///< Why it is held whole
};

class graph {
 public:
  graph(std::pmr::memory_resource* memory, target_id instructions, purpose intent);
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;
  ~graph();

  value& operator[](value_id id) { return *values[static_cast<std::size_t>(id)]; }
  const value& operator[](value_id id) const { return *values[static_cast<std::size_t>(id)]; }
  value_id value_count() const { return static_cast<value_id>(values.size()); }

  /// A new stage, which `add` then takes.
  template <std::derived_from<stage> Stage, class... Arguments>
  Stage& make(Arguments&&... arguments) {
    owned_.push_back(nullptr);
    auto* made = allocator().new_object<Stage>(arena, std::forward<Arguments>(arguments)...);
    owned_.back() = made;
    return *made;
  }

  /// Adds a stage and a value for its output, unless an equal stage is there. An output port that
  /// the stage has not set maps the domain one to one.
  operand add(stage& added, dtype type, const dims& shape, index_t element_bytes = 0);

  /// Adds a stage that writes the user's memory.
  void add_writer(stage& added, const array_ref& destination);

  value_id add_value(const array_ref& memory, place where);

  /// Sets each stage's id to its position, after `stages` has changed.
  void renumber();

  /// All of a value, as it is.
  operand whole(value_id id) const;

  /// The memory of a view of an input.
  array_ref memory_of(const operand& x) const;

  /// Whether `through` maps the domain of `owner` one to one onto its value.
  bool is_identity(const stage& owner, const port& through) const;

  /// The value that owns the memory of `id`.
  value_id home_of(value_id id) const;

  std::pmr::polymorphic_allocator<> allocator() const { return arena; }

  struct input {
    address_range range;
    value_id id;
  };

  struct sink {
    array_ref destination;
    operand source;
  };

  struct lowered_node {
    const void* identity;
    const operand* result;
  };

  std::pmr::memory_resource* arena;
  target_id target;
  purpose use;
  std::pmr::vector<value*> values;
  std::pmr::vector<stage*> stages;
  std::pmr::vector<sink> sinks;  ///< Wishes, which become the last stages
  std::pmr::vector<input> inputs;
  std::pmr::vector<value_id> scalars;
  std::pmr::vector<lowered_node> lowered;
  std::pmr::vector<std::shared_ptr<const void>> owners;

 private:
  const stage* find_twin(const stage& added, dtype type, const dims& shape) const;
  void connect(stage& added, value_id output);

  std::pmr::vector<stage*> owned_;
};

/// Calls `visit` on the output port of `owner` and then on each input port.
template <class Stage, class Visit>
void for_each_port(Stage& owner, const Visit& visit) {
  visit(owner.output);
  for (auto& input : owner.inputs) visit(input);
}

}  // namespace weft::detail
