// Generates one Highway loop from a `loop_form`.
// Vectors travel in parameter packs, since scalable ones cannot be held in a struct or an array.
#if defined(WEFT_SIMD_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_LOOP_INL_H
#undef WEFT_SIMD_LOOP_INL_H
#else
#define WEFT_SIMD_LOOP_INL_H
#endif

#include <weft/backend/simd/evaluate-inl.h>
#include <weft/backend/abi/statistic.hpp>

#include <bit>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// The definition of a built-in statistic of `T`s.
template <summary Kind, class T>
struct statistic_rule;

inline namespace WEFT_BUILD {

/// What a loop does with one of its results. This kind is stored, and its running total is unused.
template <class Form, class D>
struct result_writer {
  using T = typename Form::value_type;
  using computed = Form;

  static HWY_INLINE auto start() { return hn::Zero(D{}); }

  template <class V, class Total>
  static HWY_INLINE void take(V x, hn::Mask<D>, std::byte* row, index_t column, Total&) {
    store(x, D{}, reinterpret_cast<T*>(row) + column);
  }

  template <class Total>
  static HWY_INLINE void finish(Total, std::byte*, index_t) {}
};

/// A store rounds floats to half precision by itself, so a form that ends so can stop short.
template <half_precision To, class Form, class D>
  requires std::same_as<typename Form::value_type, float>
struct result_writer<converted<To, Form>, D> : result_writer<input<To, varying::freely>, D> {
  using computed = Form;
};

template <summary Kind, class Form, class D>
struct result_writer<pooled<Kind, Form>, D> {
  using rule = typename statistic_rule<Kind, typename Form::value_type>::accumulating;
  using lane = typename rule::lane;
  using T = lane_t<typename Form::value_type>;
  using computed = converted<T, Form>;

  /// Whether a vector of elements widens to two vectors of `lane`s.
  static constexpr bool halves = sizeof(lane) > sizeof(hn::TFromD<D>) && HWY_TARGET != HWY_SCALAR;
  using total_tag = std::conditional_t<halves, hn::ScalableTag<lane>, hn::Rebind<lane, D>>;

  static HWY_INLINE auto start() {
    return pinned(total_tag{}, hn::Set(total_tag{}, rule::identity));
  }

  /// Lanes in `seen` have been counted already, by the vector before.
  template <class V, class Total>
  static HWY_INLINE void take(V x, hn::Mask<D> seen, std::byte*, index_t, Total& total) {
    const total_tag d;
    const tag_t<T, D> narrow;
    x = hn::IfThenElse(mask_for(narrow, seen),
                       pinned(narrow, hn::Set(narrow, static_cast<T>(rule::identity))), x);
    if constexpr (halves) {
#if HWY_TARGET != HWY_SCALAR
      const hn::Half<decltype(narrow)> half;
      const Total low = rule::term(d, convert<lane, T>(d, hn::LowerHalf(half, x)));
      const Total high = rule::term(d, convert<lane, T>(d, hn::UpperHalf(half, x)));
      total = rule::combine(d, total, rule::combine(d, low, high));
#endif
    } else {
      total = rule::combine(d, total, rule::term(d, convert<lane, T>(d, x)));
    }
  }

  template <class Total>
  static HWY_INLINE void finish(Total totals, std::byte* state, index_t count) {
    const hn::CappedTag<lane, 1> one;
    HWY_ALIGN lane lanes[hn::MaxLanes(total_tag{})];
    hn::Store(totals, total_tag{}, lanes);
    auto total = hn::Set(one, lanes[0]);
    for (std::size_t k = 1; k < hn::Lanes(total_tag{}); ++k) {
      total = rule::combine(one, total, hn::Set(one, lanes[k]));
    }
    using batch = state_batch<total_t<lane>>;
    *reinterpret_cast<total_t<lane>*>(state) = hn::GetLane(total);
    *reinterpret_cast<total_t<lane>*>(state + offsetof(batch, spread)) = 0;
    *reinterpret_cast<double*>(state + offsetof(batch, count)) = static_cast<double>(count);
  }

  template <class Narrow>
  static HWY_INLINE auto mask_for(Narrow narrow, hn::Mask<D> mask) {
    if constexpr (sizeof(hn::TFromD<Narrow>) == sizeof(hn::TFromD<D>)) {
      return hn::RebindMask(narrow, mask);
    } else {
      return to_mask(narrow, from_mask(D{}, mask));
    }
  }
};

template <class Form>
struct loop;

template <int Inputs, class... Shared, class... Results>
struct loop<loop_form<Inputs, scope<Shared...>, Results...>> {
  static constexpr form_size size = loop_form<Inputs, scope<Shared...>, Results...>::size;
  using D = hn::ScalableTag<std::conditional_t<size.wide, double, float>>;

  template <class Result>
  using writer = result_writer<Result, D>;
  template <class Form>
  using part = evaluator<Form, scope<Shared...>>;

  static void run(const loop_call& call) {
    if constexpr (size.grouped != 0) {
      const loop_pointer* const inputs = call.operands + sizeof...(Results);
      index_t strides = 0;
      for (auto left = size.grouped; left != 0; left &= left - 1)
        strides |= inputs[std::countr_zero(left)].column_stride;
      if (strides == 0) return run_rows<true>(call);
    }
    run_rows<false>(call);
  }

 private:
  template <bool ByRows>
  static HWY_INLINE void run_rows(const loop_call call) {
    HWY_ALIGN std::byte spare[Inputs * row_start<D, ByRows>::spare_bytes];
    prefetch_run ahead = call.ahead;
    for (index_t row = 0; row < call.rows; ++row) {
      cursor<ByRows> cursors[std::size_t{Inputs}];
      const row_start<D, ByRows> starts{call.operands + sizeof...(Results), row, cursors, spare};
      (part<Shared>::start(starts), ...);
      (part<typename writer<Results>::computed>::start(starts), ...);
      run_row(call, row, cursors, ahead, std::index_sequence_for<Results...>{},
              writer<Results>::start()...);
    }
  }

  template <std::size_t... R, class... Totals>
  static HWY_INLINE void run_row(const loop_call& call, index_t row, auto* cursors,
                                 prefetch_run& ahead, std::index_sequence<R...>, Totals... totals) {
    constexpr std::make_index_sequence<std::size_t{Inputs}> each_input;
    const D d;
    const auto lanes = static_cast<index_t>(hn::Lanes(d));
    const index_t last = call.columns - lanes;
    std::byte* const to[] = {call.operands[R].data + row * call.operands[R].row_stride...};
    auto seen = hn::FirstN(d, static_cast<std::size_t>(call.filler));
    for (index_t column = 0;;) {
      step<Totals...>::template run<R...>(scope<Shared...>{}, cursors, seen, to, column, totals...);
      advance(cursors, lanes, each_input);
      if constexpr (size.cost >= least_fetching_cost) ahead.fetch();
      column += lanes;
      if (HWY_LIKELY(column <= last)) continue;
      if (HWY_LIKELY(column == call.columns)) break;
      // The tail is a whole vector that ends with the row.
      seen = hn::FirstN(d, static_cast<std::size_t>(column - last));
      advance(cursors, last - column, each_input);
      column = last;
    }
    (writer<Results>::finish(totals, to[R], call.columns - call.filler), ...);
  }

  template <std::size_t... Input>
  static HWY_INLINE void advance(auto* cursors, index_t columns, std::index_sequence<Input...>) {
    ((cursors[Input].next += columns * cursors[Input].column_stride), ...);
  }

  /// One vector of every result. Each call computes the first shared value that is still missing.
  template <class... Totals>
  struct step {
    template <std::size_t... R, class Next, class... Later, class... Values>
    static HWY_INLINE void run(scope<Next, Later...>, const auto* cursors, hn::Mask<D> seen,
                               std::byte* const* to, index_t column, Totals&... totals,
                               Values... values) {
      run<R...>(scope<Later...>{}, cursors, seen, to, column, totals..., values...,
                part<Next>::at(D{}, cursors, values...));
    }

    template <std::size_t... R, class... Values>
    static HWY_INLINE void run(scope<>, const auto* cursors, hn::Mask<D> seen, std::byte* const* to,
                               index_t column, Totals&... totals, Values... values) {
      write<R...>(seen, to, column, totals...,
                  part<typename writer<Results>::computed>::at(D{}, cursors, values...)...);
    }

    /// Nothing is stored until everything is computed, since a result may replace an input.
    template <std::size_t... R, class... Vectors>
    static HWY_INLINE void write(hn::Mask<D> seen, std::byte* const* to, index_t column,
                                 Totals&... totals, Vectors... x) {
      (writer<Results>::take(x, seen, to[R], column, totals), ...);
    }
  };
};

template <class Form>
loop_kernel make_loop() {
  using generated = loop<Form>;
  return {&generated::run, static_cast<index_t>(hn::Lanes(typename generated::D{})),
          Form::size.cost, Form::size.operations, Form::size.scalar};
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
