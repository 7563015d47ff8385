// Sequences of different lengths: `sequence_mask` overwrites padding, and `ragged` leaves it out.
//
// Both take one length for each sample. With `axis` 0 the samples lie on axis 1, and with any
// later axis on axis 0. Lengths have any numeric type; fractions truncate. A negative, NaN or
// infinite one throws at the start of a run.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {
namespace detail {

/// Throws unless there is one length for each sample.
void check_lengths(std::string_view who, shape_span x, shape_span lengths, int axis);

}  // namespace detail

struct sequence_mask_params {
  bool use_sequence_length = true;  ///< If false, `lengths` is neither read nor checked
  double value = 0.0;
  int axis = 0;
};

struct sequence_mask_op {
  static constexpr std::string_view name = "sequence_mask";
  sequence_mask_params parameters;

  template <class X, class Lengths>
  layout<compute_t<element_of<X>>, X::rank> infer(const X& x, const Lengths& lengths) const {
    detail::checked_axis(name, parameters.axis, X::rank);
    if (parameters.use_sequence_length) {
      detail::check_lengths(name, x.shape(), lengths.shape(), parameters.axis);
      detail::number_as<compute_t<element_of<X>>>(name, parameters.value);
    }
    return {x.shape()};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x,
                        const detail::operand& lengths) const;
};

struct ragged_op : view_op<false> {
  static constexpr std::string_view name = "ragged";
  struct {
    int axis;
  } parameters;

  template <class X, class Lengths>
  layout<element_of<X>, X::rank> infer(const X& x, const Lengths& lengths) const {
    detail::check_lengths(name, x.shape(), lengths.shape(), parameters.axis);
    check_once(x);
    return {x.shape()};
  }

  detail::padded_operand lower(const detail::lowering& context, const detail::padded_operand& x,
                               const detail::operand& lengths) const;

 private:
  template <class X>
  void check_once(const X& inner) const {
    if constexpr (detail::ragged_operand<X>) {
      if (detail::checked_axis(name, inner.parameters().axis, X::rank) ==
          detail::checked_axis(name, parameters.axis, X::rank)) {
        detail::fail(name, "axis ", parameters.axis, " is ragged already");
      }
      check_once(inner.template child<0>());
    }
  }
};

inline namespace WEFT_BUILD {

/// `x` where the position on `axis` is below its sample's length, and `value` elsewhere.
template <detail::subject X, class Lengths>
auto sequence_mask(const X& x, const Lengths& lengths,
                   const sequence_mask_params& parameters = {}) {
  WEFT_REQUIRE_OPERANDS("sequence_mask", X)
  WEFT_REQUIRE_OPERANDS("sequence_mask", Lengths)
  WEFT_REQUIRE(rank_of<X> >= 2 && rank_of<Lengths> == 1,
               "sequence_mask: x needs rank 2 or more and lengths rank 1; use reshape.")
  return make_node(sequence_mask_op{parameters}, x, lengths);
}

template <class Lengths>
auto sequence_mask(const Lengths& lengths, const sequence_mask_params& parameters = {}) {
  return WEFT_ADAPT(sequence_mask, lengths, parameters);
}

/// Tells the statistic or `gemm2` that takes it to leave padding out. Nests, once for each axis.
template <detail::subject X, class Lengths>
auto ragged(const X& x, const Lengths& lengths, int axis) {
  WEFT_REQUIRE_OPERANDS("ragged", detail::dense_t<X>)
  WEFT_REQUIRE_OPERANDS("ragged", Lengths)
  WEFT_REQUIRE(rank_of<X> >= 2 && rank_of<Lengths> == 1,
               "ragged: x needs rank 2 or more and lengths rank 1; use reshape.")
  return make_node(ragged_op{{}, {axis}}, x, lengths);
}

template <class Lengths>
auto ragged(const Lengths& lengths, int axis) {
  return WEFT_ADAPT(ragged, lengths, axis);
}

/// `x` without the `ragged` around it, if there is any.
template <expression X>
const detail::dense_t<X>& without_padding(const X& x) {
  if constexpr (detail::ragged_operand<X>) {
    return without_padding(x.template child<0>());
  } else {
    return x;
  }
}

/// `y`, ragged wherever `x` is.
template <expression Y, expression X>
auto padded_like(const Y& y, const X& x) {
  if constexpr (detail::ragged_operand<X>) {
    return make_node(x.op(), padded_like(y, x.template child<0>()), x.template child<1>());
  } else {
    return detail::hold(y);
  }
}

/// `y`, with zeros wherever `x` has padding.
template <expression Y, expression X>
auto masked_like(const Y& y, const X& x) {
  if constexpr (detail::ragged_operand<X>) {
    return weft::sequence_mask(masked_like(y, x.template child<0>()), x.template child<1>(),
                               {.axis = x.parameters().axis});
  } else {
    return detail::hold(y);
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft
