// `any_expression`: one type for every expression of an element type and a rank.
#pragma once

#include <weft/compile/record.hpp>

#include <weft/expr/outline.hpp>

namespace weft {

/// Holds an expression whose type it hides, so that a loop can build a model of any depth:
/// `x = layer(x)`. It is as lazy as what it holds, and shares a plan and its tiles with its
/// readers; only an elementwise loop ends at it. It has no gradient and no `reference`.
template <element T, std::size_t Rank>
class any_expression : public detail::expression_base {
 public:
  using value_type = T;
  static constexpr std::size_t rank = Rank;

  template <expression E>
    requires(std::same_as<element_of<E>, T> && rank_of<E> == Rank && !detail::ragged_operand<E> &&
             !std::same_as<E, any_expression>)
  WEFT_PER_BUILD any_expression(const E& tree)
      : shape_(tree.shape()), tree_(new auto(detail::hold(tree))) {
    using plain = decltype(detail::hold(tree));
    lower_ = [](detail::builder& into, const void* own) -> const detail::operand& {
      return detail::lower(into, *static_cast<const plain*>(own));
    };
    sketch_ = [](detail::outline& drawn, const void* own) {
      return detail::sketch(drawn, *static_cast<const plain*>(own), detail::no_note);
    };
  }

  const shape_t<Rank>& shape() const { return shape_; }

  const detail::operand& lower_hidden(detail::builder& into) const {
    if (const detail::operand* known = recall(into, tree_.get())) return *known;
    const detail::operand& result = lower_(into, tree_.get());
    remember(into, tree_.owner(), result);
    return result;
  }

  int sketch_hidden(detail::outline& drawn) const {
    if (const int known = drawn.find(tree_.get()); known >= 0) return known;
    return drawn.add_alias(sketch_(drawn, tree_.get()), tree_.get());
  }

 private:
  shape_t<Rank> shape_;
  detail::box tree_;
  const detail::operand& (*lower_)(detail::builder&, const void*);
  int (*sketch_)(detail::outline&, const void*);
};

template <expression E>
any_expression(const E&) -> any_expression<element_of<E>, rank_of<E>>;

namespace detail {

template <class T, std::size_t Rank>
inline constexpr int fixed_size<any_expression<T, Rank>> = 0;

// It may hide any tensor, so a gradient through it is an error rather than zero.
template <class T, std::size_t Rank>
inline constexpr bool is_active<any_expression<T, Rank>> = real_element<T>;
template <real_element T, std::size_t Rank>
struct lacking<any_expression<T, Rank>> : std::type_identity<any_expression<T, Rank>> {};
template <class T, std::size_t Rank>
inline constexpr sentence no_rule<any_expression<T, Rank>> =
    sentence{} +
    "weft::grad: any_expression has no gradient; keep the expression's own type, or wrap it in "
    "stop_gradient.";

}  // namespace detail
}  // namespace weft
