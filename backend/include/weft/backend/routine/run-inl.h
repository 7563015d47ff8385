// Generates the one function of a routine. `Routine::value` is the routine, and `Routine::forms`
// has the forms of its loops.
#if defined(WEFT_ROUTINE_RUN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROUTINE_RUN_INL_H
#undef WEFT_ROUTINE_RUN_INL_H
#else
#define WEFT_ROUTINE_RUN_INL_H
#endif

#include <weft/backend/routine/elementwise-inl.h>
#include <weft/backend/routine/pooling-inl.h>
#include <weft/backend/routine/order.hpp>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// The loops around the tiles of a kernel.
template <class Nest, class Kernel, int Axis = 0>
HWY_INLINE void walk_tiles(auto at) {
  constexpr index_t extent = Nest::value.extent[Axis];
  if constexpr (Axis < Kernel::tile.axis) {
    for (index_t i = 0; i < extent; ++i) {
      at.index[Axis] = i;
      walk_tiles<Nest, Kernel, Axis + 1>(at);
    }
  } else {
    constexpr index_t count = Kernel::tile.count;
    constexpr index_t whole = extent / count * count;
    for (index_t i = 0; i < whole; i += count) {
      at.index[Axis] = i;
      Kernel::template run<tile_part{count, whole - count}>(at);
    }
    if constexpr (whole < extent) {
      at.index[Axis] = whole;
      Kernel::template run<tile_part{extent - whole, whole}>(at);
    }
  }
}

template <class Nest, class... Words>
HWY_INLINE void run_nest(Words... words) {
  constexpr nest_kind kind = Nest::value.kind;
  const nest_cursor<sizeof...(Words)> at{{words...}, {}};
  if constexpr (kind == nest_kind::loop) {
    walk_tiles<Nest, loop_nest_kernel<Nest, form_of_nest<Nest>>>(at);
  } else if constexpr (kind == nest_kind::copy || kind == nest_kind::gather) {
    walk_tiles<Nest, copy_kernel<Nest>>(at);
  } else if constexpr (Nest::value.is_check()) {
    walk_tiles<Nest, check_kernel<Nest>>(at);
  } else {
    walk_tiles<Nest, pooling_kernel<Nest>>(at);
  }
}

/// Later twins, which seldom have to run, call one copy of their code.
template <class Nest, class... Words>
HWY_NOINLINE void run_shared_nest(Words... words) {
  run_nest<Nest>(words...);
}

template <class Routine>
class routine_runner {
  static constexpr const routine& made = Routine::value;
  using frame = routine_frame<Routine>;

 public:
  static HWY_INLINE void run(const word* slots, [[maybe_unused]] index_t chunks,
                             [[maybe_unused]] bool only_checks) {
    alignas(64) std::byte stack[std::size_t{made.stack_bytes + 1}];
    frame at{slots, stack};
    compute_all(at, listed<Routine, values_in, phase::checks>);
    compute_all(at, listed<Routine, values_in, phase::work>);
    for (; at.chunk < (constant_of<made.chunk> == 0 ? 1 : chunks); ++at.chunk) {
      at.prefetch(listed<Routine, streams>);
      compute_all(at, listed<Routine, values_in, phase::batch_checks>);
      if (has_batch_checks<Routine> && only_checks) continue;
      compute_all(at, listed<Routine, values_in, phase::batch_work>);
      write_all(at, std::make_integer_sequence<int, made.sinks>{});
    }
  }

 private:
  template <int... Value>
  static HWY_INLINE void compute_all([[maybe_unused]] frame& at,
                                     std::integer_sequence<int, Value...>) {
    (compute<Value>(at, std::make_integer_sequence<int, made.value[Value].nests>{}), ...);
  }

  template <int Value, int... Part>
  static HWY_INLINE void compute(frame& at, std::integer_sequence<int, Part...>) {
    constexpr routine_value own = made.value[Value];
    if (!at.template place<Value>()) return;
    constexpr bool is_later_twin = own.family != Value;
    constexpr int code = made.value[own.family].first_nest;
    (call<own.first_nest + Part, code + Part, is_later_twin>(at, ports_of<code + Part>), ...);
  }

  template <int Step>
  static constexpr std::make_integer_sequence<int, made.step[Step].ports> ports_of{};

  /// Runs the code of step `Code` on the values of step `Step`.
  template <int Step, int Code, bool IsShared, int... Port>
  static HWY_INLINE void call(const frame& at, std::integer_sequence<int, Port...>) {
    if constexpr (IsShared) {
      run_shared_nest<nest_of<Routine, Code>>(
          at.template of<made.step[Step].port[Port].value>()...);
    } else {
      run_nest<nest_of<Routine, Code>>(at.template of<made.step[Step].port[Port].value>()...);
    }
  }

  template <int... Sink>
  static HWY_INLINE void write_all(const frame& at, std::integer_sequence<int, Sink...>) {
    (write<Sink>(at), ...);
  }

  template <int Sink>
  static HWY_INLINE void write(const frame& at) {
    constexpr int source = made.sink[Sink].port[1].value;
    const word from = at.template of<source>();
    if (constant_of<made.value[source].sink> == Sink + 1 && from == at.template destination<Sink>())
      return;
    run_nest<sink_of<Routine, Sink>>(at.template of<made.sink[Sink].port[0].value>(), from);
  }
};

template <class Routine>
void run_routine(const word* slots, index_t chunks, bool only_checks) {
  routine_runner<Routine>::run(slots, chunks, only_checks);
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
