// The one template for every inner node of a tree, and the kinds of op that it can hold.
//
// An op is a small struct with a `name`, its settings in a member called `parameters`, and
//  - `elementwise_op` as its base: it joins the loop of its neighbours; or
//  - `infer(children...)`, which checks shapes and gives the result's `layout`, with either
//    - `expand(children...)`, which spells it in other ops, or
//    - `lower(context, operands...)`, which adds stages to a graph or, for a view, remaps indices.
#pragma once

#include <weft/expr/leaves.hpp>
#include <weft/expr/typing.hpp>

#include <boost/hana/at.hpp>
#include <boost/hana/tuple.hpp>
#include <boost/hana/unpack.hpp>

#include <memory>

namespace weft {

/// The element type, rank and extents of an op's result.
template <class T, std::size_t Rank>
struct layout {
  using value_type = T;
  static constexpr std::size_t rank = Rank;
  shape_t<Rank> shape;
};

/// The base of ops that only remap indices. With `Writable`, such a view can be a destination.
template <bool Writable = true>
struct view_op {
  static constexpr bool writable = Writable;
};

struct label_op;

template <class Op>
concept is_elementwise_op = requires { typing{Op::rule}; };

template <class Op>
concept is_view_op = requires { bool{Op::writable}; };

namespace detail {

inline namespace WEFT_BUILD {

template <class T, class... Children>
auto broadcast_layout(std::string_view who, const Children&... children) {
  layout<T, std::max({Children::rank...})> result{};
  result.shape.fill(1);
  broadcast_shapes(who, {children.shape()...}, result.shape);
  return result;
}

template <class Op, class... Children>
auto infer(const Op& op, const Children&... children) {
  if constexpr (requires { op.infer(children...); }) {
    return op.infer(children...);
  } else {
    using result = typename promotion<Op::rule, Children...>::result_type;
    return broadcast_layout<result>(Op::name, children...);
  }
}

template <class E>
concept labelled = std::same_as<typename E::op_type, label_op>;

/// The shape of a new node. An error names the operands that have labels.
template <class Op, class... Children>
auto checked_shape(const Op& op, const Children&... children) {
  if constexpr ((labelled<Children> || ...)) {
    try {
      return detail::infer(op, children...).shape;
    } catch (const error& cause) {
      const auto mention = []<class Child>([[maybe_unused]] const Child& child) {
        if constexpr (labelled<Child>)
          return text("; an operand is \"", child.parameters().name, "\"");
        return std::string();
      };
      throw error(text(cause.what(), mention(children)...));
    }
  } else {
    return detail::infer(op, children...).shape;
  }
}

}  // namespace WEFT_BUILD

// Up to this size, cheap nodes hold their children inline, so building them allocates nothing.
inline constexpr std::size_t most_inline_bytes = 1024;

}  // namespace detail

/// An op applied to its children: an immutable value that computes nothing until it is evaluated.
template <class Op, class... Children>
class node : public detail::expression_base {
  using result =
      decltype(detail::infer(std::declval<const Op&>(), std::declval<const Children&>()...));

 public:
  using op_type = Op;
  using value_type = typename result::value_type;
  static constexpr std::size_t rank = result::rank;

  /// Throws if the shapes or parameters are wrong.
  WEFT_PER_BUILD node(Op op, Children... children)
      : body_(make_body(detail::checked_shape(op, children...), op, children...)) {}

  WEFT_PER_BUILD node(const node&) = default;
  WEFT_PER_BUILD node(node&&) = default;
  WEFT_PER_BUILD ~node() = default;

  /// Assigning rebinds a named expression.
  node& operator=(const node&) & = default;
  node& operator=(node&&) & = default;

  /// Assigning to a temporary view, as in `slice(x, 0, 0, 1) = y`, writes its elements.
  template <class Source, class Build = detail::build_tag>
    requires expression<Source> || number<Source>
  void operator=(const Source& source) && {
    detail::assignment<Build>::write(*this, source);
  }

  const Op& op() const { return contents().op; }
  const auto& parameters() const { return op().parameters; }
  const boost::hana::tuple<Children...>& children() const { return contents().children; }
  const shape_t<rank>& shape() const { return contents().shape; }
  index_t size() const { return detail::volume(shape()); }

  template <std::size_t Index>
  const auto& child() const {
    return boost::hana::at_c<Index>(children());
  }

  /// Equal for a node and its copies, and owns it. Null for small elementwise nodes and views.
  std::shared_ptr<const void> identity() const {
    if constexpr (is_shared) return body_;
    return nullptr;
  }

 private:
  struct WEFT_PER_BUILD body {
    shape_t<rank> shape;
    [[no_unique_address]] Op op;
    boost::hana::tuple<Children...> children;
  };

  // Copies of a costly node share one body. That is how it is computed once, and why a tree does
  // not double in size with each residual block.
  static constexpr bool is_cheap = is_view_op<Op> || (is_elementwise_op<Op> && std::is_empty_v<Op>);
  static constexpr bool is_shared = !is_cheap || sizeof(body) > detail::most_inline_bytes;

  WEFT_PER_BUILD static auto make_body(const shape_t<rank>& shape, Op& op, Children&... children) {
    using tuple = boost::hana::tuple<Children...>;
    if constexpr (is_shared) {
      return std::make_shared<const body>(
          body{shape, std::move(op), tuple(std::move(children)...)});
    } else {
      return body{shape, std::move(op), tuple(std::move(children)...)};
    }
  }

  const body& contents() const {
    if constexpr (is_shared) {
      return *body_;
    } else {
      return body_;
    }
  }

  std::conditional_t<is_shared, std::shared_ptr<const body>, body> body_;
};

namespace detail {

template <class E>
inline constexpr bool is_node = false;
template <class Op, class... Children>
inline constexpr bool is_node<node<Op, Children...>> = true;

template <is_elementwise_op Op, class... Children>
  requires(!requires(const Op& op, const Children&... children) { op.infer(children...); })
inline constexpr bool is_weak<node<Op, Children...>> =
    std::floating_point<element_of<node<Op, Children...>>> &&
    ((std::same_as<element_of<Children>, bool> || is_scalar<Children> || is_weak<Children>) && ...);

inline namespace WEFT_BUILD {

template <class Op, class... Children>
node<Op, Children...> node_from(Op op, Children... children) {
  return {std::move(op), std::move(children)...};
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Applies an op, built-in or not, to tensors and expressions.
template <class Op, class... Operands>
  requires((expression<Operands> || detail::is_list<std::remove_cvref_t<Operands>>) && ...)
auto make_node(Op op, Operands&&... operands) {
  if constexpr (is_view_op<Op>) {
    return detail::node_from(std::move(op),
                             detail::hold_writable(std::forward<Operands>(operands))...);
  } else {
    return detail::node_from(std::move(op), detail::hold(std::forward<Operands>(operands))...);
  }
}

}  // namespace WEFT_BUILD

template <class E>
concept any_node = detail::is_node<std::remove_cvref_t<E>>;

/// A node whose op is one of `Ops`.
template <class E, class... Ops>
concept node_of =
    any_node<E> && (std::same_as<typename std::remove_cvref_t<E>::op_type, Ops> || ...);

template <class E>
concept elementwise_node =
    any_node<E> && is_elementwise_op<typename std::remove_cvref_t<E>::op_type>;

template <class E>
concept view_node = any_node<E> && is_view_op<typename std::remove_cvref_t<E>::op_type>;

namespace detail {

template <class E>
inline constexpr bool is_composite = false;
template <class Op, class... Children>
inline constexpr bool is_composite<node<Op, Children...>> =
    requires(const Op& op, const Children&... children) { op.expand(children...); };

}  // namespace detail

/// A node whose op is spelled in other ops.
template <class E>
concept composite_node = detail::is_composite<std::remove_cvref_t<E>>;

inline namespace WEFT_BUILD {

/// The tree that a composite node stands for.
template <composite_node E>
auto expand(const E& composite) {
  return boost::hana::unpack(composite.children(), [&](const auto&... children) {
    return composite.op().expand(children...);
  });
}

}  // namespace WEFT_BUILD
}  // namespace weft
