// One number from many arrays: the finite check and the global norm of mixed-precision training.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/expr/collections.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/elementwise/elementwise.hpp>

#include <optional>

namespace weft {

struct multi_all_finite_params {
  std::optional<int> num_arrays = std::nullopt;  ///< If set, must be the number of arrays
  bool init_output = true;  ///< If false, `into` ANDs the result with the destination's value
};

namespace detail {

inline namespace WEFT_BUILD {

template <class E>
auto as_list(const E& array) {
  return list<E>{{array}};
}
template <class E>
list<E> as_list(list<E> arrays) {
  return arrays;
}

template <class Arrays>
auto arrays_in(const Arrays& arrays);

template <class Range, std::size_t... Index>
auto lists_in(const Range& range, std::index_sequence<Index...>) {
  using item = decltype(arrays_in(std::declval<item_t<Range>>()));
  std::tuple<decltype(as_list(std::get<Index>(std::declval<item>())))...> lists;
  const auto append = [](auto& to, const auto& from) {
    for (const auto& array : from.items) to.items.push_back(array);
  };
  for_each_item(range, [&](const auto& each) {
    [[maybe_unused]] const item arrays = arrays_in(each);
    (append(std::get<Index>(lists), as_list(std::get<Index>(arrays))), ...);
  });
  return lists;
}

/// A flat tuple of expressions and lists of them. A range gives one list for each kind of array.
template <class Arrays>
auto arrays_in(const Arrays& arrays) {
  if constexpr (std::same_as<Arrays, multi_all_finite_params>) {
    return std::tuple<>();
  } else if constexpr (iterable<Arrays>) {
    using item = decltype(arrays_in(std::declval<item_t<Arrays>>()));
    return lists_in(arrays, std::make_index_sequence<std::tuple_size_v<item>>{});
  } else if constexpr (record<Arrays>) {
    return with_members(
        arrays, [](const auto&... members) { return std::tuple_cat(arrays_in(members)...); });
  } else if constexpr (expression<Arrays> && !ragged_operand<Arrays>) {
    return std::tuple<decltype(hold(arrays))>(hold(arrays));
  } else {
    static_assert(any_invalid<Arrays>,
                  "weft::multi_all_finite or global_norm: an array is ragged or not an expression; "
                  "wrap your data in view(), and use sequence_mask for padding.");
    return std::tuple<>();
  }
}

template <class Op, class... Arrays>
auto total_node(const Op& op, const Arrays&... arrays) {
  return std::apply(
      [&]<class... Children>(Children... children) {
        if constexpr ((is_list<Children> || ...)) {
          return node_from(typename plain_op<Op>::type(op), std::move(children)...);
        } else {
          return make_node(op, std::move(children)...);
        }
      },
      std::tuple_cat(arrays_in(arrays)...));
}

template <class Child>
constexpr index_t array_count(const Child& child) {
  if constexpr (is_list<Child>) return std::ssize(child.items);
  return 1;
}

inline std::span<const operand> as_span(const operand& one) { return {&one, 1}; }
inline std::span<const operand> as_span(std::span<const operand> many) { return many; }

}  // namespace WEFT_BUILD

operand add_total(builder& into, std::initializer_list<std::span<const operand>> arrays,
                  summary kind);

template <summary Kind, class... Operands>
operand lower_total(const lowering& context, const Operands&... arrays) {
  return add_total(context.into, {as_span(arrays)...}, Kind);
}

template <summary Kind, class... Operands>
constexpr operand lower_total(const basic_lowering<routine_builder>& context,
                              const Operands&... arrays) {
  return add_total(context.into, std::array{operand(arrays)...},
                   statistic_in<Kind>(context, context.type));
}

constexpr grouping one_group(std::size_t rank) {
  return {dims(static_cast<int>(rank), grouping::whole)};
}

template <summary Kind>
struct total_traits {
  using pools = std::integral_constant<summary, Kind>;
};

}  // namespace detail

struct multi_all_finite_op {
  static constexpr std::string_view name = "multi_all_finite";
  using traits = detail::total_traits<detail::summary::finite>;
  multi_all_finite_params parameters = {};

  template <class... Children>
  constexpr layout<bool, 0> infer(const Children&... children) const {
    const index_t count = (index_t{0} + ... + detail::array_count(children));
    if (parameters.num_arrays && *parameters.num_arrays != count) {
      detail::fail(name, "num_arrays is ", *parameters.num_arrays, ", but there are ", count,
                   " arrays");
    }
    return {};
  }

  constexpr detail::grouping groups(std::size_t rank) const {
    if (!parameters.init_output) {
      detail::fail(name, "init_output = false is valid only as the whole expression of an into");
    }
    return detail::one_group(rank);
  }

  template <class Context, class... Operands>
  constexpr detail::operand lower(const Context& context, const Operands&... arrays) const {
    groups(0);
    return detail::lower_total<traits::pools::value>(context, arrays...);
  }
};

struct global_norm_op {
  static constexpr std::string_view name = "global_norm";
  using traits = detail::total_traits<detail::summary::norm>;
  static constexpr auto groups = detail::one_group;

  template <class... Children>
  static constexpr layout<double, 0> infer(const Children&...) {
    return {};
  }

  template <class Context, class... Operands>
  static constexpr detail::operand lower(const Context& context, const Operands&... arrays) {
    return detail::lower_total<traits::pools::value>(context, arrays...);
  }

  static constexpr bool takes_lists = true;

  template <class X>
  WEFT_PER_BUILD static auto vjp(const auto& g, const auto& y, const X& x, const detail::dims&) {
    return times(x, cast<compute_t<element_of<X>>>(g / y));
  }
};

inline namespace WEFT_BUILD {

/// True if no array holds NaN or an infinity. `arrays` is an expression, or a range, tuple or
/// struct of them, nested freely. A lazy one is checked in the pass that computes it.
template <detail::subject Arrays>
auto multi_all_finite(const Arrays& arrays, const multi_all_finite_params& parameters) {
  return detail::total_node(multi_all_finite_op{parameters}, arrays);
}

/// The same for several arguments, of which the last may be a `multi_all_finite_params`.
template <detail::subject... Arrays>
auto multi_all_finite(const Arrays&... arrays) {
  if constexpr ((std::same_as<Arrays, multi_all_finite_params> || ...)) {
    const auto& parameters = std::get<const multi_all_finite_params&>(std::tie(arrays...));
    return detail::total_node(multi_all_finite_op{parameters}, arrays...);
  } else {
    return detail::total_node(detail::known_op<multi_all_finite_op>{}, arrays...);
  }
}

template <detail::subject X>
auto all_finite(const X& x) {
  WEFT_REQUIRE_OPERANDS("all_finite", X)
  return weft::multi_all_finite(x);
}

inline auto all_finite() { return WEFT_ADAPT(all_finite); }
void all_finite(detail::uncalled);

/// The L2 norm of all the arrays together, squared and summed in double.
template <detail::subject... Arrays>
auto global_norm(const Arrays&... arrays) {
  return detail::total_node(detail::known_op<global_norm_op>{}, arrays...);
}

}  // namespace WEFT_BUILD
}  // namespace weft
