// A graph in the making.
#pragma once

#include "ir/graph.hpp"
#include "ir/hashed.hpp"

#include <weft/backend/abi/builder.hpp>
#include <weft/backend/abi/plan.hpp>

namespace weft::detail {

struct placed_values;

class builder {
  // Holds what only the building needs. A graph that runs once uses its own arena instead, which
  // starts on the stack.
  std::pmr::monotonic_buffer_resource own_drafts_;
  std::pmr::memory_resource* drafts_;

 public:
  builder(std::pmr::memory_resource* arena, target_id target, purpose intent);

  /// Valid until the next value is added.
  value& operator[](value_id id) { return graph_.values[static_cast<std::size_t>(id)]; }
  const value& operator[](value_id id) const { return graph_[id]; }
  const graph& so_far() const { return graph_; }

  bool packs_constants() const { return use == purpose::run_often || use == purpose::explain; }

  /// A new stage, which `add` then takes.
  template <std::derived_from<stage> Stage, class... Arguments>
  Stage& make(Arguments&&... arguments) {
    return *arena_of(*this).new_object<Stage>(graph_.arena(),
                                              std::forward<Arguments>(arguments)...);
  }

  /// Adds a stage with one output, unless an equal stage is there. If the stage has not made that
  /// port, it maps the domain one to one.
  operand add(stage& added, dtype type, const dims& shape, index_t element_bytes = 0);

  /// Adds a stage whose outputs have their values already.
  void connect(stage& added);

  /// `element_bytes` is for elements that are not of `memory`'s type.
  value_id add_value(const array_ref& memory, origin from, index_t element_bytes = 0);
  value_id add_computed(dtype type, const dims& shape, index_t element_bytes = 0);

  /// All of a value, as it is.
  operand whole(value_id id) const;

  /// What a stage reads through one of its ports.
  operand read_by(const stage& owner, const port& through) const;

  /// The memory of a view of an input.
  array_ref memory_of(const operand& x) const;

  /// Moves a stage whose outputs nothing reads behind all the others.
  void postpone(const stage& unread);

  /// The graph, without the stages that no destination needs.
  graph finish() &&;

  struct sink {
    array_ref destination;
    operand source;
    const placed_values* slice = nullptr;  ///< If set, `source` goes only there
  };

  const purpose use;
  std::string_view label;
  std::shared_ptr<void> tape;
  std::pmr::vector<sink> sinks;  ///< `add_sink_stages` turns them into the last stages

  hashed<const loop_result*> stored;  ///< What the loops so far store

 private:
  friend std::pmr::polymorphic_allocator<> drafts_of(builder&);
  friend const operand* recall(const builder&, const void*);
  friend void remember(builder&, const std::shared_ptr<const void>&, const operand&);
  friend void keep_alive(builder&, const std::shared_ptr<const void>&);
  friend operand add_input(builder&, const array_ref&);
  friend operand add_scalar(builder&, dtype, const void*);

  const stage* find_twin(const stage& added, dtype type, const dims& shape) const;

  graph graph_;
  std::pmr::vector<stage*> stages_;  ///< Null where one has been postponed
  hashed<const stage*> shareable_;
  hashed<value_id> inputs_;
  hashed<value_id> scalars_;
  hashed<const operand*> lowered_;
};

/// The bytes between the elements of `x` on each axis of `shape`, if a computed value is dense.
dims likely_strides(const builder& into, const operand& x, const dims& shape);

}  // namespace weft::detail
