// The code of a routine's nests that pool nothing: loops, copies, gathers and checks.
// A kernel has its `tile`, and runs one part of it at a cursor.
#if defined(WEFT_ROUTINE_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROUTINE_ELEMENTWISE_INL_H
#undef WEFT_ROUTINE_ELEMENTWISE_INL_H
#else
#define WEFT_ROUTINE_ELEMENTWISE_INL_H
#endif

#include <weft/backend/routine/lanes-inl.h>
#include <weft/backend/simd/evaluate-inl.h>
#include <weft/backend/abi/positions.hpp>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// Computes all the vectors of a part before it stores any, so that they can share their loads.
template <class Nest, class Kernel, int MostLanes>
struct elementwise_kernel {
  static constexpr tiling tile = tile_elementwise(Nest::value, MostLanes);

  template <tile_part Part>
  static HWY_INLINE void run(const auto& at) {
    constexpr index_t vectors = vectors_in(Nest::value, tile, Part.count);
    run_vectors<part_access<Nest, tile, Part>>(at, std::make_integer_sequence<index_t, vectors>{});
  }

 private:
  template <class Access, index_t... Vector>
  static HWY_INLINE void run_vectors(const auto& at,
                                     std::integer_sequence<index_t, Vector...> each) {
    write<Access>(at, each, Kernel::template compute<Access, Vector>(at)...);
  }

  template <class Access, index_t... Vector, class... Results>
  static HWY_INLINE void write(const auto& at, std::integer_sequence<index_t, Vector...>,
                               Results... x) {
    (Access::template write<Vector>(x, at), ...);
  }
};

/// The lanes that suit the widest of a nest's ports.
template <class Nest>
inline constexpr int lanes_of_ports = [] {
  for (int k = 0; k < Nest::value.ports; ++k) {
    if (size_of(compute_type(Nest::value.port[k].type)) == 8) return routine_lanes<double>;
  }
  return routine_lanes<float>;
}();

template <class Nest, class Form>
struct loop_nest_kernel;

/// A scalar function gets one lane, so that it sees no element that the caller did not give.
template <class Nest, int Inputs, class... Shared, class Result>
struct loop_nest_kernel<Nest, loop_form<Inputs, scope<Shared...>, Result>>
    : elementwise_kernel<Nest, loop_nest_kernel<Nest, loop_form<Inputs, scope<Shared...>, Result>>,
                         scope<Shared..., Result>::size.scalar ? 1
                         : scope<Shared..., Result>::size.wide ? routine_lanes<double>
                                                               : routine_lanes<float>> {
  template <class Access, index_t Vector>
  static HWY_INLINE auto compute(const auto& at) {
    const port_reader<Access, Vector> inputs{at};
    return evaluate(tag_of<float, Access::lanes>{}, &inputs, scope<Shared...>{});
  }

 private:
  template <class D, class Next, class... Later, class... Values>
  static HWY_INLINE auto evaluate(D d, const auto* inputs, scope<Next, Later...>,
                                  Values... values) {
    return evaluate(d, inputs, scope<Later...>{}, values...,
                    evaluator<Next, scope<Shared...>>::at(d, inputs, 0, values...));
  }

  template <class D, class... Values>
  static HWY_INLINE auto evaluate(D d, const auto* inputs, scope<>, Values... values) {
    return evaluator<Result, scope<Shared...>>::at(d, inputs, 0, values...);
  }
};

template <class Nest>
struct copy_kernel : elementwise_kernel<Nest, copy_kernel<Nest>, lanes_of_ports<Nest>> {
  template <class Access, index_t Vector>
  static HWY_INLINE auto compute(auto at) {
    using T = typename Access::template type<0>;
    const tag_of<T, Access::lanes> d;
    if constexpr (Nest::value.kind == nest_kind::gather) {
      constexpr index_t stride = Nest::value.stride * index_t{sizeof(T)};
      at.of[1] += static_cast<word>(Access::template element<2>(at) * stride);
    }
    const auto x =
        convert<T, typename Access::template type<1>>(d, Access::template read<1, Vector>(at));
    if constexpr (Nest::value.limits == 0) {
      return x;
    } else {
      return hn::IfThenElse(Access::template live<Vector>(d, at), x,
                            Access::template read<2, Vector>(at));
    }
  }
};

template <class Nest>
struct check_kernel {
  static constexpr tiling tile{.lanes = 1, .axis = Nest::value.kept - 1, .count = 1};

  template <tile_part Part>
  static HWY_INLINE void run(const auto& at) {
    using access = part_access<Nest, tile, Part>;
    constexpr index_t longest = batch_mark / 2;
    constexpr nest_kind kind = Nest::value.kind;
    constexpr index_t bound = Nest::value.bound;
    constexpr const char* who = Nest::value.who;
    const auto number = access::template element<1>(at);
    const index_t position = access::template base<0>(at);
    index_t checked = 0;
    if constexpr (kind == nest_kind::indices) {
      checked = checked_index(named_op{who}, number, position, bound);
    } else {
      checked =
          checked_length(named_op{who}, number, position, kind == nest_kind::offsets, longest) +
          access::template element<2>(at);
    }
    *access::template address<0>(at, 0) = static_cast<std::int32_t>(checked);
  }
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
