// Elementwise ops and leaves from outside the library. Each joins loops and passes like a built-in.
#pragma once

#include <weft/ops/targets.hpp>

#include <weft/expr/collections.hpp>
#include <weft/expr/tree.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {

namespace detail {

template <class Name, class Argument>
struct binding_of_name {
  const Argument& operator()(const Name&) const { return argument; }
  const Argument& argument;
};

template <class Name, class Argument>
binding_of_name<Name, Argument> replacing(const Argument& argument) {
  return {argument};
}

}  // namespace detail

/// A traced function. Its children are the body, written in `Placeholders`, then the arguments.
template <class... Placeholders>
struct call_op : elementwise_op<typing::arithmetic> {
  static constexpr std::string_view name = "call";

  template <class Body, class... Arguments>
  static constexpr auto infer(const Body& body, const Arguments&... arguments) {
    return detail::broadcast_layout<element_of<Body>>(name, body, arguments...);
  }

  static constexpr bool is_traced = true;

  /// The body with the arguments in place of their names, which is what is differentiated.
  template <class Call>
  WEFT_PER_BUILD static auto inlined(const Call& call) {
    return boost::hana::unpack(call.children(), [&](const auto& body, const auto&... arguments) {
      return broadcast_to(
          weft::transform(body, overloaded{detail::replacing<Placeholders>(arguments)...}),
          call.shape());
    });
  }
};

namespace detail {

template <class Function, std::size_t Index, class T>
using placeholder_for =
    placeholder<std::conditional_t<half_precision<T>, given_as<Function, T>, Function>, Index,
                compute_t<T>>;

inline namespace WEFT_BUILD {

template <class Function, std::size_t... Index, class... Arguments>
auto trace(const Function& function, std::index_sequence<Index...>, const Arguments&... arguments) {
  const auto call = [&]<class... Names>(Names... names) {
    const auto call_of = [&](const auto& body) {
      return make_node(call_op<Names...>{}, body, arguments...);
    };
    const auto results = function(names...);
    if constexpr (tuple_like<decltype(results)>) {
      return std::apply([&](const auto&... each) { return std::make_tuple(call_of(each)...); },
                        results);
    } else {
      return call_of(results);
    }
  };
  return call(placeholder_for<Function, Index, typename stored_type<Arguments>::type>{}...);
}

template <class Op>
row_generator row_generator_for(target_id target) {
  return WEFT_DISPATCH(target, generate<Op>);
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// A leaf whose elements are a function of their indices.
template <element T, std::size_t Rank, class Function>
struct generate_op {
  static constexpr std::string_view name = "generate";
  using value_type = T;
  static constexpr std::size_t rank = Rank;

  shape_t<Rank> shape;
  Function function;

  layout<T, Rank> infer() const {
    detail::checked_volume(name, shape);
    return {shape};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context) const {
    const auto rows = detail::row_generator_for<generate_op>(target_of(context.into));
    // A plan that is kept for a repeated `eval` outlives the nodes that weft's own ops have made.
    const generate_op* lasting = this;
    if constexpr (std::is_trivially_copyable_v<Function>)
      lasting = arena_of(context.into).template new_object<generate_op>(*this);
    return add_generator(context.into, name, context.type, shape, rows, lasting);
  }
};

inline namespace WEFT_BUILD {

/// An op from a generic lambda over elementwise ops. The lambda is called once, on placeholders,
/// so each argument is computed once however often the lambda uses it. If it returns a tuple, so
/// does the op, and results that are evaluated together come from one loop.
template <std::copy_constructible Function>
auto traced(Function function) {
  return adaptor([function]<class... Operands>(const Operands&... operands) {
    using T = typename detail::promotion<typing::arithmetic, Operands...>::operand_type;
    WEFT_REQUIRE_OPERANDS("traced", Operands...)
    return detail::trace(function, std::index_sequence_for<Operands...>{},
                         detail::hold_as<T>("traced", operands)...);
  });
}

/// An op from a tag with an overload of `apply`, in the header that WEFT_USER_OPS names.
template <is_elementwise_op Op>
auto vector_function(Op op) {
  return adaptor([op]<class... Operands>(const Operands&... operands) {
    WEFT_REQUIRE_TYPES("vector_function", Op::rule, Operands...)
    return detail::elementwise(op, operands...);
  });
}

/// An op from a plain function of numbers. It may be called from any thread, in any order, and
/// more than once for an element.
template <std::copy_constructible Function>
auto scalar_function(Function function) {
  return vector_function(scalar_op<Function>{{}, std::move(function)});
}

/// `function(i, j, ...)` at each index, computed a tile at a time and never stored whole.
template <element T, std::size_t Rank, std::copy_constructible Function>
  requires(Rank > 0 && Rank <= max_rank)
auto generate(const shape_t<Rank>& shape, Function function) {
  return make_node(generate_op<T, Rank, Function>{shape, std::move(function)});
}

template <element T, std::size_t Rank, std::copy_constructible Function>
auto generate(const extent (&shape)[Rank], Function function) {
  return weft::generate<T>(detail::to_shape(shape), std::move(function));
}

/// 0, 1, ..., `count - 1`.
template <element T = std::int32_t>
auto iota(extent count) {
  if (count.value > 0) detail::number_as<T>("iota", count.value - 1);
  return weft::generate<T>({count}, [](index_t index) { return index; });
}

}  // namespace WEFT_BUILD
}  // namespace weft
