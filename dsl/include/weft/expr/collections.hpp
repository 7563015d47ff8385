// Walks ranges, maps, tuples and structs, nested freely, down to the expressions or sinks in them.
#pragma once

#include <weft/expr/leaves.hpp>

#include <boost/pfr/core.hpp>
#include <boost/version.hpp>

#include <functional>
#include <iterator>
#include <tuple>

namespace weft::detail {

/// Holds one thing or none, as a pointer or a `std::optional` does.
template <class T>
concept nullable = !expression<T> && !std::is_array_v<T> && requires(const T& maybe) {
  *maybe;
  static_cast<bool>(maybe);
};

template <class R>
concept iterable =
    nullable<R> || (!expression<R> && requires(R& range) { std::begin(range) != std::end(range); });

template <class T>
concept tuple_like = !expression<T> && requires { std::tuple_size<std::remove_cvref_t<T>>::value; };

template <class T>
concept wrapped_reference = !std::same_as<std::unwrap_reference_t<T>, T>;

/// A tuple or a struct. A `std::reference_wrapper` counts as one of a single member.
template <class T>
concept record = tuple_like<T> || wrapped_reference<T> ||
                 (!expression<T> && !iterable<T> && std::is_aggregate_v<std::remove_cvref_t<T>>);

template <class T>
auto tie_members(const T& members) {
#if __GNUC__ == 12 && BOOST_VERSION < 108700
  // g++ 12 crashes in PFR's quick count of members if one is a std::array of tensors. This is the
  // thorough count that PFR falls back on.
  namespace pfr = boost::pfr::detail;
  constexpr std::size_t most = 100;
  constexpr auto count = pfr::detect_fields_count_greedy<T, 0, most>(pfr::multi_element_range{});
  return pfr::make_conststdtiedtuple_from_tietuple(
      pfr::tie_as_tuple(const_cast<T&>(members), pfr::size_t_<count>{}),
      std::make_index_sequence<count>{});
#else
  return boost::pfr::structure_tie(members);
#endif
}

/// Calls `visit` with all the members of a record.
template <record T, class Visit>
auto with_members(const T& members, const Visit& visit) {
  if constexpr (tuple_like<T>) {
    return std::apply(visit, members);
  } else if constexpr (wrapped_reference<T>) {
    return visit(members.get());
  } else {
    return std::apply(visit, tie_members(members));
  }
}

/// Some views can be iterated only if they are not const, and copies of those are cheap.
template <iterable R>
using iterated_t = std::conditional_t<iterable<const R>, const R&, R>;

template <class R>
struct item_of {
  using type = decltype(*std::begin(std::declval<iterated_t<R>&>()));
};
template <nullable R>
struct item_of<R> {
  using type = decltype(*std::declval<const R&>());
};
template <class R>
  requires requires { typename R::mapped_type; }
struct item_of<R> {
  using type = typename R::mapped_type;
};

template <iterable R>
using item_t = std::remove_cvref_t<typename item_of<R>::type>;

/// Calls `visit` with each item of a range, or each value of a map.
template <iterable R, class Visit>
void for_each_item(const R& range, const Visit& visit) {
  iterated_t<R> items = range;
  if constexpr (nullable<R>) {
    if (items) visit(*items);
  } else if constexpr (requires { typename R::mapped_type; }) {
    for (const auto& entry : items) visit(entry.second);
  } else {
    for (auto&& each : items) visit(each);
  }
}

}  // namespace weft::detail
