// The bookkeeping of a routine's function, which is the same for every target: the order of its
// values, and the word that says where each one is.
#pragma once

#include <weft/backend/routine/nest.hpp>
#include <weft/backend/simd/form.hpp>

namespace weft::detail {

template <auto Value>
inline constexpr auto constant_of = Value;

template <class Routine, int Index>
struct nest_of {
  using forms = typename Routine::forms;
  static constexpr nest value = Routine::value.step[Index];
};

template <class Routine, int Index>
struct sink_of {
  static constexpr nest value = Routine::value.sink[Index];
};

template <std::size_t Index, class... Forms>
std::tuple_element_t<Index, std::tuple<Forms...>> form_at(scope<Forms...>);

template <class Nest>
using form_of_nest = decltype(form_at<Nest::value.form>(typename Nest::forms{}));

/// Some of a routine's values.
struct value_list {
  constexpr void add(int value) { item[count++] = value; }

  int item[most_routine_values];
  int count;
};

constexpr value_list values_in(const routine& made, phase when) {
  value_list found{};
  for (int id = 0; id < made.values; ++id) {
    if (made.value[id].where == home::stack && made.value[id].when == when) found.add(id);
  }
  return found;
}

constexpr value_list later_twins(const routine& made) {
  value_list found{};
  for (int id = 0; id < made.values; ++id) {
    if (made.value[id].twin_slot > 0) found.add(id);
  }
  return found;
}

constexpr value_list earlier_twins(const routine& made, int value) {
  value_list found{};
  for (int id = 0; id < value; ++id) {
    if (made.value[id].family == made.value[value].family) found.add(id);
  }
  return found;
}

constexpr value_list inputs_of(const routine& made, int value) {
  value_list found{};
  for (int part = 0; part < made.value[value].nests; ++part) {
    const nest& loops = made.step[made.value[value].first_nest + part];
    for (int k = 1; k < loops.ports; ++k) found.add(loops.port[k].value);
  }
  return found;
}

/// The leaves that `value`, and what follows it in its phase, read.
constexpr value_list leaves_read_from(const routine& made, int value) {
  value_list found{};
  for (int step = made.value[value].first_nest; step < made.steps; ++step) {
    const nest& loops = made.step[step];
    if (made.value[loops.port[0].value].when != made.value[value].when) continue;
    for (int k = 1; k < loops.ports; ++k) {
      if (loops.port[k].where == home::leaf) found.add(loops.port[k].value);
    }
  }
  return found;
}

/// The leaves that a batch prefetches: all that it runs through, less those that only later twins
/// read. With under one multiply-add for each byte there are none, since prefetching then slows it.
constexpr value_list streams(const routine& made) {
  bool is_stream[most_routine_values]{};
  for (int k = 0; k < made.sinks; ++k) is_stream[made.sink[k].port[0].value] = true;
  for (int step = 0; step < made.steps; ++step) {
    const nest& loops = made.step[step];
    if (made.value[loops.port[0].value].twin_slot > 0) continue;
    for (int k = 1; k < loops.ports; ++k) is_stream[loops.port[k].value] = true;
  }
  value_list found{};
  index_t bytes = 0;
  for (int id = 0; id < made.values; ++id) {
    if (is_stream[id] && made.value[id].where == home::leaf && made.value[id].item_stride != 0) {
      found.add(id);
      bytes += made.value[id].size * size_of(made.value[id].type);
    }
  }
  return made.work >= bytes ? found : value_list{};
}

template <class Routine, auto List, auto... Argument>
inline constexpr auto listed = []<int... K>(std::integer_sequence<int, K...>) {
  [[maybe_unused]] constexpr value_list found = List(Routine::value, Argument...);
  return std::integer_sequence<int, found.item[K]...>{};
}(std::make_integer_sequence<int, List(Routine::value, Argument...).count>{});

template <class Routine>
inline constexpr bool has_batch_checks = values_in(Routine::value, phase::batch_checks).count > 0;

inline namespace WEFT_BUILD {

[[gnu::always_inline]] inline bool ranges_meet(word a, index_t a_bytes, word b, index_t b_bytes) {
  return a - b + static_cast<word>(a_bytes - 1) < static_cast<word>(a_bytes + b_bytes - 1);
}

[[gnu::always_inline]] inline void prefetch_lines(word chunk, index_t bytes) {
  constexpr index_t distance = 2048;
#pragma GCC unroll 8
  for (index_t line = 0; line < bytes; line += 64)
    __builtin_prefetch(
        reinterpret_cast<const void*>(chunk + static_cast<word>(std::max(distance, bytes) + line)));
}

/// Finds the twins that were given the same leaves, and so are copies of one subtree. It is inlined
/// where the tree is built, since the compiler there often knows the answer.
template <class Routine>
class twin_finder {
  static constexpr const routine& made = Routine::value;

 public:
  [[gnu::always_inline]] static void run(word* slots) {
    settle_all(slots, listed<Routine, later_twins>);
  }

 private:
  template <int... Value>
  [[gnu::always_inline]] static void settle_all([[maybe_unused]] word* slots,
                                                std::integer_sequence<int, Value...>) {
    (settle<Value>(slots, listed<Routine, earlier_twins, Value>), ...);
  }

  template <int Value, int... Twin>
  [[gnu::always_inline]] static void settle(word* slots, std::integer_sequence<int, Twin...>) {
    constexpr routine_value own = made.value[Value];
    word place = own.place;
    void(((same(slots, listed<Routine, inputs_of, Value>, listed<Routine, inputs_of, Twin>) &&
           (place = identity<Twin>(slots), true)) ||
          ...));
    slots[own.twin_slot] = place;
  }

  template <int... A, int... B>
  [[gnu::always_inline]] static bool same(const word* slots, std::integer_sequence<int, A...>,
                                          std::integer_sequence<int, B...>) {
    return ((identity<A>(slots) == identity<B>(slots)) && ...);
  }

  template <int Value>
  [[gnu::always_inline]] static word identity([[maybe_unused]] const word* slots) {
    constexpr routine_value own = made.value[Value];
    if constexpr (own.where == home::leaf || own.where == home::number) return slots[own.place];
    if constexpr (own.family != Value) return slots[own.twin_slot];
    return own.place;
  }
};

/// Knows where each value of a running routine is.
template <class Routine>
struct routine_frame {
  static constexpr const routine& made = Routine::value;

  template <int Value>
  static constexpr index_t bytes_of = made.value[Value].size * size_of(made.value[Value].type);

  template <int Value>
  [[gnu::always_inline]] word of() const {
    constexpr routine_value own = made.value[Value];
    if constexpr (own.where == home::leaf || own.where == home::number) {
      return slots[own.place] +
             (own.item_stride == 0 ? 0 : static_cast<word>(chunk * bytes_of<Value>));
    } else if constexpr (own.where != home::stack) {
      return own.place;
    } else if constexpr (own.sink > 0) {
      return results[own.sink - 1];
    } else {
      return reinterpret_cast<word>(stack +
                                    (own.family == Value ? own.place : slots[own.twin_slot]));
    }
  }

  template <int Sink>
  [[gnu::always_inline]] word destination() const {
    constexpr nest_port to = made.sink[Sink].port[0];
    return of<to.value>() + constant_of<static_cast<word>(to.offset * size_of(to.type))>;
  }

  /// Decides where a value goes, and returns false if a twin has computed it. A result goes to its
  /// destination, unless that overlaps memory that is still to be read.
  template <int Value>
  [[gnu::always_inline]] bool place() {
    constexpr routine_value own = made.value[Value];
    if constexpr (own.sink > 0) {
      const word to = destination<own.sink - 1>();
      const bool is_read = meets_any(to, bytes_of<Value>, listed<Routine, leaves_read_from, Value>);
      results[own.sink - 1] = is_read ? reinterpret_cast<word>(stack + own.place) : to;
    }
    return own.family == Value || slots[own.twin_slot] == own.place;
  }

  template <int... Leaf>
  [[gnu::always_inline]] bool meets_any([[maybe_unused]] word to, [[maybe_unused]] index_t bytes,
                                        std::integer_sequence<int, Leaf...>) const {
    return (ranges_meet(to, bytes, of<Leaf>(), bytes_of<Leaf>) || ...);
  }

  /// A chunk reads and writes in bursts, which the CPU's own prefetching does not keep ahead of.
  template <int... Leaf>
  [[gnu::always_inline]] void prefetch(std::integer_sequence<int, Leaf...>) const {
    (prefetch_lines(of<Leaf>(), bytes_of<Leaf>), ...);
  }

  const word* slots;
  std::byte* stack;
  index_t chunk = 0;
  word results[std::size_t{made.sinks}] = {};
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail
