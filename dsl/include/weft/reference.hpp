// `reference`: a second back end, of plain loops over doubles, against which to check the first.
//
// It is also a pattern for a back end of your own. `fold` walks the tree from the leaves up and
// hands each node the results of its children; overloads on the op's tag do the rest.
#pragma once

#include <weft/expr/tree.hpp>
#include <weft/reference/definitions.hpp>
#include <weft/reference/formulas.hpp>

#include <map>
#include <typeindex>

namespace weft {
namespace detail::plain {

/// One element of an elementwise op whose result has type `T`.
template <class T, class Op, class... Numbers>
double element_from(const Op& op, Numbers... x) {
  constexpr bool is_builtin = requires { formula(op, x...); };
  if constexpr (is_builtin && integer<T> && Op::rule == typing::arithmetic) {
    return static_cast<double>(
        static_cast<T>(formula(op, exact_t<T>{static_cast<T>(low_bits(x))}...)));
  } else if constexpr (is_builtin) {
    return formula(op, x...);
  } else if constexpr (std::same_as<Op, cast_op<T>>) {
    return rounded_to(dtype_of<T>, x...);
  } else if constexpr (Op::scalar) {
    return static_cast<double>(static_cast<T>(op.function(static_cast<T>(x)...)));
  } else {
    static_assert(
        requires { op.reference(x...); },
        "weft::reference: an op has only vector code; give its tag a member reference(double...).");
    return static_cast<double>(op.reference(x...));
  }
}

/// A cast from one integer to another, which wraps where one from a real would saturate.
template <class E>
inline constexpr bool is_integer_cast = false;
template <integer T, class X>
inline constexpr bool is_integer_cast<node<cast_op<T>, X>> = integer<element_of<X>>;

/// The function that `fold` calls. Each overload gives an `array`.
struct evaluator {
  template <class T, std::size_t Rank>
  array operator()(const tensor_view<T, Rank>& leaf) const {
    return tabulate(to_indices(leaf.shape()),
                    [&](const indices& at) { return std::apply(leaf, to_array<Rank>(at)); });
  }

  template <class T, bool Owns, index_t... Extents>
  array operator()(const basic_fixed_view<T, Owns, Extents...>& leaf) const {
    return (*this)(leaf.share());
  }

  template <class T>
  array operator()(const scalar<T>& leaf) const {
    return {{}, {static_cast<double>(leaf.value)}};
  }

  template <hides_a_tree E>
  array operator()(const E&) const {
    static_assert(
        !hides_a_tree<E>,
        "weft::reference: it cannot see into an any_expression; keep the expression's own type.");
    return {};
  }

  template <class E>
  array operator()(const list<E>&, const std::vector<array>& items) const {
    return flattened(items);
  }

  template <class E>
  array operator()(const node<concat_list_op, list<E>>& tree, const array& /*flattened*/) const {
    std::vector<array> parts;
    for (const E& part : tree.template child<0>().items) parts.push_back(weft::fold(part, *this));
    return joined(parts, tree.parameters().axis, to_indices(tree.shape()));
  }

  /// A key has more bits than a double, so one that is a leaf is read as it is.
  template <class T, std::size_t Rank, distribution Kind, class Key>
  array operator()(const node<random_op<T, Rank, Kind>, Key>& tree, const array& key) const {
    std::uint64_t bits = low_bits(key.values[0]);
    if constexpr (is_scalar<Key>) bits = static_cast<std::uint64_t>(tree.template child<0>().value);
    if constexpr (is_tensor_view<Key>)
      bits = static_cast<std::uint64_t>(tree.template child<0>()());
    return drawn(Kind, {to_indices(tree.shape()), dtype_of<T>}, bits);
  }

  template <any_node E, class... Arrays>
  array operator()(const E& tree, const Arrays&... operands) const {
    using T = element_of<E>;
    [[maybe_unused]] const typename E::op_type& op = tree.op();
    const outcome result{to_indices(tree.shape()), dtype_of<T>};
    if constexpr (is_integer_cast<E>) {
      return map([](double x) { return static_cast<T>(low_bits(x)); }, operands...);
    } else if constexpr (elementwise_node<E>) {
      return map([&](auto... x) { return element_from<T>(op, x...); }, operands...);
    } else if constexpr (requires { define(op, result, operands...); }) {
      return define(op, result, operands...);
    } else {
      static_assert(composite_node<E>,
                    "weft::reference: it does not know an op; give the op a member expand.");
      return weft::fold(weft::expand(tree), *this);
    }
  }

  /// `fold` meets a traced body before the arguments are known. Until then its placeholders are
  /// empty, so nothing is computed.
  template <class Function, std::size_t Index, class T>
  array operator()(const placeholder<Function, Index, T>& name) const {
    return arguments.contains(typeid(name)) ? arguments.at(typeid(name)) : array{{0}, {}};
  }

  template <class... Names, class... Children, class... Arrays>
  array operator()(const node<call_op<Names...>, Children...>& call, const array& /*body*/,
                   const Arrays&... operands) const {
    evaluator inside = *this;
    ((inside.arguments[typeid(Names)] = operands), ...);
    // An argument that the body ignores still broadcasts it.
    return map([](double value, auto...) { return value; },
               weft::fold(call.template child<0>(), inside), operands...);
  }

  std::map<std::type_index, array> arguments;
};

}  // namespace detail::plain

/// The value of an expression, computed slowly from each op's definition and with none of the
/// engine's code. Every step is in double, so only casts round and integers are exact up to 2^53.
///
/// An op of your own needs nothing more, unless it is raw vector code: then give its tag a member
/// `double reference(double...) const`. Bad lengths and indices throw, as they do in `eval`.
template <expression E>
tensor<double, E::rank> reference(const E& tree) {
  static_assert(!detail::ragged_operand<E>,
                "weft::reference: a ragged operand is not allowed here; use sequence_mask.");
  tensor<double, E::rank> result(tree.shape());
  std::ranges::copy(weft::fold(tree, detail::plain::evaluator{}).values, result.begin());
  return result;
}

}  // namespace weft
