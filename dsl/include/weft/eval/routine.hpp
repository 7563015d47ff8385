// Evaluates sinks with static extents as a routine: one generated function, with no graph or heap.
#pragma once

#include <weft/compile/model.hpp>
#include <weft/eval/into.hpp>

#include <weft/backend/routine/call.hpp>

namespace weft {

/// An evaluation of more multiply-adds than this goes the ordinary way, which then takes about as
/// long on one thread and can use more. With a batch, the limit is for a chunk of its items.
inline constexpr index_t max_static_work = index_t{1} << 20;

/// So does one whose intermediates would take more of the stack than this.
inline constexpr index_t max_static_stack_bytes = 32 << 10;

namespace detail {

/// Stands for `options{}`, so that a routine need not build, check and destroy one in each call.
struct no_options {
  operator options() const { return {}; }
};

template <class Sink>
inline constexpr bool is_fixed_sink = false;
template <class Destination, class Source>
inline constexpr bool is_fixed_sink<sink<Destination, Source>> =
    (knows_extents<Destination> || knows_extents<Source>) && fixed_size<Destination> > 0 &&
    fixed_size<Source> > 0;

inline namespace WEFT_BUILD {

template <class... Sinks>
struct routine_of;

template <class... Destinations, class... Sources>
struct routine_of<sink<Destinations, Sources>...> {
  using forms = decltype((scope<>{} + ... + settled<Sources>::forms));

  template <class Destination, class Source>
  static constexpr void add(model_builder<forms>& into) {
    const operand destination = lower_model(into, model<Destination>::make(into));
    add_sink(into, destination, lower_model(into, settled<Source>::make(into)));
  }

  static constexpr routine make() {
    routine made{};
    made.values = 1;
    model_builder<forms> into{{made, {}, 0}};
    (add<Destinations, Sources>(into), ...);
    finish(made);
    decline_unless(made.work <= max_static_work && made.stack_bytes <= max_static_stack_bytes);
    return made;
  }
};

template <class... Sinks>
struct compiled : routine_of<Sinks...> {
  static constexpr routine value = compiled::make();
};

/// Whether these sinks are evaluated as a routine.
template <class... Sinks>
concept has_routine = sizeof...(Sinks) > 0 &&
                      (is_fixed_sink<Sinks> && ...) && is_constant<routine_of<Sinks...>::make>;

struct slot_writer {
  [[gnu::always_inline]] void add(word each) { words[count++] = each; }

  [[gnu::always_inline]] void count_items(index_t extent) {
    items = items == dynamic || items == extent ? extent : mixed;
  }

  static constexpr index_t mixed = -2;
  word* words;
  int count = 0;
  index_t items = dynamic;
};

template <class Routine>
inline constexpr auto batch_layout = [] {
  constexpr const routine& made = Routine::value;
  std::array<batch_slot, std::size_t{made.slots}> layout{};
  for (int id = 0; id < made.values; ++id) {
    const routine_value& each = made.value[id];
    if (each.where != home::leaf) continue;
    const bool has_items = each.item_stride != 0;
    layout[each.place] = {(has_items ? each.item_stride : each.size) * size_of(each.type),
                          has_items, false};
  }
  for (int k = 0; k < made.sinks; ++k)
    layout[made.value[made.sink[k].port[0].value].place].is_destination = true;
  return layout;
}();

/// Throws if two destinations overlap. `Pair` runs over all pairs of sinks, in both orders.
template <class Routine, int Pair>
[[gnu::always_inline]] inline void check_pair([[maybe_unused]] const word* slots) {
  constexpr const routine& made = Routine::value;
  constexpr int first = Pair % made.sinks, second = Pair / made.sinks;
  if constexpr (first < second) {
    constexpr routine_value a = made.value[made.sink[first].port[0].value];
    constexpr routine_value b = made.value[made.sink[second].port[0].value];
    if (ranges_meet(slots[a.place], constant_of<a.size * size_of(a.type)>, slots[b.place],
                    constant_of<b.size * size_of(b.type)>)) {
      static constexpr routine_destination x = destination_of(made.sink[first], first),
                                           y = destination_of(made.sink[second], second);
      check_apart(x, slots[a.place], y, slots[b.place]);
    }
  }
}

template <class Routine, int... Pair>
[[gnu::always_inline]] inline void check_pairs(const word* slots,
                                               std::integer_sequence<int, Pair...>) {
  (check_pair<Routine, Pair>(slots), ...);
}

inline target_id target_for(no_options) { return best_target(); }
inline target_id target_for(const options& settings) {
  return choose_target(settings.instruction_set);
}

inline void run_under(no_options, routine_function run, const word* slots) { run(slots, 1, false); }
inline void run_under(const options& settings, routine_function run, const word* slots) {
  call_routine(settings, run, slots);
}

/// Only a routine with a batch can decline.
template <class... Destinations, class... Sources>
[[gnu::always_inline]] inline bool try_routine(const auto& settings,
                                               const sink<Destinations, Sources>&... sinks) {
  using own = compiled<sink<Destinations, Sources>...>;
  constexpr const routine& made = own::value;
  const routine_function run = WEFT_DISPATCH(target_for(settings), run_routine<own>);
  word words[std::size_t{made.slots}];
  slot_writer slots{words};
  ((model<Destinations>::fill(sinks.destination(), slots),
    model<Sources>::fill(sinks.source(), slots)),
   ...);
  twin_finder<own>::run(words);
  if constexpr (made.chunk > 0) {
    return slots.items >= 0 &&
           try_batch(settings, {run, batch_layout<own>, words, slots.items, constant_of<made.chunk>,
                                constant_of<made.work>, has_batch_checks<own>});
  } else {
    check_pairs<own>(words, std::make_integer_sequence<int, made.sinks * made.sinks>{});
    run_under(settings, run, words);
    return true;
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// Whether `eval` runs these `into(...)`s, given side by side, as one generated function, with no
/// plan and no heap.
template <class... Sinks>
concept evaluates_statically = detail::has_routine<std::remove_cvref_t<Sinks>...>;

}  // namespace weft
