// Reductions that are spelled in others: `argmax`, `argmin` and `logsumexp`.
#pragma once

#include <weft/ops/statistics/reductions.hpp>

#include <weft/ops/elementwise/custom.hpp>
#include <weft/ops/norms/normalize.hpp>

namespace weft {

namespace detail {

/// The row-major position of an index in an array with these strides.
template <std::size_t Rank>
struct position_among {
  index_t operator()(auto... index) const {
    const index_t* stride = strides.data();
    index_t position = 0;
    ((position += index * *stride++), ...);
    return position;
  }

  shape_t<Rank> strides;
};

/// The position of the best element along one axis, which is kept.
struct best_position_op {
  static constexpr std::string_view name = "best position";
  int axis;
  bool largest;

  template <class X>
  layout<std::int64_t, X::rank> infer(const X& x) const {
    layout<std::int64_t, X::rank> result{x.shape()};
    result.shape.begin()[axis] = 1;
    return result;
  }

  WEFT_PER_BUILD operand lower(const lowering& context, const operand& x) const {
    return add_best_position(context.into, x, axis, largest);
  }
};

inline namespace WEFT_BUILD {

/// Each element's position in its group. It broadcasts to `shape`.
template <std::size_t Rank>
auto positions_in(shape_t<Rank> shape, [[maybe_unused]] const grouping& groups) {
  if constexpr (Rank == 0) {
    return scalar<index_t>(0);
  } else {
    for (int axis = 0; index_t & extent : shape) {
      if (groups.widths[axis++] != grouping::whole) extent = 1;
    }
    return weft::generate<index_t>(shape,
                                   position_among<Rank>{to_array<Rank>(dense_strides(shape))});
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// The position of the first largest element, or of the first smallest.
template <bool Largest>
struct extreme_position {
  static constexpr std::string_view name = Largest ? "argmax" : "argmin";
  static constexpr bool is_spelled = true;
  template <class>
  using result = std::int64_t;

  /// Along one axis with no padding, it is the search of `top_k`.
  template <class X>
    requires(!detail::ragged_operand<X>)
  WEFT_PER_BUILD static auto expand(const X& x, const detail::grouping&, const axis_list<1>& over) {
    return make_node(
        detail::best_position_op{detail::checked_axis(name, over.values[0], X::rank), Largest}, x);
  }

  template <class X, class Axes>
  WEFT_PER_BUILD static auto expand(const X& x, const detail::grouping& groups, const Axes& over) {
    constexpr index_t nowhere = std::numeric_limits<index_t>::max();
    constexpr builtin_statistic<Largest ? reduction::max : reduction::min> extreme;
    const auto& values = without_padding(x);
    const auto is_best =
        values == detail::reduce_node(extreme, x, over, keepdims) || weft::isnan(values);
    const auto candidates = weft::where(is_best, detail::positions_in(x.shape(), groups), nowhere);
    const auto first = weft::min(padded_like(candidates, x), over, keepdims);
    return weft::where(first == nowhere, -1, first);
  }
};

struct log_of_summed_powers {
  static constexpr std::string_view name = "logsumexp";
  static constexpr bool is_spelled = true;
  template <class T>
  using result = T;

  template <class X, class Axes>
  WEFT_PER_BUILD static constexpr auto expand(const X& x, const detail::grouping& groups,
                                              const Axes&) {
    using namespace detail;
    const auto largest = summarized<summary::max>(x, groups);
    const auto shift = weft::where(weft::isfinite(largest), largest, 0);
    const auto powers = weft::exp(without_padding(x) - shift);
    return summarized<summary::log_sum>(padded_like(powers, x), groups) + shift;
  }
};

inline namespace WEFT_BUILD {

/// The first of equals, and NaN before any number. Over several axes it is the row-major position
/// among them. An empty group gives -1.
WEFT_REDUCTION(argmax, arithmetic, extreme_position<true>)
WEFT_REDUCTION(argmin, arithmetic, extreme_position<false>)

/// `log(sum(exp(x)))`, without overflow. An empty group gives -infinity.
WEFT_REDUCTION(logsumexp, real, log_of_summed_powers)

}  // namespace WEFT_BUILD
}  // namespace weft
