// `grad` and `vjp`: gradients as lazy expressions.
#pragma once

#include <weft/compile/record.hpp>

#include <weft/expr/collections.hpp>
#include <weft/ops/windows/gradients.hpp>

namespace weft {

/// Its children are the operand to differentiate by, a result, and the gradient by that result.
struct gradient_op {
  static constexpr std::string_view name = "grad";
  static constexpr bool lowers_its_children = true;

  template <class X, class Y, class Seed>
  static constexpr layout<compute_t<element_of<X>>, X::rank> infer(const X& x, const Y&,
                                                                   const Seed&) {
    return {x.shape()};
  }

  template <int Order, class E>
  WEFT_PER_BUILD static const detail::taped& record_tree(detail::builder& into, const E& tree) {
    using namespace detail;
    const taped& result = *recorded<Order + 1>(into, tree.template child<1>()).entry;
    const taped& seed = *recorded<Order>(into, tree.template child<2>()).entry;
    const taped& slope =
        gradient_by(into, detail::lower(into, tree.template child<0>()), result, seed);
    return Order > 0 ? also_reading(into, slope, result, seed) : slope;
  }

  template <class E>
  WEFT_PER_BUILD static const detail::operand& lower_tree(detail::builder& into, const E& tree) {
    const detail::operand value = record_tree<0>(into, tree).value;
    return detail::kept(into, [&] { return value; });
  }
};

struct stop_gradient_op {
  static constexpr std::string_view name = "stop_gradient";
  static constexpr bool is_pure = true;
  static constexpr bool stops_gradient = true;

  template <class X>
  static constexpr layout<element_of<X>, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  template <class X>
  static constexpr X expand(const X& x) {
    return x;
  }
};

namespace detail {
inline namespace WEFT_BUILD {

/// Whether `X` is a real tensor or view, or holds only those. Asked before `gradients_by` goes
/// into it, where an error would come with a long trail.
template <class X>
constexpr bool is_differentiable() {
  if constexpr (iterable<X>) {
    return is_differentiable<item_t<X>>();
  } else if constexpr (record<X>) {
    const auto all = []<class... Members>(const Members&...) {
      return std::bool_constant<(is_differentiable<Members>() && ...)>{};
    };
    return decltype(with_members(std::declval<X>(), all))::value;
  } else if constexpr (expression<X>) {
    using held = decltype(hold(std::declval<X>()));
    return is_memory<held> && is_active<held>;
  } else {
    return false;
  }
}

/// The gradients by an operand, or by each in a range, a tuple or a struct.
template <class Y, class Seed, class X>
auto gradients_by(const Y& y, const Seed& seed, const X& x) {
  if constexpr (iterable<X>) {
    std::vector<decltype(gradients_by(y, seed, std::declval<item_t<X>>()))> all;
    for_each_item(x, [&](const auto& each) { all.push_back(gradients_by(y, seed, each)); });
    return all;
  } else if constexpr (record<X>) {
    return with_members(
        x, [&](const auto&... each) { return std::make_tuple(gradients_by(y, seed, each)...); });
  } else {
    return make_node(known_op<gradient_op>{}, x, y, seed);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// The gradient of `sum(y * dy)` by each operand, with `dy` of the shape of `y`. An operand is a
/// real tensor or view that `y` reads; evaluating its gradient throws if it is not read. Several
/// operands, or a struct or tuple of them, give a tuple, and a range gives a vector.
template <class Y, class Seed, class... Xs>
  requires(sizeof...(Xs) > 0)
auto vjp(const Y& y, const Seed& dy, const Xs&... operands) {
  using lacking = typename detail::lacking<Y>::type;
  WEFT_REQUIRE_REAL("vjp", Y, Seed)
  WEFT_REQUIRE(expression<Y> && expression<Seed> && rank_of<Y> == rank_of<Seed>,
               "vjp: dy must be an expression of the rank of y; use broadcast_to.")
  WEFT_REQUIRE((detail::is_differentiable<Xs>() && ...),
               "grad: an operand to differentiate by must be a real tensor, or a view of one.")
  if constexpr (!std::is_void_v<lacking>) {
    detail::misfit<detail::no_rule<lacking>>{};
    return detail::invalid{};
  } else {
    if (y.shape() != dy.shape())
      detail::fail("vjp", "dy has shape ", dy.shape(), ", but y has shape ", y.shape());
    if constexpr (sizeof...(Xs) == 1) {
      return detail::gradients_by(y, dy, operands...);
    } else {
      return detail::gradients_by(y, dy, std::tie(operands...));
    }
  }
}

/// The same for a `loss` of rank 0.
template <detail::subject Loss, class... Xs>
  requires(sizeof...(Xs) > 0)
auto grad(const Loss& loss, const Xs&... operands) {
  WEFT_REQUIRE_REAL("grad", Loss)
  WEFT_REQUIRE(rank_of<Loss> == 0,
               "grad: the loss must have rank 0; reduce it with sum or mean, or use vjp.")
  return weft::vjp(loss, scalar<detail::real_t<Loss>>(1), operands...);
}

/// `x`, through which no gradient passes.
template <detail::subject X>
WEFT_BUILDS auto stop_gradient(const X& x) {
  WEFT_REQUIRE_OPERANDS("stop_gradient", X)
  return make_node(detail::known_op<stop_gradient_op>{}, x);
}

inline auto stop_gradient() { return WEFT_ADAPT(stop_gradient); }

}  // namespace WEFT_BUILD
}  // namespace weft
