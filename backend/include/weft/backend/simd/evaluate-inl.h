// Computes one vector of a form.
// Hana stays out of here: vectors that pass through its algorithms lose their target.
#if defined(WEFT_SIMD_EVALUATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_EVALUATE_INL_H
#undef WEFT_SIMD_EVALUATE_INL_H
#else
#define WEFT_SIMD_EVALUATE_INL_H
#endif

#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/abi/build_tag.hpp>
#include <weft/backend/abi/loop.hpp>
#include <weft/backend/simd/form.hpp>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// weft's vector maths, such as `math::exp(d, x)`, for use in `apply`.
namespace math = detail::HWY_NAMESPACE;

/// The first argument of `apply`, the vector code of an op. It leads lookup here, also to overloads
/// that come later, and keeps those of files with different flags apart.
template <class Build>
struct built_for {};
using target = built_for<detail::build_tag>;

template <class D, class V>
HWY_INLINE V apply(target, detail::multiply_add_op, D, V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

template <class D, class V>
HWY_INLINE V apply(target, detail::add_multiply_op, D, V a, V b, V c) {
  return hn::MulAdd(b, c, a);
}

}  // namespace weft::HWY_NAMESPACE

namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// How one body of a loop reads its inputs.
struct reading {
  bool by_rows;  ///< Every grouped input has one value in each row
  bool fetches;  ///< Each load prefetches `fetched_ahead` bytes on
};

inline constexpr index_t fetched_ahead = 2048;

/// The loop's private copy of one input. No store can alias it, so it lives in registers.
template <reading Mode>
struct cursor {
  const std::byte* next = nullptr;
  index_t column_stride = 0;
  std::uint64_t uniform_bits = 0;
};

/// Takes the place of the cursors in a routine, whose ports know their lanes at compile time.
template <class Access, index_t Vector>
struct port_reader {
  const typename Access::cursor& at;
};

template <int Number, reading Mode>
HWY_INLINE const void* state_of(const cursor<Mode>* cursors) {
  return cursors[Number].next;
}

template <int Number, class Access, index_t Vector>
HWY_INLINE const void* state_of(const port_reader<Access, Vector>* inputs) {
  return reinterpret_cast<const void*>(inputs->at.of[Number + 1]);
}

/// An input with one value for a whole row is read from so many vectors of it, again and again. A
/// long row takes the most, so that its loop is rarely interrupted.
inline constexpr index_t least_repeated_vectors = 4;
inline constexpr index_t most_repeated_vectors = 16;

/// Room for one vector of any type.
template <class D>
inline constexpr index_t vector_bytes = hn::MaxLanes(D{}) * sizeof(hn::TFromD<D>);

/// What the inputs need at the start of a row.
template <class D, reading Mode>
struct row_start {
  const loop_pointer* inputs;
  index_t row;
  cursor<Mode>* cursors;
  std::byte* spare;  ///< `most_repeated_vectors` for each input
  index_t repeats;   ///< How many of those to use
  index_t& reach;    ///< How many columns can be read before the cursors must move
};

/// `start` aims the cursors of a form's inputs at a row. `at` computes the vector that lies `i`
/// elements past the cursors, given the `values` of the forms in `Scope`.
template <class Form, class Scope>
struct evaluator;

template <class T, varying How, int Number, class Scope>
struct evaluator<input<T, How, Number>, Scope> {
  template <reading Mode>
  static constexpr bool in_register =
      How == varying::never || (Mode.by_rows && input<T, How, Number>::is_grouped);

  template <class D, reading Mode>
  static HWY_INLINE void start(const row_start<D, Mode>& row) {
    cursor<Mode>& own = row.cursors[Number];
    const loop_pointer& source = row.inputs[Number];
    const std::byte* const first =
        source.data + (How == varying::never ? 0 : row.row * source.row_stride);
    if constexpr (in_register<Mode>) {
      T value;
      std::memcpy(&value, first, sizeof value);
      const auto lane = std::same_as<T, bool> ? -static_cast<lane_t<T>>(value) : lane_t<T>(value);
      std::memcpy(&own.uniform_bits, &lane, sizeof lane);
    } else if (own = {first, source.column_stride}; own.column_stride == 0) {
      hwy::UnsignedFromSize<sizeof(T)> bits;
      std::memcpy(&bits, first, sizeof bits);
      const hn::Rebind<decltype(bits), D> d;
      std::byte* const repeated = row.spare + Number * most_repeated_vectors * vector_bytes<D>;
      const auto lanes = static_cast<index_t>(hn::Lanes(d));
      row.reach = row.repeats * lanes;
      for (index_t k = 0; k < row.reach; k += lanes)
        hn::StoreU(hn::Set(d, bits), d, reinterpret_cast<decltype(bits)*>(repeated) + k);
      own.next = repeated;
    }
  }

  template <class D, reading Mode, class... Values>
  static HWY_INLINE auto at([[maybe_unused]] D d, const cursor<Mode>* cursors,
                            [[maybe_unused]] index_t i, Values...) {
    if constexpr (in_register<Mode>) {
      lane_t<T> lane;
      std::memcpy(&lane, &cursors[Number].uniform_bits, sizeof lane);
      return hn::Set(tag_t<T, D>{}, lane);
    } else {
      const T* const elements = reinterpret_cast<const T*>(cursors[Number].next) + i;
      if constexpr (Mode.fetches) __builtin_prefetch(elements + fetched_ahead / sizeof(T));
      return load(d, elements);
    }
  }

  template <class D, class Access, index_t Vector, class... Values>
  static HWY_INLINE auto at(D, const port_reader<Access, Vector>* inputs, index_t, Values...) {
    return Access::template read<Number + 1, Vector>(inputs->at);
  }
};

template <class Form, class First, class... Rest>
struct evaluator<shared<Form>, scope<First, Rest...>> {
  static HWY_INLINE void start(const auto&) {}

  template <class D, class Value, class... Values>
  static HWY_INLINE auto at(D d, const auto* cursors, index_t i, Value value, Values... values) {
    if constexpr (std::same_as<Form, First>) {
      return value;
    } else {
      return evaluator<shared<Form>, scope<Rest...>>::at(d, cursors, i, values...);
    }
  }
};

template <class To, class Form, class Scope>
struct evaluator<converted<To, Form>, Scope> : evaluator<Form, Scope> {
  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const auto* cursors, index_t i, Values... values) {
    return convert<To, typename Form::value_type>(
        d, evaluator<Form, Scope>::at(d, cursors, i, values...));
  }
};

template <class Op, class Result, class Operand, int State, class... Forms, class Scope>
struct evaluator<applied<Op, Result, Operand, State, Forms...>, Scope> {
  static HWY_INLINE void start(const auto& row) {
    (evaluator<Forms, Scope>::start(row), ...);
    if constexpr (!std::is_empty_v<Op>) row.cursors[State].next = row.inputs[State].data;
  }

  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const auto* cursors, index_t i, Values... values) {
    return apply(weft::HWY_NAMESPACE::target{}, op(cursors), tag_t<Operand, D>{},
                 as_if_stored<Forms>(d, evaluator<Forms, Scope>::at(d, cursors, i, values...))...);
  }

  /// Some shapes give a costly operand a loop of its own, and the bits must be the same.
  template <class Form, class D, class V>
  static HWY_INLINE V as_if_stored(D, V x) {
    if constexpr (ends_costly<Form>) return rounded_here(tag_t<typename Form::value_type, D>{}, x);
    return x;
  }

  static HWY_INLINE decltype(auto) op([[maybe_unused]] const auto* cursors) {
    if constexpr (std::is_empty_v<Op>) {
      return Op{};
    } else {
      return *static_cast<const Op*>(state_of<State>(cursors));
    }
  }
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
