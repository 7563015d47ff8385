// Cuts a tree into elementwise regions at compile time. A region is the form of one loop, and a
// walk that hands its inputs to a visitor in the order in which the form numbers them.
#pragma once

#include <weft/backend/simd/form.hpp>
#include <weft/expr/node.hpp>

namespace weft {

template <element T>
struct cast_op;

template <class... Placeholders>
struct call_op;

namespace detail {

/// How many stages lie between an expression and its leaves, at most.
template <class E>
inline constexpr int depth_of = 0;
template <class Op, class... Children>
inline constexpr int depth_of<node<Op, Children...>> =
    std::max({0, depth_of<Children>...}) + (is_elementwise_op<Op> || is_view_op<Op> ? 0 : 1);

/// Repeated elementwise work can double a region at each step. Past this, it is cut and shared.
inline constexpr int most_region_operations = 128;

template <class... Types>
struct type_list {};

template <class... A, class... B>
type_list<A..., B...> operator+(type_list<A...>, type_list<B...>);

/// Each kind of part has a `form`, the `inputs` that it takes from outside its region, and
/// `visit`. `InBody` is set inside a traced function, where nothing can be cut out.
template <class E, bool InBody>
struct region;

/// A statistic that a norm or a softmax broadcasts back over its groups.
template <class E>
concept grouped_input = E::rank > 0 && E::op_type::is_grouped;

template <class E>
struct input_part {
  using T = element_of<E>;
  using form = std::conditional_t<E::rank == 0, uniform<T>,
                                  std::conditional_t<grouped_input<E>, grouped<T>, streamed<T>>>;
  using inputs = type_list<E>;

  template <class Visitor>
  static void visit(const E& input, Visitor& visitor) {
    visitor.input(input);
  }
};

template <class E>
struct placeholder_part {
  using form = named<E, element_of<E>>;
  using inputs = type_list<>;

  template <class Visitor>
  static void visit(const E&, Visitor&) {}
};

template <class E>
using expansion_t = decltype(expand(std::declval<const E&>()));

/// Whether an expression ends in elementwise work, which a loop can take in.
template <class E>
inline constexpr bool ends_elementwise = elementwise_node<E>;
template <composite_node E>
inline constexpr bool ends_elementwise<E> = ends_elementwise<expansion_t<E>>;

/// A child stays out of its parent's loop if it was ready at an earlier stage, as in a residual or
/// `x - mean(x)`, since that stage has it in cache; or if the loop would repeat it along an axis.
template <class Child, class Parent, bool InBody>
constexpr bool joins() {
  if constexpr (!ends_elementwise<Child>) {
    return false;
  } else if constexpr (InBody) {
    return true;
  } else if constexpr (depth_of<Child> > 0 &&
                       (depth_of<Child> < depth_of<Parent> || Child::rank < Parent::rank)) {
    return false;
  } else {
    return region<Child, false>::form::operations <= most_region_operations;
  }
}

template <class Child, class Parent, bool InBody>
using part = std::conditional_t<
    is_placeholder<Child>, placeholder_part<Child>,
    std::conditional_t<joins<Child, Parent, InBody>(), region<Child, InBody>, input_part<Child>>>;

/// `Form`, read as `T`.
template <class T, class Form>
using read_as = std::conditional_t<std::same_as<compute_t<typename Form::value_type>, T>, Form,
                                   converted<T, Form>>;

/// Contracts a product and a sum into one multiply-add, whatever the compiler would do.
template <class Form>
struct contracted {
  using type = Form;
};
template <std::floating_point T, class A, class B, class C>
struct contracted<applied<add_op, T, T, applied<multiply_op, T, T, A, B>, C>> {
  using type = applied<multiply_add_op, T, T, A, B, C>;
};
template <class Form>
inline constexpr bool is_product = false;
template <class T, class A, class B>
inline constexpr bool is_product<applied<multiply_op, T, T, A, B>> = true;
template <std::floating_point T, class A, class B, class C>
  requires(!is_product<A>)
struct contracted<applied<add_op, T, T, A, applied<multiply_op, T, T, B, C>>> {
  using type = applied<add_multiply_op, T, T, A, B, C>;
};

/// The parts that the children of `E` are.
template <class E, class Indices, class... Parts>
struct children_parts;

template <class E, std::size_t... Index, class... Parts>
struct children_parts<E, std::index_sequence<Index...>, Parts...> {
  using inputs = decltype((type_list<>{} + ... + typename Parts::inputs{}));

  template <class Op, class Types>
  using applied_form =
      applied<Op, typename Types::result_type, typename Types::operand_type,
              read_as<typename Types::template type_at<Index>, typename Parts::form>...>;

  template <class Visitor>
  static void visit(const E& parent, Visitor& visitor) {
    (Parts::visit(boost::hana::at_c<Index>(parent.children()), visitor), ...);
    if constexpr (state_inputs<typename E::op_type> > 0) visitor.state(parent);
  }
};

template <class E, class... Parts>
using parts_of = children_parts<E, std::index_sequence_for<Parts...>, Parts...>;

template <class Op, class... Children, bool InBody>
  requires is_elementwise_op<Op>
struct region<node<Op, Children...>, InBody>
    : parts_of<node<Op, Children...>, part<Children, node<Op, Children...>, InBody>...> {
  using form = typename contracted<
      typename region::template applied_form<Op, promotion<Op::rule, Children...>>>::type;
};

template <class T, class Child, bool InBody>
  requires is_elementwise_op<cast_op<T>>
struct region<node<cast_op<T>, Child>, InBody>
    : parts_of<node<cast_op<T>, Child>, part<Child, node<cast_op<T>, Child>, InBody>> {
  using form = converted<T, typename part<Child, node<cast_op<T>, Child>, InBody>::form>;
};

template <class... Names, class Body, class... Arguments, bool InBody>
  requires is_elementwise_op<call_op<Names...>>
struct region<node<call_op<Names...>, Body, Arguments...>, InBody>
    : parts_of<node<call_op<Names...>, Body, Arguments...>, part<Body, Body, true>,
               part<Arguments, node<call_op<Names...>, Body, Arguments...>, InBody>...> {
  using self = node<call_op<Names...>, Body, Arguments...>;
  using form = bound<scope<Names...>, typename part<Body, Body, true>::form,
                     typename part<Arguments, self, InBody>::form...>;
};

template <class Op, class... Children, bool InBody>
  requires(!is_elementwise_op<Op>)
struct region<node<Op, Children...>, InBody> {
  using expanded = region<expansion_t<node<Op, Children...>>, InBody>;
  using form = typename expanded::form;
  using inputs = typename expanded::inputs;

  template <class Visitor>
  static void visit(const node<Op, Children...>& composite, Visitor& visitor) {
    expanded::visit(visitor.expansion(composite), visitor);
  }
};

}  // namespace detail
}  // namespace weft
