// Finds the work that the results of one loop may share, and numbers the loop's inputs.
//
// Types cannot tell `exp(a) + exp(b)` from `exp(a) + exp(a)`. So a loop assumes that equal patterns
// are one value, and its `sources` let a plan confirm that before it takes the loop. A slot is one
// read of an input, counted from left to right over all the results.
#pragma once

#include <weft/compile/pattern.hpp>

#include <boost/hana/append.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/unpack.hpp>

#include <array>
#include <numeric>

namespace weft::detail {

namespace hana = boost::hana;

/// A pattern whose reads start at `Slot`.
template <class Pattern, int Slot>
struct placed {
  using pattern = Pattern;
  static constexpr int slot = Slot;
};

/// How many slots the first `Count` patterns take.
template <std::size_t Count, class... Patterns>
inline constexpr int slots_before = [] {
  const std::array<int, sizeof...(Patterns)> slots{Patterns::size.inputs...};
  return std::accumulate(slots.begin(), slots.begin() + Count, 0);
}();

template <int Slot, class... Patterns, std::size_t... Index>
auto place_each(scope<Patterns...>, std::index_sequence<Index...>)
    -> hana::basic_tuple<placed<Patterns, Slot + slots_before<Index, Patterns...>>...>;

/// Lays patterns end to end from `Slot` on.
template <int Slot, class... Patterns>
constexpr auto lay_out(scope<Patterns...> patterns) {
  return decltype(place_each<Slot>(patterns, std::index_sequence_for<Patterns...>{})){};
}

/// The value that a result stores, converts or pools.
template <class Pattern>
struct core_of : std::type_identity<Pattern> {};
template <class T, class Pattern>
struct core_of<converted<T, Pattern>> : core_of<Pattern> {};
template <summary Kind, class Pattern>
struct core_of<pooled<Kind, Pattern>> : core_of<Pattern> {};

/// Which patterns are likely to be one value when they recur. A wrong guess costs the whole loop.
template <class... Results>
struct guess {
  static constexpr bool is_joint = sizeof...(Results) > 1;
  static constexpr bool is_cheap = scope<Results...>::size.costly == 0;

  template <class Pattern>
  static constexpr bool is_result = (std::same_as<Pattern, typename core_of<Results>::type> || ...);

  template <class Pattern>
  static constexpr bool favours(std::type_identity<Pattern>) {
    return is_joint && Pattern::size.operations > 0 && is_result<Pattern>;
  }

  template <class Name, class Pattern>
  static constexpr bool favours(std::type_identity<argument<Name, Pattern>>) {
    return is_joint;
  }

  template <class Op, class R, class T, int State, class... Operands>
  static constexpr bool favours(std::type_identity<applied<Op, R, T, State, Operands...>>) {
    using pattern = applied<Op, R, T, State, Operands...>;
    constexpr bool joins_two_arrays = pattern::size.operations == 1 && pattern::size.streams == 2;
    return Op::cost >= least_costly ||
           (is_joint && (is_result<pattern> || (is_cheap && joins_two_arrays)));
  }
};

/// Adds the favoured parts of a placed pattern to a tuple, children first.
template <class Guess>
struct collect {
  template <class Pattern, int Slot>
  constexpr auto operator()(auto found, placed<Pattern, Slot> part) const {
    const auto below = hana::fold_left(lay_out<Slot>(typename Pattern::children{}), found, *this);
    if constexpr (Guess::favours(std::type_identity<Pattern>{})) {
      return hana::append(below, part);
    } else {
      return below;
    }
  }
};

/// Takes all the `Parts` that have one pattern for one value.
template <int Slots, class... Parts>
struct assuming {
  template <class Pattern>
  static constexpr bool shares =
      (0 + ... + int{std::same_as<Pattern, typename Parts::pattern>}) > 1;

  template <class Pattern>
  static constexpr int first_slot =
      std::min({Slots, (std::same_as<Pattern, typename Parts::pattern> ? Parts::slot : Slots)...});

  /// For each slot, the earliest that is assumed to read the same. For `exp(a * b) / (exp(a * b) +
  /// c)` that is 0, 1, 0, 1, 4.
  static constexpr auto sources = [] {
    std::array<int, std::size_t{Slots}> result{};
    const auto source = result.begin();
    for (int slot = 0; slot < Slots; ++slot) source[slot] = slot;
    [[maybe_unused]] const auto follow = [&](int slot, int first, int count) {
      for (int k = 0; k < count && first < slot; ++k) source[slot + k] = first + k;
    };
    (follow(Parts::slot, first_slot<typename Parts::pattern>, Parts::pattern::size.inputs), ...);
    for (int& each : result) each = source[each];
    return result;
  }();

  /// The number of the input that a slot reads, or for `Slots` how many there are.
  static constexpr int number(int slot) {
    const int end = slot < Slots ? sources.begin()[slot] : Slots;
    int count = 0;
    for (int k = 0; k < end; ++k) count += sources.begin()[k] == k ? 1 : 0;
    return count;
  }
};

/// Assumes nothing: every slot is an input of its own.
struct apart {
  template <class>
  static constexpr bool shares = false;

  static constexpr int number(int slot) { return slot; }
};

template <class... Results>
constexpr auto likely_sharing() {
  constexpr form_size size = scope<Results...>::size;
  if constexpr (sizeof...(Results) == 1 && size.costly < 2) {
    return apart{};
  } else {
    const auto parts = hana::fold_left(lay_out<0>(scope<Results...>{}), hana::basic_tuple<>{},
                                       collect<guess<Results...>>{});
    return hana::unpack(parts, []<class... Parts>(Parts...) {
      using all = assuming<scope<Results...>::size.inputs, Parts...>;
      return std::conditional_t<(all::template shares<typename Parts::pattern> || ...), all,
                                apart>{};
    });
  }
}

/// `apart`, or what a loop with these results does well to assume.
template <class... Results>
using sharing_of = decltype(likely_sharing<Results...>());

}  // namespace weft::detail
