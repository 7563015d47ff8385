// `into`: says where the result of an expression goes.
#pragma once

#include <weft/expr/collections.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/statistics/totals.hpp>
#include <weft/ops/views/slice_at.hpp>
#include <weft/ops/views/static_views.hpp>

namespace weft {

/// An expression with its destination, for `eval` and `prepare`.
template <expression Destination, expression Source>
class [[nodiscard]] sink {
 public:
  [[gnu::always_inline]] sink(Destination destination, Source source)
      : destination_(std::move(destination)), source_(std::move(source)) {}

  const Destination& destination() const { return destination_; }
  const Source& source() const { return source_; }

 private:
  Destination destination_;
  Source source_;
};

namespace detail {

template <class E>
inline constexpr bool is_writable = false;
template <class T, std::size_t Rank>
inline constexpr bool is_writable<tensor_view<T, Rank>> = !std::is_const_v<T>;
template <class T, bool Owns, index_t... Extents>
inline constexpr bool is_writable<basic_fixed_view<T, Owns, Extents...>> = !std::is_const_v<T>;
template <is_view_op Op, class Child>
inline constexpr bool is_writable<node<Op, Child>> = Op::writable && is_writable<Child>;

/// A view of a `slice_at` is no destination, since the slice is not memory until a run.
template <class E>
inline constexpr bool is_destination = is_writable<E>;
template <class X, class Position>
inline constexpr bool is_destination<node<slice_at_op, X, Position>> = is_writable<X>;

template <class T>
inline constexpr bool is_sink = false;
template <class Destination, class Source>
inline constexpr bool is_sink<sink<Destination, Source>> = true;

template <class E>
inline constexpr bool is_fixed_tree = knows_extents<E> && fixed_size<E> > 0;

template <class T, bool Owns, class E, std::size_t... Axis>
basic_fixed_view<T, Owns, static_shape<E>[Axis]...> fixed_like(std::index_sequence<Axis...>);

/// A view with the static shape of `E`.
template <class T, bool Owns, class E>
using fixed_like_t = decltype(fixed_like<T, Owns, E>(std::make_index_sequence<rank_of<E>>{}));

/// Whether `T` is a sink, or a range or tuple of such things.
template <class T>
constexpr bool holds_sinks() {
  if constexpr (iterable<T>) {
    return holds_sinks<item_t<T>>();
  } else if constexpr (record<T>) {
    const auto all = []<class... Members>(const Members&...) {
      return std::bool_constant<(holds_sinks<Members>() && ...)>{};
    };
    return decltype(with_members(std::declval<T>(), all))::value;
  } else {
    return is_sink<T>;
  }
}

inline namespace WEFT_BUILD {

template <class Sinks, class Visit>
void for_each_sink(const Sinks& sinks, const Visit& visit) {
  if constexpr (is_sink<Sinks>) {
    visit(sinks);
  } else if constexpr (iterable<Sinks>) {
    for_each_item(sinks, [&](const auto& each) { for_each_sink(each, visit); });
  } else {
    with_members(sinks, [&](const auto&... members) { (for_each_sink(members, visit), ...); });
  }
}

/// A finite flag may go to a destination of any rank with one element, and may extend its value.
template <class Destination, class Op, class... Arrays>
auto flag_sink(const Destination& destination, const node<Op, Arrays...>& flag) {
  if (volume(destination.shape()) != 1) {
    fail("into", "the destination of multi_all_finite has shape ", destination.shape(),
         "; it needs one element");
  }
  if constexpr (is_known_op<Op> && volume(static_shape<Destination>) == 1) {
    return sink(weft::reshape<>(destination), flag);
  } else {
    const auto only = weft::reshape(destination, shape_t<0>{});
    const auto fresh = boost::hana::unpack(flag.children(), [](const auto&... arrays) {
      return node_from(multi_all_finite_op{}, arrays...);
    });
    auto source = fresh && (only || flag.parameters().init_output);
    return sink(only, std::move(source));
  }
}

/// `hold_writable` for a destination of `Source`'s shape. A tensor takes on its static extents.
template <class Source, class Destination>
[[gnu::always_inline]] inline auto hold_destination(Destination& destination) {
  if constexpr (is_tensor<Destination> && is_fixed_tree<std::remove_cvref_t<Source>>) {
    const auto memory = destination.share();
    return fixed_like_t<element_of<Destination>, true, Source>(memory.data(), memory.shape(),
                                                               memory.owner());
  } else {
    return hold_writable(destination);
  }
}

/// A number, stretched over a destination.
template <class Destination, class T>
[[gnu::always_inline]] inline auto filling(const Destination& destination, const scalar<T>& value) {
  if constexpr (knows_extents<Destination> && volume(static_shape<Destination>) != dynamic) {
    return static_view<broadcast_to_op<Destination::rank>{{}, {static_shape<Destination>}}>(value);
  } else {
    return weft::broadcast_to(value, destination.shape());
  }
}

template <class A, class B>
inline constexpr bool may_match = std::ranges::equal(static_shape<A>, static_shape<B>, may_equal);

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Writes `source`, which may be a number, to a tensor or a view of one, converting as `cast` does.
/// Throws unless the shapes are equal, or the number fits. Results are as if every input were read
/// before any destination is written.
template <class Destination, class Source>
[[gnu::always_inline]] inline auto into(Destination&& destination, Source&& source) {
  using held = decltype(detail::hold_writable(std::declval<Destination&>()));
  WEFT_REQUIRE(!detail::record<Destination> || detail::iterable<Destination>,
               "into: the destination is a struct or a tuple; write an into for each member.")
  WEFT_REQUIRE_OPERANDS("into", Destination, Source)
  WEFT_REQUIRE(
      detail::is_destination<held>,
      "into: the destination is const or computed; pass a tensor or a view that can be written.")
  WEFT_REQUIRE(
      number<Source> || rank_of<Destination> == rank_of<Source> ||
          (node_of<Source, multi_all_finite_op>),
      "into: the destination and the expression differ in rank; use reshape or broadcast_to.")
  if constexpr (number<Source>) {
    const auto value = detail::hold_as<element_of<Destination>>("into", source);
    return weft::into(destination, detail::filling(destination, value));
  } else if constexpr (node_of<Source, multi_all_finite_op>) {
    return detail::flag_sink(detail::hold_writable(destination), source);
  } else if constexpr (!detail::may_match<Destination, Source>) {
    detail::misfit<((detail::sentence{} + "weft::into: the destination has shape ")
                        .with_shape(static_shape<Destination>) +
                    ", but the expression ")
                       .with_shape(static_shape<Source>) +
                   ".">{};
    return detail::invalid{};
  } else {
    constexpr bool is_checked = detail::volume(static_shape<Destination>) != dynamic &&
                                detail::volume(static_shape<Source>) != dynamic;
    if (!is_checked && destination.shape() != source.shape()) {
      detail::fail("into", "the destination has shape ", destination.shape(),
                   ", but the expression ", source.shape());
    }
    return sink(detail::hold_destination<Source>(destination),
                detail::hold(std::forward<Source>(source)));
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft
