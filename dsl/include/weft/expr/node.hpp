// The one template for every inner node of a tree, and the kinds of op that it can hold.
//
// An op is a small struct with a `name`, its settings in a member called `parameters`, and
//  - `elementwise_op` as its base: it joins the loop of its neighbours; or
//  - `infer(children...)`, which checks shapes and gives the result's `layout`, with either
//    - `expand(children...)`, which spells it in other ops, or
//    - `lower(context, operands...)`, which adds stages to a graph or, for a view, remaps indices.
// Its `vjp` gives its gradients; a composite without one has those of its expansion.
// With static extents these run while the file compiles, so those of the built-in ops are
// constexpr.
#pragma once

#include <weft/expr/box.hpp>
#include <weft/expr/known.hpp>
#include <weft/expr/variable.hpp>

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
constexpr auto broadcast_layout(std::string_view who, const Children&... children) {
  layout<T, std::max({Children::rank...})> result{};
  result.shape.fill(1);
  broadcast_shapes(who, {children.shape()...}, result.shape);
  return result;
}

template <class Op, class... Children>
constexpr auto infer(const Op& op, const Children&... children) {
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
constexpr auto checked_shape(const Op& op, const Children&... children) {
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

/// The built-in composites promise that an expansion depends only on their parameters and children,
/// and makes no number from an extent.
template <class Op>
concept is_pure_op = Op::is_pure;

/// Whether an op's result has the shape to which its operands broadcast, whatever its members hold.
template <class Op>
concept broadcasts = is_elementwise_op<Op> || std::same_as<Op, label_op>;

/// Whether a node's type can tell anything of its extents.
template <class Op, class... Children>
concept passes_extents = is_known_op<Op> || (broadcasts<Op> && (knows_extents<Children> || ...));

template <class Op, class... Children>
constexpr auto infer_extents() {
  if constexpr (broadcasts<Op>) {
    return broadcast_layout<float>(Op::name, stand_in_for<Children>{{}, static_shape<Children>}...)
        .shape;
  } else {
    return Op{}.infer(stand_in_for<Children>{{}, static_shape<Children>}...).shape;
  }
}

template <class Op, class... Children>
concept misfits = passes_extents<Op, Children...> && !is_constant<infer_extents<Op, Children...>>;

template <class Op, class... Children>
constexpr sentence describe_misfit() {
  constexpr std::size_t count = sizeof...(Children);
  sentence words = sentence{} + "weft::" + Op::name + (count > 1 ? ": shapes " : ": shape ");
  std::size_t told = 0;
  ((words = words.with_shape(static_shape<Children>) + (++told == count     ? ""
                                                        : told + 1 == count ? " and "
                                                                            : ", ")),
   ...);
  words = words + (count > 1 ? " do not fit" : " does not fit");
  if constexpr (requires { Op{}.parameters.shape; })
    words = (words + " ").with_shape(Op{}.parameters.shape, "-1");
  if constexpr (requires { Op::needs; }) return words + "; " + Op::needs + ".";
  if (broadcasts<Op>) return words + "; they must broadcast.";
  const bool is_built_in = is_view_op<Op> || is_pure_op<Op>;
  return words + " these parameters" + (is_built_in ? "." : ", or its infer is not constexpr.");
}

/// The base of every node: what its type knows of its extents.
template <class Op, class... Children>
struct node_base : expression_base {
  static constexpr bool is_checked = false;
};

template <class Op, class... Children>
  requires passes_extents<Op, Children...>
struct node_base<Op, Children...> : expression_base {
  static constexpr auto extents = infer_extents<Op, Children...>();

  /// Whether the compiler has checked all that there is to check.
  static constexpr bool is_checked = ((volume(static_shape<Children>) != dynamic) && ...);
};

/// How many leaves, and ops with members, a tree has, or 0 if its type does not say all that a
/// routine needs: the parameters of every op, and every extent but a leaf's first.
template <class E>
inline constexpr int fixed_size = 0;
template <expression E>
  requires(!requires { typename E::op_type; })
inline constexpr int fixed_size<E> = [] {
  if constexpr (knows_extents<E> && E::rank > 0) {
    return volume(shape_span(E::extents).subspan(1)) != dynamic ? 1 : 0;
  } else {
    return E::rank == 0 && !stands_in<E> ? 1 : 0;
  }
}();

// A tree of known extents has no shared nodes, so each reuse of a part copies it. This bounds that.
inline constexpr int most_fixed_size = 256;

template <class Op, class... Children>
inline constexpr int fixed_node_size = [] {
  constexpr int size =
      (int{is_elementwise_op<Op> && !std::is_empty_v<Op>} + ... + fixed_size<Children>);
  constexpr bool is_told =
      (is_known_op<Op> || broadcasts<Op>) && ((fixed_size<Children> > 0) && ...);
  return is_told && size <= most_fixed_size ? size : 0;
}();

// Up to this size, cheap nodes hold their children inline, so building them allocates nothing.
inline constexpr std::size_t most_inline_bytes = 1024;

}  // namespace detail

/// An op applied to its children: an immutable value that computes nothing until it is evaluated.
template <class Op, class... Children>
class node : public detail::node_base<Op, Children...> {
  using result =
      decltype(detail::infer(std::declval<const Op&>(), std::declval<const Children&>()...));
  static constexpr bool is_fixed =
      detail::passes_extents<Op, Children...> && detail::fixed_node_size<Op, Children...> > 0;

 public:
  using op_type = typename detail::plain_op<Op>::type;
  using value_type = typename result::value_type;
  static constexpr std::size_t rank = result::rank;
  static constexpr bool stands_in = (detail::stands_in<Op> || ... || detail::stands_in<Children>);

  /// Throws if the shapes or parameters are wrong.
  WEFT_PER_BUILD constexpr node(Op op, Children... children)
    requires(!node::is_checked)
      : body_(make_body(detail::checked_shape(op, children...), op, children...)) {}

  WEFT_PER_BUILD [[gnu::always_inline, gnu::flatten]] node(Op op, Children... children)
    requires(node::is_checked)
      : body_(make_body(node::extents, op, children...)) {}

  // Counting references inline, at every copy, would lengthen a compile by a tenth.
  WEFT_PER_BUILD [[gnu::noinline]] node(const node&)
    requires(!is_fixed)
  = default;
  WEFT_PER_BUILD [[gnu::noinline]] node(node&&)
    requires(!is_fixed)
  = default;

  // Fully inlined, copies of a fixed tree come to nothing.
  WEFT_PER_BUILD [[gnu::always_inline, gnu::flatten]] node(const node& other)
    requires(is_fixed)
      : body_(other.body_) {}
  WEFT_PER_BUILD
  [[gnu::always_inline,
    gnu::flatten]] node(node&& other) noexcept(std::is_nothrow_move_constructible_v<Op>)
    requires(is_fixed)
      : body_(std::move(other.body_)) {}

  WEFT_PER_BUILD [[gnu::noinline]] ~node() = default;

  /// Assigning rebinds a named expression.
  node& operator=(const node&) & = default;
  node& operator=(node&&) & = default;

  /// Assigning to a temporary view, as in `slice(x, 0, 0, 1) = y`, writes its elements.
  template <class Source, class Build = detail::build_tag>
    requires expression<Source> || number<Source>
  void operator=(const Source& source) && {
    detail::assignment<Build>::write(*this, source);
  }

  template <expression Source>
    requires(!std::derived_from<Source, node>)
  void operator=(const Source&) & {
    constexpr bool ok = std::same_as<Source, detail::invalid>;
    static_assert(
        ok,
        "weft::operator=: each expression has its own type, so an auto variable cannot take "
        "another; use a new name, declare a tensor, or write to it with into.");
  }

  /// Evaluates a `bool` of rank 0, as in `if (all_finite(x))`.
  template <class Build = detail::build_tag>
  explicit operator bool() const {
    constexpr bool is_condition = rank == 0 && std::same_as<value_type, bool>;
    static_assert(
        is_condition || std::is_void_v<Build>,
        "weft::node: a condition must be a bool of rank 0; compare, and reduce with any or all.");
    if constexpr (is_condition) return detail::assignment<Build>::truth_of(*this);
    return false;
  }

  constexpr const Op& op() const {
    if constexpr (detail::is_known_op<Op>) {
      return known_value<>;
    } else {
      return contents().op;
    }
  }

  constexpr const shape_t<rank>& shape() const {
    if constexpr (node::is_checked) {
      return node::extents;
    } else {
      return contents().shape;
    }
  }

  constexpr const auto& parameters() const { return op().parameters; }
  constexpr const boost::hana::tuple<Children...>& children() const { return contents().children; }
  constexpr index_t size() const { return detail::volume(shape()); }

  /// The memory that packed weights own.
  index_t bytes() const
    requires requires(const Op& own) { own.bytes(); }
  {
    return op().bytes();
  }

  template <std::size_t Index>
  constexpr const auto& child() const {
    return boost::hana::at_c<Index>(children());
  }

  /// Equal for a node and its copies, and owns it. Null for small elementwise nodes and views, and
  /// for small trees of known extents.
  std::shared_ptr<const void> identity() const {
    if constexpr (is_shared) return body_.owner();
    return nullptr;
  }

  /// The same without a copy, or null.
  friend constexpr const std::shared_ptr<const void>* identity_of(
      [[maybe_unused]] const node& tree) {
    if constexpr (is_shared) return &tree.body_.owner();
    return nullptr;
  }

 private:
  struct WEFT_PER_BUILD body {
    [[no_unique_address]] detail::stored_if<!node::is_checked, shape_t<rank>, 3> shape;
    [[no_unique_address]] detail::stored_if<!detail::is_known_op<Op>, Op, 4> op;
    boost::hana::tuple<Children...> children;
  };

  template <class Known = Op>
  static constexpr Known known_value{};

  // Copies of a costly node share one body. That is how it is computed once, and why a tree does
  // not double in size with each residual block.
  static constexpr bool is_cheap = is_view_op<Op> || (is_elementwise_op<Op> && std::is_empty_v<Op>);
  static constexpr bool is_shared =
      !is_fixed && !stands_in && (!is_cheap || sizeof(body) > detail::most_inline_bytes);

  WEFT_PER_BUILD [[gnu::always_inline]] static constexpr auto make_body(const shape_t<rank>& shape,
                                                                        Op& op,
                                                                        Children&... children) {
    using tuple = boost::hana::tuple<Children...>;
    if constexpr (is_shared) {
      return detail::box(new body{shape, std::move(op), tuple(std::move(children)...)});
    } else {
      return body{shape, std::move(op), tuple(std::move(children)...)};
    }
  }

  constexpr const body& contents() const {
    if constexpr (is_shared) {
      return *static_cast<const body*>(body_.get());
    } else {
      return body_;
    }
  }

  std::conditional_t<is_shared, detail::box, body> body_;
};

namespace detail {

template <class E>
inline constexpr bool is_node = false;
template <class Op, class... Children>
inline constexpr bool is_node<node<Op, Children...>> = true;

template <class Op, class... Children>
inline constexpr int fixed_size<node<Op, Children...>> = fixed_node_size<Op, Children...>;

template <is_elementwise_op Op, class... Children>
  requires(!requires(const Op& op, const Children&... children) { op.infer(children...); })
inline constexpr bool is_weak<node<Op, Children...>> =
    std::floating_point<element_of<node<Op, Children...>>> &&
    ((std::same_as<element_of<Children>, bool> || is_scalar<Children> || is_weak<Children>) && ...);

inline namespace WEFT_BUILD {

template <class Op, class... Children>
WEFT_BUILDS auto node_from([[maybe_unused]] Op op, [[maybe_unused]] Children... children) {
  if constexpr (misfits<Op, Children...>) {
    misfit<describe_misfit<Op, Children...>()>{};
    return invalid{};
  } else {
    return node<Op, Children...>(std::move(op), std::move(children)...);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Applies an op, built-in or not, to tensors and expressions. As `known<op>` it keeps static
/// extents; its `infer` and `expand` must then be constexpr.
template <class Op, class... Operands>
  requires((expression<Operands> || detail::is_list<std::remove_cvref_t<Operands>>) && ...)
WEFT_BUILDS auto make_node(Op op, Operands&&... operands) {
  if constexpr (detail::is_known<Op>) {
    return make_node(detail::known_op<typename Op::value_type, Op::value>{},
                     std::forward<Operands>(operands)...);
  } else if constexpr (detail::is_known_op<Op> && !(detail::knows_extents<Operands> || ...)) {
    return make_node(typename Op::plain(op), std::forward<Operands>(operands)...);
  } else if constexpr (is_view_op<Op>) {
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
constexpr auto expand(const E& composite) {
  return boost::hana::unpack(composite.children(), [&](const auto&... children) {
    return composite.op().expand(children...);
  });
}

}  // namespace WEFT_BUILD
}  // namespace weft
