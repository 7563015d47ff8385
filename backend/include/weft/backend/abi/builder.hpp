// Builds the graph of stages that a tree lowers to. Arguments have been checked by the ops.
// Asking twice for the same stage on the same operands gives the same value.
#pragma once

#include <weft/backend/abi/array_ref.hpp>
#include <weft/backend/abi/loop.hpp>
#include <weft/backend/abi/operand.hpp>
#include <weft/backend/abi/statistic.hpp>

#include <memory>
#include <memory_resource>

namespace weft::detail {

class graph;

target_id target_of(const graph& stages);

/// Keeps `owner` alive as long as the graph.
void keep_alive(graph& stages, std::shared_ptr<const void> owner);

/// What the node with this identity was lowered to, or null.
const operand* recall(const graph& stages, const void* identity);
void remember(graph& stages, std::shared_ptr<const void> identity, const operand& kept);

/// Memory that lasts as long as the graph.
std::pmr::polymorphic_allocator<> arena_of(graph& stages);

/// Memory that the stages read when they run.
operand add_input(graph& stages, const array_ref& memory);

/// A number of rank 0, copied now.
operand add_scalar(graph& stages, dtype type, const void* number);

/// Turns a view of an input into an input of its own, so that equal views are one value.
operand settle(graph& stages, const operand& x);

/// `x`, with the promise that nothing it is computed from changes while a plan lives.
operand add_constant(graph& stages, operand x);

operand add_reshape(graph& stages, const operand& x, shape_span shape);

/// Inputs broadcast to `shape`.
operand add_loop(graph& stages, const loop_body& body, shape_span shape,
                 std::span<const operand> inputs);

/// `x` as another type; itself if it has that type.
padded_operand add_conversion(graph& stages, padded_operand x, dtype type);

/// `x`, with `fill` in its padding.
operand add_mask(graph& stages, const padded_operand& x, double fill);

/// Checks lengths before anything is written, and makes `x` ragged on `axis`.
padded_operand add_padding(graph& stages, std::string_view who, padded_operand x,
                           const operand& lengths, int axis);

/// `alpha * a * b` over [batch..., M, K] and [batch..., K, N], whose batch extents are equal.
operand add_product(graph& stages, const padded_operand& a, const padded_operand& b, double alpha);

/// Which elements a statistic pools.
struct grouping {
  /// For each axis: 1 to keep it, `whole` to pool it, or the width of its consecutive groups.
  dims widths;
  static constexpr index_t whole = 0;
};

/// A statistic of each group, in a type that holds it exactly. Pooled axes keep an extent of 1.
/// Grouped axes keep their extent, with a group's result repeated across it. Several fields lie
/// along a new first axis.
operand add_statistic(graph& stages, const padded_operand& x, const grouping& groups,
                      const finishing& how);

/// The same with a user's arithmetic.
operand add_statistic(graph& stages, const padded_operand& x, const grouping& groups,
                      std::string_view name, dtype result,
                      std::shared_ptr<const reducer> arithmetic);

/// One statistic of every element of all the arrays, with rank 0.
operand add_total(graph& stages, std::span<const operand> arrays, summary kind);

/// The entries of `table` that `indices` select on `axis`. They are checked before any write.
operand add_gather(graph& stages, const operand& table, const operand& indices, int axis);

/// Parts of one type, end to end on `axis`.
operand add_concat(graph& stages, std::span<const operand> parts, int axis);

/// Writes `count` elements of a row, starting with the one at `index`.
using row_generator = void (*)(const void* state, const index_t* index, index_t count, void* row);

operand add_generator(graph& stages, std::string_view name, dtype type, shape_span shape,
                      row_generator generator, const void* state);

/// Writes `source`, converted, to `destination`, which must be a view of an input.
void add_sink(graph& stages, const operand& destination, const operand& source);

/// Gives `source` a sink that has no memory, for a graph that is explained but never run.
void add_imagined_sink(graph& stages, const operand& source);

}  // namespace weft::detail
