// Reductions over any axes: the built-in ones, and `reduce` for a statistic of your own.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/ops/padding/padding.hpp>
#include <weft/ops/views/views.hpp>

namespace weft {

template <std::size_t Count>
struct axis_list {
  shape_t<Count> values;
};

/// The axes to reduce. Negative ones count from the end.
template <std::integral... Integers>
constexpr axis_list<sizeof...(Integers)> axes(Integers... values) {
  return {{extent(values).value...}};
}

/// Keeps the reduced axes, with an extent of 1.
inline constexpr struct keepdims_t {
} keepdims;

/// A reduction of elements of type `T`. `start()` gives a trivially copyable state, `accumulate`
/// adds an element to one, `merge` adds a later state, and `finish` gives the result.
template <class S, class T>
concept statistic_of = requires(const S& rules, decltype(rules.start()) state, T x) {
  requires std::is_trivially_copyable_v<decltype(state)> && alignof(decltype(state)) <= 64;
  rules.accumulate(state, x);
  rules.merge(state, std::as_const(state));
  requires element<decltype(rules.finish(std::as_const(state)))>;
};

namespace detail {
inline namespace WEFT_BUILD {

/// Throws if an axis is out of range or repeated.
constexpr grouping pooling(std::string_view who, shape_span axes, std::size_t rank) {
  grouping groups{dims(static_cast<int>(rank), 1)};
  for (const index_t axis : axes) {
    index_t& width = groups.widths[checked_axis(who, axis, rank)];
    if (width == grouping::whole) fail(who, "axes ", axes, " name one axis twice");
    width = grouping::whole;
  }
  return groups;
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// Stands for a built-in statistic in `reduce_op`.
template <reduction Kind>
struct builtin_statistic {
#define WEFT_NAME(name, rule) #name,
  static constexpr reduction kind = Kind;
  static constexpr std::string_view name =
      std::array{WEFT_REDUCTIONS(WEFT_NAME)}[static_cast<std::size_t>(Kind)];
#undef WEFT_NAME

  template <class G, class X, std::size_t Count>
  WEFT_PER_BUILD static auto vjp(const G& g, [[maybe_unused]] const auto& y,
                                 [[maybe_unused]] const X& x,
                                 [[maybe_unused]] axis_list<Count> over) {
    using enum reduction;
    [[maybe_unused]] const auto count = [&](const auto& terms) {
      return divisors_of(terms, detail::pooling(name, over.values, X::rank));
    };
    [[maybe_unused]] const auto of_live = [&](auto statistic, const auto& terms) {
      return reduce_node(statistic, live_like(terms, x), over, keepdims);
    };
    if constexpr (Kind == sum) {
      return g;
    } else if constexpr (Kind == mean) {
      return g / count(x);
    } else if constexpr (Kind == variance) {
      return times(2 * g / count(x), x - of_live(builtin_statistic<mean>{}, x));
    } else if constexpr (Kind == prod) {
      // With one zero in a group, only that element has a gradient: the product of the others.
      const auto zeros = of_live(builtin_statistic<sum>{}, where(x == 0, element_of<G>{1}, 0));
      const auto others = of_live(builtin_statistic<prod>{}, where(x == 0, 1, x));
      return times(g, where(x == 0, where(zeros == 1, others, 0), y / where(x == 0, 1, x)));
    } else {
      const auto wins = x == y || isnan(x);
      return where(wins, g / of_live(builtin_statistic<sum>{}, where(wins, element_of<G>{1}, 0)),
                   0);
    }
  }
};

namespace detail {

template <class Statistic, class T>
struct statistic_traits {
  using result =
      decltype(std::declval<const Statistic&>().finish(std::declval<const Statistic&>().start()));
};

/// `pools` tells that a generated loop may take the statistic itself.
template <reduction Kind, class T>
struct statistic_traits<builtin_statistic<Kind>, T> {
  using pools = std::integral_constant<summary, static_cast<summary>(Kind)>;
  using result = typename HWY_NAMESPACE::statistic_rule<pools::value, T>::result;
};

/// A reduction whose `expand` spells it in others.
template <class Statistic>
concept spelled_statistic = Statistic::is_spelled;

template <spelled_statistic Statistic, class T>
struct statistic_traits<Statistic, T> {
  using result = typename Statistic::template result<T>;
};

/// A user's statistic, with the type of the elements that it reads.
template <class Statistic, class T>
struct statistic_types {
  using rules = Statistic;
  using element = T;
};

inline namespace WEFT_BUILD {

template <class Types>
const accumulator* accumulator_for(builder& into, const typename Types::rules& rules) {
  const auto made = WEFT_DISPATCH(target_of(into), make_accumulator<Types>)(rules);
  keep_alive(into, made);
  return made.get();
}

constexpr dims reduced_shape(shape_span shape, const grouping& groups, bool keep) {
  dims result(shape);
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    if (groups.widths[axis] != grouping::whole) continue;
    result.erase(axis);
    if (keep) result.insert(axis, 1);
  }
  return result;
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// `Statistic` over `Count` axes of elements that are read as `T`.
template <class Statistic, class T, std::size_t Count, bool Keep>
struct reduce_op {
  static constexpr std::string_view name = [] {
    if constexpr (requires { Statistic::name; }) return std::string_view(Statistic::name);
    return std::string_view("reduce");
  }();
  static constexpr std::string_view needs = "each axis must exist and be named once";
  static constexpr bool is_pure = detail::spelled_statistic<Statistic>;
  using traits = detail::statistic_traits<Statistic, T>;
  using value_type = typename traits::result;

  struct {
    shape_t<Count> axes;
  } parameters;
  Statistic statistic;

  template <class X>
  constexpr auto infer(const X& x) const {
    constexpr std::size_t rank = Keep ? X::rank : X::rank - Count;
    return layout<value_type, rank>{
        detail::to_array<rank>(reduced_shape(x.shape(), groups(X::rank), Keep))};
  }

  constexpr detail::grouping groups(std::size_t rank) const {
    return detail::pooling(name, parameters.axes, rank);
  }

  template <class X>
    requires is_pure
  WEFT_PER_BUILD constexpr auto expand(const X& x) const {
    return weft::reshape(Statistic::expand(x, groups(X::rank), axis_list<Count>{parameters.axes}),
                         infer(x).shape);
  }

  /// A routine takes only the built-in statistics.
  template <class Context>
    requires(!is_pure && (std::same_as<Context, detail::lowering> || !statistic_of<Statistic, T>))
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context,
                                                 const detail::padded_operand& x) const {
    const detail::grouping pooled = groups(static_cast<std::size_t>(x.rank()));
    const auto what = statistic_for(context, x.type);
    constexpr bool is_sum = std::same_as<Statistic, builtin_statistic<reduction::sum>>;
    return add_reshape(context.into,
                       is_sum ? add_sum(context.into, x, pooled, what)
                              : add_statistic(context.into, x, pooled, what),
                       context.shape);
  }

  /// The statistic's own `vjp` gets `g` and `y` with the reduced axes kept, `x`, and those axes.
  template <class G, class Y, class X>
    requires requires(const Statistic& rules, const X& x, axis_list<Count> over) {
      rules.vjp(x, x, x, over);
    }
  WEFT_PER_BUILD auto vjp(const G& g, const Y& y, const X& x) const {
    using namespace detail;
    const grouping pooled = groups(X::rank);
    const auto shape = to_array<X::rank>(reduced_shape(x.shape(), pooled, true));
    axis_moves moves = axis_moves::keeping(0);
    for (int axis = 0, own = 0; axis < pooled.widths.rank(); ++axis) {
      if (Keep || pooled.widths[axis] != grouping::whole) moves.to[own++] = axis;
    }
    const auto kept = known_like(weft::reshape(g, shape), g, moves);
    const auto share =
        statistic.vjp(kept, weft::reshape(y, shape), x, axis_list<Count>{parameters.axes});
    return cleared_like(share, kept);
  }

 private:
  template <class Context>
  WEFT_PER_BUILD constexpr auto statistic_for(const Context& context,
                                              [[maybe_unused]] dtype read) const {
    if constexpr (statistic_of<Statistic, T>) {
      using types = detail::statistic_types<Statistic, T>;
      return detail::statistic{
          .name = name,
          .arithmetic = detail::accumulator_for<types>(context.into, statistic),
          .reads = dtype_of<T>,
          .result = context.type,
          .scalar = true};
    } else {
      return detail::statistic_in<traits::pools::value>(context, read);
    }
  }
};

namespace detail {

inline namespace WEFT_BUILD {

template <class Statistic, class X, std::size_t Count, std::same_as<keepdims_t>... Keep>
WEFT_BUILDS auto reduce_node(const Statistic& rules, const X& x, const axis_list<Count>& over,
                             Keep...) {
  using op = reduce_op<Statistic, compute_t<element_of<X>>, Count, (sizeof...(Keep) > 0)>;
  return make_node(op{{over.values}, rules}, x);
}

template <class Statistic, class X, auto Over, std::same_as<keepdims_t>... Keep>
WEFT_BUILDS auto reduce_node([[maybe_unused]] const Statistic& rules, const X& x, known_t<Over>,
                             Keep... keep) {
  using op =
      reduce_op<Statistic, compute_t<element_of<X>>, Over.values.size(), (sizeof...(keep) > 0)>;
  if constexpr (knows_extents<X> && !statistic_of<Statistic, compute_t<element_of<X>>>) {
    return make_node(known<op{{Over.values}, {}}>, x);
  } else {
    return reduce_node(rules, x, Over, keep...);
  }
}

template <std::size_t Rank>
inline constexpr axis_list<Rank> all_axes = [] {
  axis_list<Rank> all{};
  std::iota(all.values.begin(), all.values.end(), 0);
  return all;
}();

template <class Statistic, class X, std::same_as<keepdims_t>... Keep>
WEFT_BUILDS auto reduce_node(const Statistic& rules, const X& x, Keep... keep) {
  return reduce_node(rules, x, known<all_axes<X::rank>>, keep...);
}

}  // namespace WEFT_BUILD

template <class T>
inline constexpr bool is_reduction_option = std::same_as<T, keepdims_t>;
template <std::size_t Count>
inline constexpr bool is_reduction_option<axis_list<Count>> = true;
template <auto Over>
inline constexpr bool is_reduction_option<known_t<Over>> = requires { Over.values; };

/// `axes(...)`, known or not, or `keepdims`.
template <class T>
concept reduction_option = is_reduction_option<T>;

template <class... Options>
inline constexpr std::size_t axis_count = 0;
template <std::size_t Count, class... Rest>
inline constexpr std::size_t axis_count<axis_list<Count>, Rest...> = Count;
template <auto Over, class... Rest>
inline constexpr std::size_t axis_count<known_t<Over>, Rest...> = Over.values.size();

}  // namespace detail

/// Declares `function(x)`, `function(x, axes(...))`, `function(x, axis)`, each also with
/// `keepdims`, and their adaptors. `x` may be ragged.
#define WEFT_REDUCTION(function, rule, statistic)                                          \
  template <detail::subject X, detail::reduction_option... Options>                        \
    requires(!detail::reduction_option<X>)                                                 \
  WEFT_BUILDS auto function(const X& x, const Options&... options) {                       \
    WEFT_REQUIRE_TYPES(#function, typing::rule, detail::dense_t<X>)                        \
    WEFT_REQUIRE(detail::axis_count<Options...> <= rank_of<X>,                             \
                 #function ": there are more axes than the operand has; name fewer.")      \
    return detail::reduce_node(statistic{}, x, options...);                                \
  }                                                                                        \
  template <detail::reduction_option... Options>                                           \
  WEFT_BUILDS auto function(const Options&... options) {                                   \
    return WEFT_ADAPT(function, options...);                                               \
  }                                                                                        \
  template <detail::subject X, detail::axis_number Axis, std::same_as<keepdims_t>... Keep> \
  WEFT_BUILDS auto function(const X& x, Axis axis, Keep... keep) {                         \
    return weft::function(x, axes(axis), keep...);                                         \
  }                                                                                        \
  template <detail::axis_number Axis, std::same_as<keepdims_t>... Keep>                    \
  WEFT_BUILDS auto function(Axis axis, Keep... keep) {                                     \
    return weft::function(axes(axis), keep...);                                            \
  }                                                                                        \
  void function(detail::uncalled);

inline namespace WEFT_BUILD {

// An empty group gives 0, or the identity of prod, max, min, any and all.
#define WEFT_BUILT_IN(function, rule) \
  WEFT_REDUCTION(function, rule, builtin_statistic<reduction::function>)
WEFT_REDUCTIONS(WEFT_BUILT_IN)
#undef WEFT_BUILT_IN

/// Reduces with a statistic of your own. Its members may be called from any thread.
template <detail::subject X, class Statistic, detail::reduction_option... Options>
  requires(!detail::reduction_option<Statistic>)
auto reduce(const X& x, const Statistic& rules, const Options&... options) {
  WEFT_REQUIRE_OPERANDS("reduce", detail::dense_t<X>)
  WEFT_REQUIRE(
      (statistic_of<Statistic, compute_t<element_of<X>>>),
      "reduce: give the statistic const members start, accumulate, merge and finish, and a "
      "trivially copyable state.")
  WEFT_REQUIRE(detail::axis_count<Options...> <= rank_of<X>,
               "reduce: there are more axes than the operand has; name fewer.")
  return detail::reduce_node(rules, x, options...);
}

template <class Statistic, detail::reduction_option... Options>
auto reduce(const Statistic& rules, const Options&... options) {
  return WEFT_ADAPT(reduce, rules, options...);
}

}  // namespace WEFT_BUILD
}  // namespace weft
