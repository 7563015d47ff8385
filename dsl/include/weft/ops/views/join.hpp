// Ops that lay tensors side by side: `concat` along an axis that they have, `stack` along a new
// one.
#pragma once

#include <weft/expr/collections.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/ops/views/arrange.hpp>

#include <boost/preprocessor/repetition/enum_binary_params.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>

namespace weft {

struct concat_params {
  int axis = 0;
};

struct concat_op {
  static constexpr std::string_view name = "concat";
  static constexpr std::string_view needs = "they may differ only on the axis that is joined";
  concat_params parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span a,
                                                  detail::shape_span b) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, a.size());
    dims shape(a);
    const dims other(b);
    for (int each = 0; each < shape.rank(); ++each) {
      const bool is_unknown = is_dynamic(shape[each]) || is_dynamic(other[each]);
      if (each == axis) {
        shape[axis] = is_unknown ? dynamic : shape[axis] + other[axis];
      } else if (may_equal(shape[each], other[each])) {
        shape[each] = std::max(shape[each], other[each]);
      } else {
        fail(name, "shapes ", a, " and ", b, " may differ only on axis ", parameters.axis);
      }
    }
    checked_volume(name, shape);
    return shape;
  }

  template <class A, class B>
  constexpr auto infer(const A& a, const B& b) const {
    using T = typename detail::promotion<typing::selection, bool, A, B>::operand_type;
    return layout<T, A::rank>{detail::to_array<A::rank>(shape_for(a.shape(), b.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context, const detail::operand& a,
                                                 const detail::operand& b) const {
    using namespace detail;
    const std::array<operand, 2> parts{add_conversion(context.into, a, context.type),
                                       add_conversion(context.into, b, context.type)};
    return add_concat(context.into, parts,
                      checked_axis(name, parameters.axis, context.shape.size()));
  }

  /// The gradient by a part that starts at `first`.
  WEFT_PER_BUILD auto part_of(const auto& g, const auto& part, index_t first) const {
    const int axis = detail::checked_axis(name, parameters.axis, g.rank);
    return known_like(slice(g, axis, first, first + part.shape().begin()[axis]), g,
                      detail::same_axes.stretching(axis, {.margin = -first}));
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& a, const auto& b) const {
    const int axis = detail::checked_axis(name, parameters.axis, g.rank);
    return std::tuple{part_of(g, a, 0), part_of(g, b, a.shape().begin()[axis])};
  }
};

struct stack_params {
  int axis = 0;
};

/// `concat` of a list of parts.
struct concat_list_op {
  static constexpr std::string_view name = "concat";
  concat_params parameters;

  template <class E>
  auto infer(const list<E>& parts) const {
    detail::dims shape(parts.items.front().shape());
    for (const E& part : std::span(parts.items).subspan(1))
      shape = concat_op{parameters}.shape_for(shape, part.shape());
    return layout<compute_t<element_of<E>>, E::rank>{detail::to_array<E::rank>(shape)};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context,
                                       std::span<const detail::operand> parts) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, context.shape.size());
    return add_conversion(context.into, add_concat(context.into, parts, axis), context.type);
  }

  static constexpr bool takes_lists = true;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& part,
                          const detail::dims& before) const {
    return concat_op{parameters}.part_of(
        g, part, before[detail::checked_axis(name, parameters.axis, g.rank)]);
  }
};

namespace detail {

template <class Parameters>
inline constexpr bool stacks = std::convertible_to<Parameters, stack_params>;

inline namespace WEFT_BUILD {

/// A part as `concat` takes it. Throws if one to be stacked is not shaped like the `first`.
template <class Parameters, class X>
WEFT_BUILDS auto as_part([[maybe_unused]] const Parameters& parameters, const X& x,
                         [[maybe_unused]] shape_span first) {
  if constexpr (!stacks<Parameters>) {
    return hold(x);
  } else {
    if (!std::ranges::equal(x.shape(), first))
      fail("stack", "shapes ", first, " and ", x.shape(), " must be equal");
    if constexpr (is_known<Parameters>) {
      return make_node(known<inserting_axis<X::rank + 1>("stack", Parameters::value.axis)>,
                       hold(x));
    } else {
      return make_node(inserting_axis<X::rank + 1>("stack", parameters.axis), hold(x));
    }
  }
}

/// Lowering makes one stage of the chain.
template <class Op, class A, class B, class... Rest>
WEFT_BUILDS auto chained(const Op& op, const A& a, const B& b, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return make_node(op, a, b);
  } else {
    return chained(op, make_node(op, a, b), rest...);
  }
}

template <class Parameters, class First, class... Rest>
WEFT_BUILDS auto joined(const Parameters& parameters, const First& first, const Rest&... rest) {
  constexpr std::size_t rank = rank_of<First> + (stacks<Parameters> ? 1 : 0);
  WEFT_REQUIRE_TYPES("concat or stack", typing::arithmetic, First, Rest...)
  WEFT_REQUIRE(expression<First> && rank >= 1 && rank <= max_rank &&
                   ((expression<Rest> && rank_of<Rest> == rank_of<First>) && ...),
               "concat or stack: the operands need the same rank, and the result one from 1 to 8; "
               "use reshape.")
  if constexpr (is_known<Parameters>) {
    return chained(known_op<concat_op, concat_params{Parameters::value.axis}>{},
                   as_part(parameters, first, first.shape()),
                   as_part(parameters, rest, first.shape())...);
  } else {
    return chained(concat_op{{parameters.axis}}, as_part(parameters, first, first.shape()),
                   as_part(parameters, rest, first.shape())...);
  }
}

template <class Parameters, class Range>
auto joined_range(const Parameters& parameters, const Range& range) {
  using E = item_t<Range>;
  constexpr std::size_t rank = rank_of<E> + (stacks<Parameters> ? 1 : 0);
  WEFT_REQUIRE_OPERANDS("concat or stack", E)
  WEFT_REQUIRE(
      expression<E> && rank >= 1 && rank <= max_rank,
      "concat or stack: the range must hold tensors, and the result have a rank from 1 to 8.")
  {
    list<decltype(as_part(parameters, std::declval<E>(), {}))> parts;
    shape_t<E::rank> first{};
    for_each_item(range, [&](const E& each) {
      if (parts.items.empty()) first = each.shape();
      parts.items.push_back(as_part(parameters, each, first));
    });
    if (parts.items.empty()) fail(stacks<Parameters> ? "stack" : "concat", "the range is empty");
    return make_node(concat_list_op{{parameters.axis}}, std::move(parts));
  }
}

template <class Plain, class Parameters, class First, class... Rest>
WEFT_BUILDS auto join_with(const Parameters& parameters, const First& first, const Rest&... rest) {
  if constexpr (axis_number<Parameters>) {
    return join_with<Plain>(along_axis<Plain>(parameters), first, rest...);
  } else if constexpr (sizeof...(Rest) > 0) {
    return joined(parameters, first, rest...);
  } else if constexpr (iterable<First>) {
    return joined_range(Plain(parameters), first);
  } else {
    return adaptor([parameters, second = hold(first)](const auto& x) {
      return joined(parameters, x, second);
    });
  }
}

/// The last argument may be parameters or an axis. `Index` counts the others.
template <class Plain, std::size_t... Index, class... Arguments>
WEFT_BUILDS auto join_all(std::index_sequence<Index...>, const Arguments&... arguments) {
  using last = std::tuple_element_t<sizeof...(Index), std::tuple<Arguments...>>;
  if constexpr (given<last, Plain> || axis_number<last>) {
    const std::tuple<const Arguments&...> all(arguments...);
    return join_with<Plain>(std::get<sizeof...(Index)>(all), std::get<Index>(all)...);
  } else {
    return join_with<Plain>(known<Plain{}>, arguments...);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Its operands end to end on `axis`; their other extents must be equal. They are two or more
/// expressions, or one range of them. After them may come `concat_params` or an axis.
template <detail::subject First, class... Rest>
WEFT_BUILDS auto concat(const First& first, const Rest&... rest) {
  return detail::join_all<concat_params>(std::index_sequence_for<Rest...>{}, first, rest...);
}

/// The same along a new axis, for operands of one shape.
template <detail::subject First, class... Rest>
WEFT_BUILDS auto stack(const First& first, const Rest&... rest) {
  return detail::join_all<stack_params>(std::index_sequence_for<Rest...>{}, first, rest...);
}

// Braces cannot follow a pack, so these take parameters in braces after up to eight operands.
#define WEFT_BRACED_JOIN(z, count, function)                                                 \
  template <BOOST_PP_ENUM_PARAMS(count, detail::subject X)>                                  \
  WEFT_BUILDS auto function(BOOST_PP_ENUM_BINARY_PARAMS(count, const X, &x),                 \
                            function##_params&& parameters) {                                \
    return detail::join_with<function##_params>(parameters, BOOST_PP_ENUM_PARAMS(count, x)); \
  }
BOOST_PP_REPEAT_FROM_TO(1, 9, WEFT_BRACED_JOIN, concat)
BOOST_PP_REPEAT_FROM_TO(1, 9, WEFT_BRACED_JOIN, stack)
#undef WEFT_BRACED_JOIN

}  // namespace WEFT_BUILD
}  // namespace weft
