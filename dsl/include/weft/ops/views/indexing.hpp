// Ops that go where a tensor of indices says: `gather`, `take_along_axis` and `scatter_add`.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>
#include <weft/ops/views/join.hpp>

namespace weft {

struct gather_params {
  int axis = 0;
};

struct gather_op {
  static constexpr std::string_view name = "gather";
  static constexpr std::string_view needs = "the table must have the axis";
  gather_params parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span table,
                                                  detail::shape_span indices) const {
    using namespace detail;
    int axis = checked_axis(name, parameters.axis, table.size());
    dims shape(table);
    const index_t entries = shape.erase(axis);
    for (const index_t extent : indices) shape.insert(axis++, extent);
    dims choices = shape;
    choices.push_back(entries);
    checked_volume(name, choices);
    return shape;
  }

  template <class Table, class Indices>
  constexpr auto infer(const Table& table, const Indices& indices) const {
    constexpr std::size_t rank = Table::rank + Indices::rank - 1;
    return layout<compute_t<element_of<Table>>, rank>{
        detail::to_array<rank>(shape_for(table.shape(), indices.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context,
                                                 const detail::operand& table,
                                                 const detail::operand& indices) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, static_cast<std::size_t>(table.rank()));
    return add_conversion(context.into, add_gather(context.into, table, indices, axis),
                          context.type);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& table,
                          const auto& indices) const {
    return std::tuple{scattered_like(table, indices, g, parameters.axis, true), no_gradient};
  }
};

struct take_along_axis_params {
  int axis = 0;
};

struct take_along_axis_op {
  static constexpr std::string_view name = "take_along_axis";
  static constexpr std::string_view needs = "they must broadcast on all axes but the one chosen";
  take_along_axis_params parameters;
  std::string_view who = name;  ///< The op that a bad index is blamed on

  template <class X, class Indices>
  constexpr layout<compute_t<element_of<X>>, X::rank> infer(const X& x,
                                                            const Indices& indices) const {
    using namespace detail;
    const int chosen = checked_axis(name, parameters.axis, X::rank);
    const dims table(x.shape());
    dims shape(indices.shape());
    for (int axis = 0; axis < table.rank(); ++axis) {
      if (axis != chosen && !widen(shape[axis], table[axis]))
        fail(name, "shapes ", table, " and ", indices.shape(), " must broadcast on all axes but ",
             parameters.axis);
    }
    shape.push_back(table[chosen]);
    checked_volume(name, shape);
    return {to_array<X::rank>(shape)};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context, const detail::operand& x,
                                       const detail::operand& indices) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, context.shape.size());
    dims table(context.shape);
    table[axis] = x.shape[axis];
    return add_conversion(context.into,
                          add_lookup(context.into, who, broadcast(x, table), indices, axis),
                          context.type);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto& indices) const {
    const int axis = detail::checked_axis(name, parameters.axis, x.rank);
    // Looked up, the indices are checked as they are, before any work is done on them.
    const auto checked = make_node(*this, indices_beside(x, axis), indices);
    return std::tuple{scattered_along(g, x, checked, axis), no_gradient};
  }
};

struct scatter_add_params {
  int axis = 0;
};

struct scatter_add_op {
  static constexpr std::string_view name = "scatter_add";
  static constexpr std::string_view needs = "the updates must broadcast to what gather would read";
  scatter_add_params parameters;
  bool checks = true;  ///< If not, indices outside the table are left out

  template <class Base, class Indices, class Updates>
  constexpr auto infer(const Base& base, const Indices& indices, const Updates& updates) const {
    using namespace detail;
    const dims read = gather_op{{checked_axis(name, parameters.axis, Base::rank)}}.shape_for(
        base.shape(), indices.shape());
    if (!stretches_to(updates.shape(), read))
      fail(name, "updates of shape ", updates.shape(), " do not broadcast to ", read,
           ", the shape that the indices select");
    return layout<typename promotion<typing::arithmetic, Base, Updates>::operand_type, Base::rank>{
        base.shape()};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context, const detail::operand& base,
                                       const detail::operand& indices,
                                       const detail::padded_operand& updates) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, context.shape.size());
    const operand table = add_conversion(context.into, base, context.type);
    const dims read = gather_op{{axis}}.shape_for(base.shape, indices.shape);
    padded_operand terms = add_conversion(context.into, updates, context.type);
    if (terms.shape != read) terms = broadcast(terms, read);
    return add_scatter(context.into, table, indices, terms, axis, checks);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto&, const auto& indices,
                          const auto&) const {
    const int axis = detail::checked_axis(name, parameters.axis, g.rank);
    return std::tuple{g, no_gradient,
                      cleared_like(make_node(gather_op{{axis}}, g, indices), g,
                                   detail::replacing(axis, 1, indices.rank))};
  }
};

inline namespace WEFT_BUILD {

/// The entries of `table` on `axis` that `indices` name; that axis gives way to those of `indices`.
/// An index outside the table, a negative one included, throws at the start of a run.
template <detail::subject Table, class Indices,
          detail::given<gather_params> Parameters = gather_params>
WEFT_BUILDS auto gather(const Table& table, const Indices& indices, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("gather", Table)
  WEFT_REQUIRE_OPERANDS("gather", Indices)
  WEFT_REQUIRE(detail::whole_numbers<Indices>,
               "gather: the indices must be a tensor of integers; convert them with cast<int64_t>.")
  WEFT_REQUIRE(rank_of<Table> >= 1 && rank_of<Table> + rank_of<Indices> <= max_rank + 1,
               "gather: the table needs rank 1 or more, and the result at most 8; use reshape.")
  return make_node(detail::op_with<gather_op>(parameters), table, indices);
}

template <class Indices, detail::given<gather_params> Parameters = gather_params>
WEFT_BUILDS auto gather(const Indices& indices, const Parameters& parameters) {
  return WEFT_ADAPT(gather, indices, parameters);
}

WEFT_DEFAULT_PARAMETERS(gather, gather_params, 2)

/// At each position, the entry of `x` on `axis` that `indices` names there. Both have one rank, and
/// broadcast on the other axes. A bad index throws, as in `gather`.
template <detail::subject X, class Indices,
          detail::given<take_along_axis_params> Parameters = take_along_axis_params>
WEFT_BUILDS auto take_along_axis(const X& x, const Indices& indices, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("take_along_axis", X, Indices)
  WEFT_REQUIRE(detail::whole_numbers<Indices> && rank_of<X> >= 1 && rank_of<X> == rank_of<Indices>,
               "take_along_axis: the indices must be a tensor of integers, of the same rank as x, "
               "1 or more.")
  return make_node(detail::op_with<take_along_axis_op>(parameters), x, indices);
}

WEFT_BINARY_FORMS(take_along_axis, take_along_axis_params)

/// `base`, with `updates` added where `gather(base, indices)` would read. They broadcast to that
/// shape, and may be a number. Repeated indices add up in order. A bad one throws.
template <detail::subject Base, class Indices, class Updates,
          detail::given<scatter_add_params> Parameters = scatter_add_params>
WEFT_BUILDS auto scatter_add(const Base& base, const Indices& indices, const Updates& updates,
                             const Parameters& parameters) {
  using T = typename detail::promotion<typing::arithmetic, Base, Updates>::operand_type;
  constexpr std::size_t both = rank_of<Base> + rank_of<Indices>;
  WEFT_REQUIRE_TYPES("scatter_add", typing::arithmetic, Base, Updates)
  WEFT_REQUIRE_OPERANDS("scatter_add", Indices)
  WEFT_REQUIRE(
      detail::whole_numbers<Indices>,
      "scatter_add: the indices must be a tensor of integers; convert them with cast<int64_t>.")
  WEFT_REQUIRE(rank_of<Base> >= 1 && both <= max_rank + 1 && rank_of<Updates> < both,
               "scatter_add: the updates must broadcast to gather(base, indices), of rank 8 at "
               "most; use reshape.")
  return make_node(detail::op_with<scatter_add_op>(parameters), base, indices,
                   detail::hold_as<T>("scatter_add", updates));
}

template <class Indices, class Updates,
          detail::given<scatter_add_params> Parameters = scatter_add_params>
WEFT_BUILDS auto scatter_add(const Indices& indices, const Updates& updates,
                             const Parameters& parameters) {
  return WEFT_ADAPT(scatter_add, indices, updates, parameters);
}

WEFT_DEFAULT_PARAMETERS(scatter_add, scatter_add_params, 3)

}  // namespace WEFT_BUILD
}  // namespace weft
