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

/// Where a stretch of a row leaves one result.
struct outlet {
  std::byte* to;
  const std::byte* totals;  ///< If set, those of a statistic's columns before this row
};

/// What a loop does with one of its results. This kind is stored, and its two totals are unused.
template <class Form, class D>
struct result_writer {
  using T = typename Form::value_type;
  using computed = Form;
  static constexpr bool is_stored = true;

  static HWY_INLINE index_t column_stride(const loop_pointer&) { return sizeof(T); }
  static HWY_INLINE auto start() { return hn::Zero(D{}); }
  static HWY_INLINE void take(auto x, outlet out, index_t i, auto&, auto&) {
    store(x, D{}, reinterpret_cast<T*>(out.to) + i);
  }
  static HWY_INLINE void forget(index_t, auto&, auto&) {}
  static HWY_INLINE void place_tail(const std::byte* tail, std::byte* to) {
    std::memcpy(to, tail, hn::Lanes(D{}) * sizeof(T));
  }
  static HWY_INLINE void finish(auto, auto, std::byte*, index_t) {}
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
  static constexpr bool is_stored = false;

  /// Whether a vector of elements widens to two vectors of `lane`s. If not, `high` is unused.
  static constexpr bool halves = sizeof(lane) > sizeof(hn::TFromD<D>) && HWY_TARGET != HWY_SCALAR;
  using total_tag = std::conditional_t<halves, hn::ScalableTag<lane>, hn::Rebind<lane, D>>;
  using total = hn::Vec<total_tag>;
  static constexpr total_tag d{};

  /// Zero unless each column has a total of its own.
  static HWY_INLINE index_t column_stride(const loop_pointer& result) {
    return keeps_totals<lane> && result.column_stride != 0 ? sizeof(lane) : 0;
  }

  static HWY_INLINE total start() { return pinned(d, hn::Set(d, rule::identity)); }

  static HWY_INLINE void take(auto x, outlet out, index_t i, total& low,
                              [[maybe_unused]] total& high) {
    if constexpr (halves) {
#if HWY_TARGET != HWY_SCALAR
      const hn::Half<tag_t<T, D>> half;
      add(convert<lane, T>(d, hn::LowerHalf(half, x)), out, i, low);
      add(convert<lane, T>(d, hn::UpperHalf(half, x)), out, i + static_cast<index_t>(hn::Lanes(d)),
          high);
#endif
    } else {
      add(convert<lane, T>(d, x), out, i, low);
    }
  }

  static HWY_INLINE void add(total x, outlet out, index_t i, total& of_row) {
    if (!keeps_totals<lane> || out.totals == nullptr) {
      of_row = rule::combine(d, of_row, rule::term(d, x));
      return;
    }
    // The layout decides whether the element is stored first, which must not change the bits.
    if constexpr (std::same_as<T, double>) x = rounded_here(d, x);
    const total term = rule::term(d, x);
    const total above = hn::LoadU(d, reinterpret_cast<const lane*>(out.totals) + i);
    hn::StoreU(rule::combine(d, above, term), d, reinterpret_cast<lane*>(out.to) + i);
  }

  /// Drops what the first `count` lanes have taken so far.
  static HWY_INLINE void forget(index_t count, total& low, total& high) {
    const auto in_low = std::min(static_cast<std::size_t>(count), hn::Lanes(d));
    low = hn::IfThenElse(hn::FirstN(d, in_low), start(), low);
    high = hn::IfThenElse(hn::FirstN(d, static_cast<std::size_t>(count) - in_low), start(), high);
  }

  static HWY_INLINE void place_tail(const std::byte* tail, std::byte* to) {
    std::memcpy(to, tail, hn::Lanes(D{}) * sizeof(lane));
  }

  static HWY_INLINE void finish(total low, total high, std::byte* state, index_t count) {
    if constexpr (halves) low = rule::combine(d, low, high);
#if HWY_TARGET != HWY_SCALAR
    for (std::size_t width = hn::Lanes(d); width > 1; width /= 2)
      low = rule::combine(d, hn::ConcatEven(d, low, low), hn::ConcatOdd(d, low, low));
#endif
    using batch = state_batch<total_t<lane>>;
    *reinterpret_cast<total_t<lane>*>(state) = hn::GetLane(low);
    *reinterpret_cast<double*>(state + offsetof(batch, count)) = static_cast<double>(count);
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
  template <class Result>
  using total = decltype(writer<Result>::start());

  static constexpr bool only_stores = (writer<Results>::is_stored && ...);

  template <bool ByRows>
  static HWY_INLINE void run_rows(const loop_call call) {
    // A statistic takes so many instructions that the CPU does not reach its next loads in time.
    constexpr reading mode{.by_rows = ByRows, .fetches = !only_stores};
    HWY_ALIGN std::byte spare[Inputs * most_repeated_vectors * vector_bytes<D>];
    const bool is_long =
        call.columns >= 4 * most_repeated_vectors * static_cast<index_t>(hn::Lanes(D{}));
    const index_t repeats = is_long ? most_repeated_vectors : least_repeated_vectors;
    prefetch_run ahead = call.ahead;
    for (index_t row = 0; row < call.rows; ++row) {
      cursor<mode> cursors[std::size_t{Inputs}];
      index_t reach = call.columns;
      const row_start<D, mode> starts{
          call.operands + sizeof...(Results), row, cursors, spare, repeats, reach};
      (part<Shared>::start(starts), ...);
      (part<typename writer<Results>::computed>::start(starts), ...);
      run_row(call, row, cursors, reach, ahead, std::index_sequence_for<Results...>{},
              writer<Results>::start()..., writer<Results>::start()...);
    }
  }

  /// Goes through a row in stretches, within which one index serves all operands. The tail is a
  /// whole vector that ends with the row. It is computed before the vector that it overlaps and
  /// stored after it, so that it reads nothing that the loop has written.
  template <std::size_t... R>
  static HWY_INLINE void run_row(const loop_call& call, index_t row, auto* cursors, index_t reach,
                                 prefetch_run& ahead, std::index_sequence<R...> each,
                                 total<Results>... low, total<Results>... high) {
    constexpr std::make_index_sequence<std::size_t{Inputs}> each_input;
    const auto lanes = static_cast<index_t>(hn::Lanes(D{}));
    const index_t whole = (call.columns - call.filler) & -lanes;
    const index_t last = call.columns - lanes;
    const bool has_tail = whole != call.columns;
    std::byte* const rows[] = {call.operands[R].data + row * call.operands[R].row_stride...};
    const index_t strides[] = {writer<Results>::column_stride(call.operands[R])...};
    HWY_ALIGN std::byte tails[sizeof...(R)][2 * vector_bytes<D>];
    // A statistic can forget the lanes that overlap only while it has taken nothing else.
    index_t stop = !has_tail                                               ? whole
                   : only_stores && whole > least_repeated_vectors * lanes ? whole - lanes
                                                                           : 0;
    for (index_t done = 0, position = 0;;) {
      const bool is_tail = done == stop;
      const index_t start = is_tail ? last : done;
      const index_t count = is_tail ? lanes : std::min(reach, stop - done);
      if (start != position) advance(cursors, start - std::exchange(position, start), each_input);
      const outlet to[] = {{is_tail ? tails[R] : rows[R] + done * strides[R],
                            strides[R] == 0 ? nullptr : rows[R] + start * strides[R]}...};
      index_t i = 0;
      do {
        step(each, scope<Shared...>{}, cursors, i, to, low..., high...);
        if constexpr (size.cost >= least_fetching_cost) ahead.fetch();
      } while ((i += lanes) < count);
      if (is_tail) {
        (writer<Results>::forget(whole - last + call.filler, low, high), ...);
        stop = whole;
      } else {
        done += count;
      }
      if (done == whole) break;
    }
    ((strides[R] == 0 ? writer<Results>::finish(low, high, rows[R], call.columns - call.filler)
      : has_tail      ? writer<Results>::place_tail(tails[R], rows[R] + last * strides[R])
                      : void()),
     ...);
  }

  template <std::size_t... Input>
  static HWY_INLINE void advance(auto* cursors, index_t columns, std::index_sequence<Input...>) {
    ((cursors[Input].next += columns * cursors[Input].column_stride), ...);
  }

  /// One vector of every result. Each call computes the first shared value that is still missing.
  template <class Next, class... Later, class... Values>
  static HWY_INLINE void step(auto each, scope<Next, Later...>, const auto* cursors, index_t i,
                              const outlet* to, total<Results>&... low, total<Results>&... high,
                              Values... values) {
    step(each, scope<Later...>{}, cursors, i, to, low..., high..., values...,
         part<Next>::at(D{}, cursors, i, values...));
  }

  template <class... Values>
  static HWY_INLINE void step(auto each, scope<>, const auto* cursors, index_t i, const outlet* to,
                              total<Results>&... low, total<Results>&... high, Values... values) {
    write(each, i, to, low..., high...,
          part<typename writer<Results>::computed>::at(D{}, cursors, i, values...)...);
  }

  /// Nothing is stored until everything is computed, since a result may replace an input.
  template <std::size_t... R, class... Vectors>
  static HWY_INLINE void write(std::index_sequence<R...>, index_t i, const outlet* to,
                               total<Results>&... low, total<Results>&... high, Vectors... x) {
    (writer<Results>::take(x, to[R], i, low, high), ...);
  }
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
