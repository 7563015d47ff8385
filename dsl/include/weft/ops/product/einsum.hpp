// NumPy's `einsum`, spelled in views, `gemm2` and sums.
#pragma once

#include <weft/ops/product/gemm2.hpp>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/product/subscripts.hpp>
#include <weft/ops/statistics/reductions.hpp>
#include <weft/ops/views/arrange.hpp>

namespace weft {
namespace detail {

/// The extent that each letter stands for.
class letter_extents {
 public:
  constexpr letter_extents() { extents_.fill(1); }

  /// Throws unless equal letters have equal extents. Between operands, 1 broadcasts.
  constexpr void take(const letters& names, shape_span shape) {
    for (std::size_t axis = 0; axis < names.size; ++axis) {
      const char letter = names.items[axis];
      const index_t first = shape.begin()[std::ranges::find(names, letter) - names.begin()];
      index_t& known = extents_[static_cast<std::size_t>(letter)];
      if (may_equal(first, shape[axis]) && widen(known, shape[axis])) continue;
      fail("einsum", "subscript ", is_letter(letter) ? std::string_view(&letter, 1) : "...", " is ",
           shape[axis], " on axis ", axis, " of shape ", shape, ", but ", known, " elsewhere");
    }
  }

  constexpr dims operator[](const letters& names) const {
    dims shape;
    for (const char letter : names) shape.push_back(extents_[static_cast<std::size_t>(letter)]);
    return shape;
  }

 private:
  std::array<index_t, 'z' + 1> extents_{};
};

inline namespace WEFT_BUILD {

/// `x`, whose axes are `From`, with the axes `To`. Those that it lacks have an extent of 1.
template <letters From, letters To, class X>
constexpr auto arranged(const X& x) {
  if constexpr (std::ranges::equal(From, To)) {
    return x;
  } else {
    shape_t<To.size> sources{};
    for (std::size_t from = 0; from < From.size; ++from)
      sources.begin()[std::ranges::find(To, From.items[from]) - To.begin()] |= index_t{1} << from;
    return make_node(arrange_op<To.size>{{}, {sources}}, x);
  }
}

/// The same, summed over the letters that `To` lacks.
template <letters From, letters To, class X>
constexpr auto summed_to(const X& x) {
  constexpr letters all = From.among(From), summed = From.except(To);
  if constexpr (summed.size == 0) {
    return arranged<From, To>(x);
  } else {
    axis_list<summed.size> over{};
    for (std::size_t k = 0; k < summed.size; ++k)
      over.values[k] = std::ranges::find(all, summed.items[k]) - all.begin();
    return arranged<From.among(To), To>(weft::sum(arranged<From, all>(x), over));
  }
}

/// `x` as [batch..., rows, columns], each of the last two being a run of letters.
template <letters From, letters Batch, letters Rows, letters Columns, class X>
constexpr auto as_matrix_batch(const X& x, const letter_extents& extents) {
  constexpr letters all = Batch + Rows + Columns;
  const auto ordered = summed_to<From, all>(x);
  dims shape(shape_span(ordered.shape()).first(Batch.size)), stretched_shape = shape;
  for (const index_t extent : extents[Rows + Columns]) stretched_shape.push_back(extent);
  shape.push_back(volume(extents[Rows]));
  shape.push_back(volume(extents[Columns]));
  return weft::reshape(weft::broadcast_to(ordered, to_array<all.size>(stretched_shape)),
                       to_array<Batch.size + 2>(shape));
}

/// The product of two operands, summed over the letters that `To` lacks.
template <letters Left, letters Right, letters To, class A, class B>
constexpr auto contraction(const A& a, const B& b, const letter_extents& extents) {
  constexpr letters batch = To.among(Left).among(Right), inner = Left.among(Right).except(To);
  constexpr letters rows = Left.among(To).except(Right), columns = Right.among(To).except(Left);
  if constexpr (rows.size + columns.size > 0 && inner.size > 0 && real_element<element_of<A>>) {
    const auto product = weft::gemm2(as_matrix_batch<Left, batch, rows, inner>(a, extents),
                                     as_matrix_batch<Right, batch, inner, columns>(b, extents));
    dims shape(shape_span(product.shape()).first(batch.size));
    for (const index_t extent : extents[rows + columns]) shape.push_back(extent);
    return arranged<batch + rows + columns, To>(weft::reshape(product, to_array<To.size>(shape)));
  } else {
    return summed_to<To + inner, To>(summed_to<Left, To + inner>(a) *
                                     summed_to<Right, To + inner>(b));
  }
}

/// Of three operands, the two that leave the fewest axes go first.
template <letters First, letters Second, letters Third, letters To, class A, class B, class C>
constexpr auto contraction(const A& a, const B& b, const C& c, const letter_extents& extents) {
  constexpr letters between = (First + Second).among(Third + To);
  if constexpr (between.size > std::min((Second + Third).among(First + To).size,
                                        (Third + First).among(Second + To).size)) {
    return contraction<Second, Third, First, To>(b, c, a, extents);
  } else {
    return contraction<between, Third, To>(contraction<First, Second, between>(a, b, extents), c,
                                           extents);
  }
}

/// `x`, converted unless it is read as `T` anyway.
template <class T, class X>
constexpr auto readable_as(const X& x) {
  if constexpr (std::same_as<compute_t<element_of<X>>, T>) {
    return x;
  } else {
    return weft::cast<T>(x);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

template <detail::literal Text>
struct einsum_op {
  static constexpr std::string_view name = "einsum";
  static constexpr std::string_view needs = "equal subscripts must have equal extents";
  static constexpr bool is_pure = true;

  template <class... Xs>
  static constexpr detail::subscripts parsed = detail::parse_subscripts(Text, {rank_of<Xs>...});

  template <class... Xs>
  static constexpr detail::letter_extents extents_of(const Xs&... xs) {
    detail::letter_extents extents;
    const detail::letters* names = parsed<Xs...>.operands;
    (extents.take(*names++, xs.shape()), ...);
    return extents;
  }

  template <class... Xs>
  static constexpr auto infer(const Xs&... xs) {
    using namespace detail;
    using T = typename promotion<typing::arithmetic, Xs...>::operand_type;
    constexpr letters result = parsed<Xs...>.result;
    const dims shape = extents_of(xs...)[result];
    checked_volume(name, shape);
    return layout<std::conditional_t<real_element<T>, T, total_t<T>>, result.size>{
        to_array<result.size>(shape)};
  }

  template <class... Xs>
  WEFT_PER_BUILD static constexpr auto expand(const Xs&... xs) {
    using namespace detail;
    using T = typename decltype(infer(xs...))::value_type;
    constexpr subscripts all = parsed<Xs...>;
    if constexpr (sizeof...(Xs) == 3) {
      return contraction<all.operands[0], all.operands[1], all.operands[2], all.result>(
          readable_as<T>(xs)..., extents_of(xs...));
    } else if constexpr (sizeof...(Xs) == 2) {
      return contraction<all.operands[0], all.operands[1], all.result>(readable_as<T>(xs)...,
                                                                       extents_of(xs...));
    } else if constexpr ((std::same_as<element_of<Xs>, T> && ...)) {
      return summed_to<all.operands[0], all.result>(xs...);
    } else {
      return summed_to<all.operands[0], all.result>(weft::cast<T>(xs)...);
    }
  }
};

inline namespace WEFT_BUILD {

/// NumPy's, for one to three operands with at most eight different axes between them, as in
/// `einsum<"bhqd,bhkd->bhqk">(q, k)`. Integers are summed in 64 bits.
template <detail::literal Text, detail::subject... Xs>
  requires(std::cmp_not_equal(sizeof...(Xs), std::ranges::count(Text.text, ',')))
WEFT_BUILDS auto einsum(const Xs&... xs) {
  using enum detail::subscripts::fault;
  constexpr auto mistake = detail::parse_subscripts(Text, {rank_of<Xs>...}).mistake;
  WEFT_REQUIRE_TYPES("einsum", typing::arithmetic, Xs...)
  WEFT_REQUIRE(mistake != character,
               "einsum: a subscript must be a letter, or one ... in each term.")
  WEFT_REQUIRE(mistake != operand_count,
               "einsum: give one to three operands, and one term for each.")
  WEFT_REQUIRE(mistake != rank,
               "einsum: a term does not match its operand's rank; give each axis one letter.")
  WEFT_REQUIRE(mistake != result,
               "einsum: the result must name axes of the operands, once each, and keep any ... "
               "that they have.")
  WEFT_REQUIRE(mistake != too_many_axes,
               "einsum: there can be at most 8 different axes; merge some.")
  return make_node(detail::known_op<einsum_op<Text>>{}, xs...);
}

template <detail::literal Text, detail::subject... Xs>
  requires(std::cmp_equal(sizeof...(Xs), std::ranges::count(Text.text, ',')))
WEFT_BUILDS auto einsum(const Xs&... xs) {
  return WEFT_ADAPT(einsum<Text>, xs...);
}

}  // namespace WEFT_BUILD
}  // namespace weft
