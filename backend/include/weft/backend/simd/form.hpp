// Forms: the types from which loops are generated.
//
// A form is elementwise work with its data taken out, so equal work in different trees compiles
// once. Its inputs carry their numbers, and so two equal forms within a loop are one value.
#pragma once

#include <weft/backend/abi/elementwise_op.hpp>
#include <weft/backend/abi/statistic.hpp>

namespace weft::detail {

/// What can be added up over the parts of a form.
struct form_size {
  int inputs = 0;   ///< Counted once for each time that they are read
  int streams = 0;  ///< Those of them that are not uniform
  int operations = 0;
  int cost = 0;
  int costly = 0;             ///< Operations of `least_costly` or more
  int shared = 0;             ///< Uses of a value that is computed once
  bool wide = false;          ///< Some value has 64-bit lanes
  bool scalar = false;        ///< Some op handles one element at a time
  std::uint64_t grouped = 0;  ///< A bit for the number of each grouped input

  constexpr form_size operator+(const form_size& b) const {
    return {inputs + b.inputs, streams + b.streams, operations + b.operations,
            cost + b.cost,     costly + b.costly,   shared + b.shared,
            wide || b.wide,    scalar || b.scalar,  grouped | b.grouped};
  }
};

/// An op that costs this much is worth a second copy of a loop's code, to avoid repeating it.
inline constexpr int least_costly = 8;

/// Forms in the order in which they are computed.
template <class... Forms>
struct scope {
  static constexpr form_size size = (form_size{} + ... + Forms::size);
};

template <class T, class... Parts>
struct form_of {
  using value_type = T;
  using children = scope<Parts...>;
  static constexpr form_size parts =
      (form_size{.wide = sizeof(compute_t<T>) == 8} + ... + Parts::size);
};

/// The number of every input until the loop that holds it is known.
inline constexpr int unnumbered = -1;

/// How an input varies. A loop with grouped inputs has a second body, which keeps them in
/// registers, for when each has one value in a row.
enum class varying { freely, by_groups, never };

template <class T, varying How, int Number = unnumbered>
struct input : form_of<T> {
  static constexpr bool is_grouped = How == varying::by_groups && Number >= 0 && Number < 64;
  static constexpr form_size size =
      input::parts + form_size{.inputs = 1,
                               .streams = How == varying::never ? 0 : 1,
                               .grouped = is_grouped ? std::uint64_t{1} << (Number & 63) : 0};
};

template <class To, class Form>
struct converted : form_of<To, Form> {
  static constexpr form_size size = converted::parts;
};

/// `Op` on operands of type `Operand`. An op with members reads them through input `State`.
template <class Op, class Result, class Operand, int State, class... Forms>
struct applied : form_of<Result, Forms...> {
  static constexpr form_size size =
      applied::parts + form_size{.inputs = std::is_empty_v<Op> ? 0 : 1,
                                 .operations = 1,
                                 .cost = Op::cost,
                                 .costly = Op::cost >= least_costly ? 1 : 0,
                                 .wide = Op::wide,
                                 .scalar = Op::scalar};
};

/// `a * b + c` and `a + b * c`, with one rounding where the CPU can.
struct multiply_add_op : elementwise_op<> {};
struct add_multiply_op : elementwise_op<> {};

/// A use of a value that the loop computes once, ahead of its results.
template <class Form>
struct shared : form_of<typename Form::value_type> {
  static constexpr form_size size{.shared = 1};
};

template <class Form>
inline constexpr bool ends_costly = false;
template <class Op, class Result, class Operand, int State, class... Forms>
inline constexpr bool ends_costly<applied<Op, Result, Operand, State, Forms...>> =
    Op::cost >= least_costly;
template <class Form>
inline constexpr bool ends_costly<shared<Form>> = ends_costly<Form>;

/// A result that is not stored: the loop takes a statistic of each row of it.
template <summary Kind, class Form>
struct pooled : form_of<typename Form::value_type, Form> {
  static constexpr form_size size = pooled::parts + form_size{.operations = 1, .cost = 2};
};

/// A whole loop: how many inputs it has, the values that it shares, and its results.
template <int Inputs, class Shared, class... Results>
struct loop_form {
  static constexpr form_size size = (Shared::size + ... + Results::size);
};

}  // namespace weft::detail
