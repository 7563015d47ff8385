// Forms: the types from which loops are generated. A form is an elementwise region with its data
// taken out, so equal regions of different trees compile once. Its inputs are numbered left to
// right.
#pragma once

#include <weft/backend/abi/elementwise_op.hpp>

#include <algorithm>

namespace weft::detail {

template <class T, int Inputs, int Operations = 0, int Cost = 0, bool Wide = false,
          bool Scalar = false>
struct form_traits {
  using value_type = T;
  static constexpr int inputs = Inputs;
  static constexpr int operations = Operations;
  static constexpr int cost = Cost;
  static constexpr bool wide = Wide || sizeof(compute_t<T>) == 8;  ///< Some value has 64-bit lanes
  static constexpr bool scalar = Scalar;
};

/// An input that may change from element to element.
template <class T>
struct streamed : form_traits<T, 1> {};

/// An input with one value for each group of elements. Often a whole row is in one group.
template <class T>
struct grouped : form_traits<T, 1> {};

/// An input that stays in a register for a row.
template <class T>
struct uniform : form_traits<T, 1> {};

/// The value that an enclosing `bound` gives to `Name`.
template <class Name, class T>
struct named : form_traits<T, 0> {};

template <class To, class Form>
struct converted
    : form_traits<To, Form::inputs, Form::operations, Form::cost, Form::wide, Form::scalar> {};

/// An op with state reads it through one more input, after those of its operands.
template <class Op>
inline constexpr int state_inputs = std::is_empty_v<Op> ? 0 : 1;

/// `Op` on operands of type `Operand`.
template <class Op, class Result, class Operand, class... Forms>
struct applied
    : form_traits<Result, (Forms::inputs + ... + state_inputs<Op>), (Forms::operations + ... + 1),
                  (Forms::cost + ... + Op::cost), (Forms::wide || ... || Op::wide),
                  (Forms::scalar || ... || Op::scalar)> {};

template <class... Names>
struct scope {};

/// `Body`, with each of `Forms` evaluated once and given a name from `Scope`.
template <class Scope, class Body, class... Forms>
struct bound
    : form_traits<typename Body::value_type, (Forms::inputs + ... + Body::inputs),
                  (Forms::operations + ... + Body::operations), (Forms::cost + ... + Body::cost),
                  (Forms::wide || ... || Body::wide), (Forms::scalar || ... || Body::scalar)> {};

/// `Form`, with each grouped input read as `Input`.
template <template <class> class Input, class Form>
struct with_groups_as {
  using type = Form;
};
template <template <class> class Input, class Form>
using with_groups_as_t = typename with_groups_as<Input, Form>::type;

template <template <class> class Input, class T>
struct with_groups_as<Input, grouped<T>> {
  using type = Input<T>;
};
template <template <class> class Input, class To, class Form>
struct with_groups_as<Input, converted<To, Form>> {
  using type = converted<To, with_groups_as_t<Input, Form>>;
};
template <template <class> class Input, class Op, class Result, class Operand, class... Forms>
struct with_groups_as<Input, applied<Op, Result, Operand, Forms...>> {
  using type = applied<Op, Result, Operand, with_groups_as_t<Input, Forms>...>;
};
template <template <class> class Input, class Scope, class Body, class... Forms>
struct with_groups_as<Input, bound<Scope, Body, Forms...>> {
  using type = bound<Scope, with_groups_as_t<Input, Body>, with_groups_as_t<Input, Forms>...>;
};

/// The number of the first input of the `Index`th of these sibling forms.
template <std::size_t Index, class... Forms>
inline constexpr int inputs_before = [] {
  std::size_t position = 0;
  int count = 0;
  ((count += position++ < Index ? Forms::inputs : 0), ...);
  return count;
}();

}  // namespace weft::detail
