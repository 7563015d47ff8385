// How statistics are cut up. A group that fits the cache is one cell. A larger one is cut into
// cells whose states a second stage merges, so that it too can be tiled and threaded. The cuts
// follow from the group's shape alone, which keeps the bits the same on any number of threads.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// The most elements in a cell that is read along its rows. One of floats fits L1.
inline constexpr index_t max_cell_elements = 8192;

struct cell_layout {
  cell_layout(const dims& shape, const grouping& groups, const per_axis<limit>& padding = {},
              const statistic& what = {});

  bool operator==(const cell_layout&) const = default;

  dims domain;              ///< The operand's shape, with 1 for a pooled extent of 0
  dims group;               ///< A group's extent on each axis
  dims cell;                ///< A cell's; at the far edges cells may be smaller
  bool empty = false;       ///< Groups have no elements
  bool by_columns = false;  ///< Neighbouring cells share vectors
  index_t width = 1;        ///< Above 1, a cell then merges so many columns along the last axis
};

/// What a stage writes for each cell: its finished result, or its state for a later merge.
class cell_output {
 public:
  cell_output(const statistic& what, bool writes_states)
      : what_(what), writes_states_(writes_states) {}

  bool operator==(const cell_output&) const = default;

  const statistic& what() const { return what_; }
  index_t batch_bytes() const {
    return round_up(batch_capacity * what_.arithmetic->state_bytes(), 64);
  }

  /// The memory that `write` needs for its own use.
  index_t spare_bytes() const { return what_.fields * batch_capacity * size_of(what_.result); }

  /// The map of a port that has one element for each cell, and the value behind it.
  per_axis<axis_map> map(const dims& cell) const;
  dims shape(const cell_layout& cells) const;
  dtype type() const { return writes_states_ ? dtype::uint8 : what_.result; }
  index_t element_bytes() const {
    return writes_states_ ? what_.arithmetic->state_bytes() : size_of(what_.result);
  }

  /// Writes the first `count` states of a batch, `to.column_stride` apart. Fields are its rows.
  void write(const caller& call, std::byte* batch, index_t count, const block& to,
             std::byte* spare) const;

 private:
  statistic what_;
  bool writes_states_;
};

/// The stage that takes each cell of `x`. With `merges`, the elements of `x` are saved states.
operand add_cells(builder& into, const padded_operand& x, const cell_layout& cells,
                  const cell_output& output, bool merges = false);

/// The results of groups from `states`, which has one for each of their cells.
operand add_merge(builder& into, const operand& states, const cell_layout& cells,
                  const statistic& what);

}  // namespace weft::detail
