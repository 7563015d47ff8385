// Slices whose position is read from a tensor at each run: `slice_at` and `update_at`.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/ops/views/views.hpp>

namespace weft {

struct slice_at_op {
  static constexpr std::string_view name = "slice_at";
  struct {
    index_t axis, count;
  } parameters;

  WEFT_PER_BUILD int axis_in(std::size_t rank) const {
    return detail::checked_axis(name, parameters.axis, rank);
  }

  template <class X, class Position>
  layout<element_of<X>, X::rank> infer(const X& x, const Position&) const {
    shape_t<X::rank> shape = x.shape();
    index_t& extent = shape.begin()[axis_in(X::rank)];
    if (parameters.count < 0 || parameters.count > extent) {
      detail::fail(name, "count is ", parameters.count, ", but axis ", parameters.axis,
                   " of shape ", x.shape(), " has room for 0 to ", extent);
    }
    extent = parameters.count;
    return {shape};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context, const detail::operand& x,
                                       const detail::operand& position) const {
    return add_slice_at(context.into, x, axis_in(context.shape.size()), position, parameters.count);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto& position) const {
    return std::tuple{update_at(weft::broadcast_to(element_of<decltype(g)>{}, x.shape()),
                                parameters.axis, position, g),
                      no_gradient};
  }
};

struct update_at_op {
  static constexpr std::string_view name = "update_at";
  struct {
    index_t axis;
  } parameters;

  template <class X, class Position, class Values>
  layout<element_of<X>, X::rank> infer(const X& x, const Position&, const Values& values) const {
    const int axis = detail::checked_axis(name, parameters.axis, X::rank);
    shape_t<X::rank> fitting = x.shape();
    fitting.begin()[axis] = std::min(x.shape().begin()[axis], values.shape().begin()[axis]);
    if (values.shape() != fitting) {
      detail::fail(name, "values of shape ", values.shape(), " are not a slice of shape ",
                   x.shape(), " on axis ", parameters.axis);
    }
    return {x.shape()};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context, const detail::operand& x,
                                       const detail::operand& position,
                                       const detail::operand& values) const {
    const int axis = detail::checked_axis(name, parameters.axis, context.shape.size());
    return add_update_at(context.into, x, axis, position, values);
  }

  template <class G>
  WEFT_PER_BUILD auto vjp(const G& g, const auto&, const auto&, const auto& position,
                          const auto& values) const {
    const index_t count =
        values.shape().begin()[detail::checked_axis(name, parameters.axis, G::rank)];
    return std::tuple{make_node(*this, g, position, broadcast_to(element_of<G>{}, values.shape())),
                      no_gradient, make_node(slice_at_op{{parameters.axis, count}}, g, position)};
  }
};

namespace detail {

template <class Position>
concept is_position =
    rank_of<Position> == 0 && operand_class_of<Position>.type <= type_class::uint64;

}  // namespace detail

inline namespace WEFT_BUILD {

/// `count` indices on `axis`, from `position` on. That is an integer, or an integer tensor of rank
/// 0 that each run reads; one that puts the slice outside `x` throws before anything is written.
/// Over a tensor or a view it can be a destination, and only those elements are then written.
template <detail::subject X, class Position>
auto slice_at(X&& x, extent axis, const Position& position, extent count) {
  WEFT_REQUIRE_OPERANDS("slice_at", X)
  WEFT_REQUIRE_OPERANDS("slice_at", Position)
  WEFT_REQUIRE(detail::is_position<Position>,
               "slice_at: the position must be an integer, or an integer tensor of rank 0.")
  return detail::node_from(slice_at_op{{axis.value, count.value}},
                           detail::hold_writable(std::forward<X>(x)),
                           detail::hold_as<index_t>("slice_at", position));
}

template <class Position>
auto slice_at(extent axis, const Position& position, extent count) {
  return WEFT_ADAPT(slice_at, axis, position, count);
}

/// `x`, with `values`, converted, in place of its `slice_at`. Written into `x` itself it touches
/// only that slice, so one plan can both extend a cache and read all of it.
template <detail::subject X, class Position, class Values>
auto update_at(const X& x, extent axis, const Position& position, const Values& values) {
  WEFT_REQUIRE_OPERANDS("update_at", X, Values)
  WEFT_REQUIRE_OPERANDS("update_at", Position)
  WEFT_REQUIRE(detail::is_position<Position>,
               "update_at: the position must be an integer, or an integer tensor of rank 0.")
  WEFT_REQUIRE(rank_of<X> >= 1 && rank_of<Values> == rank_of<X>,
               "update_at: x and the values need the same rank, 1 or more; use reshape.")
  return make_node(update_at_op{{axis.value}}, x, detail::hold_as<index_t>("update_at", position),
                   values);
}

template <class Position, class Values>
auto update_at(extent axis, const Position& position, const Values& values) {
  return WEFT_ADAPT(update_at, axis, position, values);
}

}  // namespace WEFT_BUILD
}  // namespace weft
