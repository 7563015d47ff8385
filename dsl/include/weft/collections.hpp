// Walks ranges, tuples and structs, nested freely, down to the expressions or sinks in them.
#pragma once

#include <weft/leaves.hpp>

#include <boost/pfr/core.hpp>

#include <iterator>
#include <tuple>

namespace weft::detail {

template <class R>
concept iterable = !expression<R> && requires(R& range) { std::begin(range) != std::end(range); };

template <class T>
concept tuple_like = !expression<T> && requires { std::tuple_size<std::remove_cvref_t<T>>::value; };

/// A tuple or a struct.
template <class T>
concept record = tuple_like<T> ||
                 (!expression<T> && !iterable<T> && std::is_aggregate_v<std::remove_cvref_t<T>>);

/// Calls `visit` with all the members of a record.
template <record T, class Visit>
auto with_members(const T& members, const Visit& visit) {
  if constexpr (tuple_like<T>) {
    return std::apply(visit, members);
  } else {
    return std::apply(visit, boost::pfr::structure_tie(members));
  }
}

/// Some views can be iterated only if they are not const, and copies of those are cheap.
template <iterable R>
using iterated_t = std::conditional_t<iterable<const R>, const R&, R>;

template <iterable R>
using item_t = std::remove_cvref_t<decltype(*std::begin(std::declval<iterated_t<R>&>()))>;

}  // namespace weft::detail
