// Builds the graph of stages that a tree lowers to. The ops have checked the arguments already.
// Asking twice for the same stage on the same operands gives the same value.
#pragma once

#include <weft/backend/abi/array_ref.hpp>
#include <weft/backend/abi/loop.hpp>
#include <weft/backend/abi/operand.hpp>
#include <weft/backend/abi/precision.hpp>
#include <weft/backend/abi/statistic.hpp>
#include <weft/backend/abi/window.hpp>

#include <memory>
#include <memory_resource>

namespace weft::detail {

class builder;

target_id target_of(const builder& into);

/// Memory that lasts as long as the graph.
std::pmr::polymorphic_allocator<> arena_of(builder& into);

/// Memory that lasts until the graph is built.
std::pmr::polymorphic_allocator<> drafts_of(builder& into);

/// Keeps `owner` alive as long as the graph.
void keep_alive(builder& into, const std::shared_ptr<const void>& owner);

/// The label that new stages get. Its text must last as long as the graph.
std::string_view& label_of(builder& into);

/// Where the gradients of one graph keep their tape.
std::shared_ptr<void>& tape_slot(builder& into);

/// What the node with this identity was lowered to, or null.
const operand* recall(const builder& into, const void* identity);
void remember(builder& into, const std::shared_ptr<const void>& identity, const operand& kept);

/// Memory that the stages read when they run.
operand add_input(builder& into, const array_ref& memory);

/// A number of rank 0, copied now.
operand add_scalar(builder& into, dtype type, const void* number);

operand zeros_of(builder& into, dtype type, shape_span shape);

/// Turns a view of an input into an input of its own, so that equal views are one value.
operand settle(builder& into, const operand& x);

/// `x`, with the promise that nothing it is computed from changes while a plan lives.
operand add_constant(builder& into, operand x);

operand add_reshape(builder& into, const operand& x, shape_span shape);

/// `x` as another type; itself if it has that type.
padded_operand add_conversion(builder& into, padded_operand x, dtype type);

/// `x`, with `fill` in its padding.
operand add_mask(builder& into, const padded_operand& x, double fill);

/// Checks lengths before anything is written, and makes `x` ragged on `axis`. One of rank 0 is
/// the offset of a diagonal, past which each row is padding.
padded_operand add_padding(builder& into, std::string_view who, padded_operand x,
                           const operand& lengths, int axis);

/// `alpha * a * b` over [batch..., M, K] and [batch..., K, N], whose batch extents are equal.
/// `sum` is that statistic of the result's type.
operand add_product(builder& into, const padded_operand& a, const padded_operand& b, double alpha,
                    precision allowed, const statistic& sum);

/// A statistic of each group. Each axis comes to count its groups, so a pooled one has extent 1.
operand add_statistic(builder& into, const padded_operand& x, const grouping& groups,
                      const statistic& what);

/// The same for `sum`. A product that is summed over its batch becomes one deeper product.
operand add_sum(builder& into, const padded_operand& x, const grouping& groups,
                const statistic& sum);

/// A built-in statistic of elements of a type.
using statistic_source = statistic (*)(target_id, summary, dtype, double epsilon);

/// One statistic of every element of all the arrays, with rank 0.
operand add_total(builder& into, std::span<const operand> arrays, summary kind,
                  statistic_source what);

/// One result of a generated loop: its elements or, if `groups` is set, a statistic of them.
struct loop_result {
  std::string_view name;
  const void* pattern;              ///< With `inputs`, it tells which elements these are
  std::span<const operand> inputs;  ///< All that they read. The next result's follow them.
  dtype type;
  const grouping* groups = nullptr;
  statistic what = {};
  operand value = {};  ///< Set by `add_loop`
};

/// The elements of a result, if an earlier loop stores them.
const operand* find_stored(const builder& into, const loop_result& wanted);

/// Whether a loop over `shape` can itself take the statistic of a result, and gains by it.
bool suits_a_loop(const builder& into, shape_span shape, const loop_result& result);

/// Whether each of the results' inputs equals the one that `sources` names.
bool inputs_agree(std::span<const loop_result> results, std::span<const int> sources);

/// Whether two of the results read one array, and all statistics have one grouping.
bool belong_together(std::span<const loop_result> results);

/// A loop over `shape`, to which the inputs broadcast. With `sources`, it takes only the inputs
/// that are their own. `results` must last as long as the graph.
void add_loop(builder& into, const loop_kernel& kernel, shape_span shape,
              std::span<loop_result> results, std::span<const int> sources = {});

/// The entries of `table` that `indices` select on `axis`. They are checked before any write.
operand add_gather(builder& into, const operand& table, const operand& indices, int axis);

/// At each index, the entry of `table` on `axis` that `indices` select there. The table has
/// the result's shape on its other axes, and the indices broadcast to that.
operand add_lookup(builder& into, std::string_view who, const operand& table,
                   const operand& indices, int axis);

/// `base`, with the live `updates` added where `add_gather` would read them. Both have one type.
/// Unless it `checks` the indices, they must be int64, and those outside the table are left out.
operand add_scatter(builder& into, const operand& base, const operand& indices,
                    const padded_operand& updates, int axis, bool checks);

/// `count` indices on `axis`, from an integer of rank 0 that is checked before any write.
operand add_slice_at(builder& into, const operand& x, int axis, const operand& position,
                     index_t count);

/// `x`, with `values`, converted, in place of such a slice.
operand add_update_at(builder& into, const operand& x, int axis, const operand& position,
                      const operand& values);

/// `x` is [N, C, spatial...] or [N, spatial..., C], and `filters`, of the same real type,
/// [O, C / groups, taps...].
operand add_convolution(builder& into, const operand& x, const operand& filters,
                        const window_grid& grid, index_t groups, precision allowed);

/// The maximum or the mean of each window of a real `x`.
operand add_pooling(builder& into, const operand& x, const window_grid& grid, window_rule rule);

/// The gradient by filters of this `shape`, given `g`, of the type of `x`, by their convolution.
operand add_filter_gradient(builder& into, const operand& x, const padded_operand& g,
                            const window_grid& grid, index_t groups, shape_span shape);

/// Adds each window's element of `source` at the first of its largest taps in `x`. If it `takes`,
/// `source` is an image, and each window gets its element at that tap.
operand add_winners(builder& into, const operand& x, const padded_operand& source,
                    const window_grid& grid, bool takes);

enum class scan_rule { sum, product, linear };

struct scan_terms {
  bool operator==(const scan_terms&) const = default;

  scan_rule rule;
  int axis;
  bool exclusive;
  bool reverse;
};

/// The running totals of `x`, which is float, double or a 64-bit integer, with 0 at padding. Only
/// a linear scan reads `factors`, of the same type and shape.
operand add_scan(builder& into, const padded_operand& x, const operand& factors,
                 const scan_terms& terms, statistic_source what, summary sum);

/// The `k` best elements along `axis`, in the type of their arithmetic, and their positions.
std::array<operand, 2> add_top_k(builder& into, const padded_operand& x, int axis, index_t k,
                                 bool largest);

/// The position of the first best element along `axis`, which is kept, or -1. NaN always wins.
operand add_best_position(builder& into, const operand& x, int axis, bool largest);

enum class distribution { uniform, normal };

/// Floats or doubles that depend only on their positions and on `key`, an int64 of rank 0.
operand add_random(builder& into, distribution kind, dtype type, shape_span shape,
                   const operand& key);

/// Parts of one type, end to end on `axis`.
operand add_concat(builder& into, std::span<const operand> parts, int axis);

/// Writes `count` elements of a row, starting with the one at `index`.
using row_generator = void (*)(const void* state, const index_t* index, index_t count, void* row);

operand add_generator(builder& into, std::string_view name, dtype type, shape_span shape,
                      row_generator generator, const void* state);

/// Writes `source`, converted, to `destination`, which must be a view of an input. Its memory may
/// be null in a graph that is only explained.
void add_sink(builder& into, const operand& destination, const operand& source);

/// The same for a slice of `destination`, as `add_slice_at` would read it.
void add_sink_at(builder& into, const operand& destination, int axis, const operand& position,
                 const operand& source);

}  // namespace weft::detail
