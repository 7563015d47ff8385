// The stage that reduces cells of its domain, each to one result or one saved state.
#pragma once

#include "ir/graph.hpp"

namespace weft::detail {

/// The most elements in a cell that is read along its rows. One of floats fits L1.
inline constexpr index_t max_cell_elements = 8192;

/// The most rows in a cell that is read by columns.
inline constexpr index_t max_cell_rows = 256;

struct reduction {
  std::string_view name;
  const reducer* arithmetic = nullptr;
  bool scalar = false;

  dims cell;                ///< A cell's extent on each axis; at the far edges cells may be smaller
  bool empty = false;       ///< Cells have no elements, and the operand's extents of 1 stand for 0
  bool by_columns = false;  ///< Neighbouring cells share vectors, along the last axis
  bool reads_states = false;

  bool writes_states = false;
  finishing how;
  dtype result = dtype::float32;
  int fields = 1;  ///< Above 1, they lie along a new first axis
  dims repeats;    ///< How often a cell's result is written on each axis; above 1 on one at most
};

operand add_reduction(graph& stages, const padded_operand& x, const reduction& spec);

}  // namespace weft::detail
