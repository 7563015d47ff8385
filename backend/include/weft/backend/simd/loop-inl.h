// Generates one Highway loop from a form.
// Hana stays out of here: vectors passed through its algorithms lose their target.
#if defined(WEFT_VECTOR_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_VECTOR_LOOP_INL_H
#undef WEFT_VECTOR_LOOP_INL_H
#else
#define WEFT_VECTOR_LOOP_INL_H
#endif

#include <weft/backend/simd/ops-inl.h>
#include <weft/backend/abi/build_tag.hpp>
#include <weft/backend/abi/loop.hpp>
#include <weft/backend/simd/form.hpp>

#include <cstring>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// The loop's private copy of one input. No store can alias it, so it lives in registers.
struct cursor {
  const std::byte* next = nullptr;
  index_t column_stride = 0;
  std::uint64_t uniform_bits = 0;
};

template <std::size_t... Input>
HWY_INLINE void advance(cursor* cursors, index_t columns, std::index_sequence<Input...>) {
  ((cursors[Input].next += columns * cursors[Input].column_stride), ...);
}

/// `start` fills the cursors of a form's inputs, which begin at number `First`.
/// `at` computes one vector; `values` are those of the names in `Scope`.
template <class Form, int First, class Scope = scope<>>
struct evaluator;

template <class T, int First, class Scope>
struct evaluator<streamed<T>, First, Scope> {
  static HWY_INLINE void start(cursor* cursors, const loop_input* inputs, index_t row) {
    cursors[First].next = inputs[First].data + row * inputs[First].row_stride;
    cursors[First].column_stride = inputs[First].column_stride;
  }

  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const cursor* cursors, Values...) {
    return load(d, reinterpret_cast<const T*>(cursors[First].next));
  }
};

template <class T, int First, class Scope>
struct evaluator<uniform<T>, First, Scope> {
  static HWY_INLINE void start(cursor* cursors, const loop_input* inputs, index_t row) {
    T value;
    std::memcpy(&value, inputs[First].data + row * inputs[First].row_stride, sizeof value);
    const auto lane = std::same_as<T, bool> ? -static_cast<lane_t<T>>(value) : lane_t<T>(value);
    std::memcpy(&cursors[First].uniform_bits, &lane, sizeof lane);
  }

  template <class D, class... Values>
  static HWY_INLINE auto at(D, const cursor* cursors, Values...) {
    lane_t<T> lane;
    std::memcpy(&lane, &cursors[First].uniform_bits, sizeof lane);
    return hn::Set(tag_t<T, D>{}, lane);
  }
};

template <class Name, class T, int First, class Innermost, class... Outer>
struct evaluator<named<Name, T>, First, scope<Innermost, Outer...>> {
  static HWY_INLINE void start(cursor*, const loop_input*, index_t) {}

  template <class D, class Value, class... Values>
  static HWY_INLINE auto at(D d, const cursor* cursors, Value value, Values... values) {
    if constexpr (std::same_as<Name, Innermost>) {
      return value;
    } else {
      return evaluator<named<Name, T>, First, scope<Outer...>>::at(d, cursors, values...);
    }
  }
};

template <class To, class Form, int First, class Scope>
struct evaluator<converted<To, Form>, First, Scope> : evaluator<Form, First, Scope> {
  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const cursor* cursors, Values... values) {
    return convert<To, typename Form::value_type>(
        d, evaluator<Form, First, Scope>::at(d, cursors, values...));
  }
};

/// The evaluators of sibling forms.
template <int First, class Scope, class Indices, class... Forms>
struct siblings;

template <int First, class Scope, std::size_t... Index, class... Forms>
struct siblings<First, Scope, std::index_sequence<Index...>, Forms...> {
  static HWY_INLINE void start(cursor* cursors, const loop_input* inputs, index_t row) {
    (evaluator<Forms, First + inputs_before<Index, Forms...>, Scope>::start(cursors, inputs, row),
     ...);
  }

  template <class Operand, class Op, class D, class... Values>
  static HWY_INLINE auto feed(const Op& op, D d, const cursor* cursors, Values... values) {
    return apply(weft::HWY_NAMESPACE::target{}, op, tag_t<Operand, D>{},
                 evaluator<Forms, First + inputs_before<Index, Forms...>, Scope>::at(d, cursors,
                                                                                     values...)...);
  }

  template <class Body, class D, class... Values>
  static HWY_INLINE auto bind(D d, const cursor* cursors, Values... values) {
    return Body::at(d, cursors,
                    evaluator<Forms, First + inputs_before<Index, Forms...>, Scope>::at(
                        d, cursors, values...)...,
                    values...);
  }
};

template <class Op, class Result, class Operand, class... Forms, int First, class Scope>
struct evaluator<applied<Op, Result, Operand, Forms...>, First, Scope> {
  using operands = siblings<First, Scope, std::index_sequence_for<Forms...>, Forms...>;
  static constexpr int state = (First + ... + Forms::inputs);

  static HWY_INLINE void start(cursor* cursors, const loop_input* inputs, index_t row) {
    operands::start(cursors, inputs, row);
    if constexpr (state_inputs<Op> > 0) cursors[state].next = inputs[state].data;
  }

  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const cursor* cursors, Values... values) {
    if constexpr (state_inputs<Op> > 0) {
      const Op& op = *reinterpret_cast<const Op*>(cursors[state].next);
      return operands::template feed<Operand>(op, d, cursors, values...);
    } else {
      return operands::template feed<Operand>(Op{}, d, cursors, values...);
    }
  }
};

template <class... Names, class Body, class... Forms, int First, class... Outer>
struct evaluator<bound<scope<Names...>, Body, Forms...>, First, scope<Outer...>> {
  using body = evaluator<Body, First, scope<Names..., Outer...>>;
  using arguments =
      siblings<First + Body::inputs, scope<Outer...>, std::index_sequence_for<Forms...>, Forms...>;

  static HWY_INLINE void start(cursor* cursors, const loop_input* inputs, index_t row) {
    body::start(cursors, inputs, row);
    arguments::start(cursors, inputs, row);
  }

  template <class D, class... Values>
  static HWY_INLINE auto at(D d, const cursor* cursors, Values... values) {
    return arguments::template bind<body>(d, cursors, values...);
  }
};

/// A store rounds floats to half precision by itself, so a form that ends so can stop short.
template <class Form>
struct before_store : evaluator<Form, 0> {};

template <half_precision To, class Form>
  requires std::same_as<typename Form::value_type, float>
struct before_store<converted<To, Form>> : evaluator<Form, 0> {};

inline namespace WEFT_BUILD {

template <class Form>
using loop_tag = hn::ScalableTag<std::conditional_t<Form::wide, double, float>>;

template <class Form>
void loop(const loop_call& call) {
  using root = before_store<Form>;
  constexpr std::make_index_sequence<std::size_t{Form::inputs}> each_input;
  const loop_tag<Form> d;
  const auto lanes = static_cast<index_t>(hn::Lanes(d));
  const index_t last = call.columns - lanes;
  prefetch_run ahead = call.ahead;

  for (index_t row = call.first_row; row < call.rows; ++row) {
    cursor cursors[std::size_t{Form::inputs}];
    root::start(cursors, call.inputs, row);
    auto* output =
        reinterpret_cast<typename Form::value_type*>(call.output + row * call.output_stride);
    index_t column = 0;
    while (true) {
      do {
        store(root::at(d, cursors), d, output + column);
        advance(cursors, lanes, each_input);
        if constexpr (Form::cost >= least_fetching_cost) {
          ahead.fetch();
          __builtin_prefetch(reinterpret_cast<std::byte*>(output + column) + output_fetch_bytes, 0,
                             2);
        }
        column += lanes;
      } while (HWY_LIKELY(column <= last));
      if (HWY_LIKELY(column == last + lanes)) break;
      // The tail is a whole vector that ends with the row.
      advance(cursors, last - column, each_input);
      column = last;
    }
  }
}

template <class Form>
loop_kernel make_loop() {
  using anywhere = with_groups_as_t<streamed, Form>;
  using by_rows = with_groups_as_t<uniform, Form>;
  return {&loop<anywhere>, std::same_as<by_rows, Form> ? nullptr : &loop<by_rows>,
          static_cast<index_t>(hn::Lanes(loop_tag<Form>{})), Form::cost};
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
