// Sequences of different lengths: `sequence_mask` overwrites padding, and `ragged` leaves it out.
// So does `causal`, for which all that lies above a diagonal is padding.
//
// The first two take one length for each sample. With `axis` 0 the samples lie on axis 1, and with
// any later axis on axis 0. Lengths have any numeric type; fractions truncate. A negative, NaN or
// infinite one throws at the start of a run.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {
namespace detail {
inline namespace WEFT_BUILD {

/// Throws unless there is one length for each sample.
constexpr void check_lengths(std::string_view who, shape_span x, shape_span lengths, int axis) {
  const index_t samples = x[checked_axis(who, axis, x.size()) == 0 ? 1 : 0];
  if (!may_equal(lengths[0], samples)) {
    fail(who, "lengths has shape ", lengths, ", but shape ", x, " with axis ", axis, " has ",
         samples, " samples");
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

struct sequence_mask_params {
  bool use_sequence_length = true;  ///< If false, `lengths` is neither read nor checked
  double value = 0.0;
  int axis = 0;
};

struct sequence_mask_op {
  static constexpr std::string_view name = "sequence_mask";
  static constexpr std::string_view needs = "there must be one length for each sample";
  sequence_mask_params parameters;

  template <class X, class Lengths>
  constexpr layout<compute_t<element_of<X>>, X::rank> infer(const X& x,
                                                            const Lengths& lengths) const {
    detail::checked_axis(name, parameters.axis, X::rank);
    if (parameters.use_sequence_length) {
      detail::check_lengths(name, x.shape(), lengths.shape(), parameters.axis);
      detail::number_as<compute_t<element_of<X>>>(name, parameters.value);
    }
    return {x.shape()};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context, const detail::operand& x,
                                                 const detail::operand& lengths) const {
    const detail::padded_operand values = add_conversion(context.into, x, context.type);
    if (!parameters.use_sequence_length) return values;
    const int axis = detail::checked_axis(name, parameters.axis, context.shape.size());
    return add_mask(context.into, add_padding(context.into, name, values, lengths, axis),
                    parameters.value);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto&, const auto& lengths) const {
    const auto masked = [&] { return cleared_like(g, ragged(g, lengths, parameters.axis)); };
    return std::tuple{detail::either(parameters.use_sequence_length, masked, [&] { return g; }),
                      no_gradient};
  }
};

struct ragged_op : view_op<false> {
  static constexpr std::string_view name = "ragged";
  static constexpr std::string_view needs = "there must be one length for each sample";
  struct {
    int axis;
  } parameters;

  template <class X, class Lengths>
  constexpr layout<element_of<X>, X::rank> infer(const X& x, const Lengths& lengths) const {
    detail::check_lengths(name, x.shape(), lengths.shape(), parameters.axis);
    return {x.shape()};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::padded_operand lower(const Context& context,
                                                        const detail::padded_operand& x,
                                                        const detail::operand& lengths) const {
    const int axis = detail::checked_axis(name, parameters.axis, context.shape.size());
    return add_padding(context.into, name, x, lengths, axis);
  }

  /// Throws if `inner` is ragged on this axis already.
  template <class X>
  constexpr void check_once([[maybe_unused]] const X& inner) const {
    if constexpr (detail::ragged_operand<X>) {
      if constexpr (node_of<X, ragged_op>) {
        if (detail::checked_axis(name, inner.parameters().axis, X::rank) ==
            detail::checked_axis(name, parameters.axis, X::rank))
          detail::fail(name, "axis ", parameters.axis, " is ragged already");
      }
      check_once(inner.template child<0>());
    }
  }

  WEFT_PER_BUILD static auto vjp(const auto& g, const auto& y, const auto&, const auto&) {
    return std::tuple{cleared_like(g, y), no_gradient};
  }
};

struct causal_op : view_op<false> {
  static constexpr std::string_view name = "causal";

  template <class X, class Offset>
  static constexpr layout<element_of<X>, X::rank> infer(const X& x, const Offset&) {
    return {x.shape()};
  }

  template <class Context>
  WEFT_PER_BUILD static constexpr detail::padded_operand lower(const Context& context,
                                                               const detail::padded_operand& x,
                                                               const detail::operand& offset) {
    return add_padding(context.into, name, x, offset, x.rank() - 1);
  }

  WEFT_PER_BUILD static auto vjp(const auto& g, const auto& y, const auto&, const auto&) {
    return std::tuple{cleared_like(g, y), no_gradient};
  }
};

/// Zeros where `causal` has padding.
struct causal_mask_op {
  static constexpr std::string_view name = "causal_mask";

  template <class X, class Offset>
  static constexpr layout<compute_t<element_of<X>>, X::rank> infer(const X& x, const Offset&) {
    return {x.shape()};
  }

  template <class Context>
  WEFT_PER_BUILD static constexpr detail::operand lower(const Context& context,
                                                        const detail::operand& x,
                                                        const detail::operand& offset) {
    return add_mask(
        context.into,
        causal_op::lower(context, add_conversion(context.into, x, context.type), offset), 0);
  }

  WEFT_PER_BUILD static auto vjp(const auto& g, const auto&, const auto&, const auto& offset) {
    return std::tuple{cleared_like(g, make_node(causal_op{}, g, offset)), no_gradient};
  }
};

namespace detail {

template <class X>
inline constexpr bool is_causal = false;

template <class Op, class X, class Lengths>
  requires ragged_operand<node<Op, X, Lengths>>
inline constexpr bool is_causal<node<Op, X, Lengths>> =
    std::derived_from<Op, causal_op> || is_causal<X>;

}  // namespace detail

inline namespace WEFT_BUILD {

/// `x` where the position on `axis` is below its sample's length, and `value` elsewhere.
template <detail::subject X, class Lengths,
          detail::given<sequence_mask_params> Parameters = sequence_mask_params>
WEFT_BUILDS auto sequence_mask(const X& x, const Lengths& lengths, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("sequence_mask", X)
  WEFT_REQUIRE_OPERANDS("sequence_mask", Lengths)
  WEFT_REQUIRE(rank_of<X> >= 2 && rank_of<Lengths> == 1,
               "sequence_mask: x needs rank 2 or more and lengths rank 1; use reshape.")
  return make_node(detail::op_with<sequence_mask_op>(parameters), x, lengths);
}

WEFT_BINARY_FORMS(sequence_mask, sequence_mask_params)

/// Tells the statistic or `gemm2` that takes it to leave padding out. Nests, once for each axis.
template <detail::subject X, class Lengths, detail::given<int> Axis>
WEFT_BUILDS auto ragged(const X& x, const Lengths& lengths, const Axis& axis) {
  WEFT_REQUIRE_OPERANDS("ragged", detail::dense_t<X>)
  WEFT_REQUIRE_OPERANDS("ragged", Lengths)
  WEFT_REQUIRE(rank_of<X> >= 2 && rank_of<Lengths> == 1,
               "ragged: x needs rank 2 or more and lengths rank 1; use reshape.")
  {
    const ragged_op op{{}, {static_cast<int>(axis)}};
    op.check_once(x);
    if constexpr (detail::is_known<Axis>) {
      return make_node(known<ragged_op{{}, {Axis::value}}>, x, lengths);
    } else {
      return make_node(op, x, lengths);
    }
  }
}

template <class Lengths, detail::given<int> Axis>
WEFT_BUILDS auto ragged(const Lengths& lengths, const Axis& axis) {
  return WEFT_ADAPT(ragged, lengths, axis);
}

/// Like `ragged`, with which it nests: over the last two axes, entry (i, j) is padding unless
/// `j <= i + offset`. `offset` is an integer, or an integer tensor of rank 0 that each run reads.
template <detail::subject X, class Offset>
WEFT_BUILDS auto causal(const X& x, const Offset& offset) {
  WEFT_REQUIRE_OPERANDS("causal", detail::dense_t<X>)
  WEFT_REQUIRE_OPERANDS("causal", Offset)
  WEFT_REQUIRE(rank_of<X> >= 2, "causal: x needs rank 2 or more; use reshape.")
  WEFT_REQUIRE(!detail::is_causal<X>, "causal: x is causal already; say it once.")
  WEFT_REQUIRE(
      rank_of<Offset> == 0 && detail::operand_class_of<Offset>.type <= detail::type_class::uint64,
      "causal: the offset must be an integer, or an integer tensor of rank 0.")
  return make_node(detail::known_op<causal_op>{}, x, detail::hold_as<index_t>("causal", offset));
}

/// With the offset that makes the last row whole. Given an offset instead, it is the adaptor.
template <class X>
WEFT_BUILDS auto causal(const X& x) {
  if constexpr (rank_of<X> >= 2) {
    return weft::causal(x, x.shape()[X::rank - 1] - x.shape()[X::rank - 2]);
  } else if constexpr (number<X> || (expression<X> && rank_of<X> == 0 && !detail::any_invalid<X>)) {
    return WEFT_ADAPT(causal, x);
  } else {
    return weft::causal(x, 0);
  }
}

inline auto causal() {
  return adaptor([](auto x) { return weft::causal(x); });
}

/// `x` without the `ragged` or `causal` around it, if there is any.
template <expression X>
constexpr const detail::dense_t<X>& without_padding(const X& x) {
  if constexpr (detail::ragged_operand<X>) {
    return without_padding(x.template child<0>());
  } else {
    return x;
  }
}

/// `y`, ragged wherever `x` is.
template <expression Y, expression X>
constexpr auto padded_like(const Y& y, const X& x) {
  if constexpr (detail::ragged_operand<X>) {
    return make_node(x.op(), padded_like(y, x.template child<0>()), x.template child<1>());
  } else {
    return detail::hold(y);
  }
}

/// `y`, with zeros wherever `x` has padding.
template <expression Y, expression X>
constexpr auto masked_like(const Y& y, const X& x) {
  if constexpr (node_of<X, causal_op>) {
    return make_node(causal_mask_op{}, masked_like(y, x.template child<0>()),
                     x.template child<1>());
  } else if constexpr (detail::ragged_operand<X>) {
    return weft::sequence_mask(masked_like(y, x.template child<0>()), x.template child<1>(),
                               {.axis = x.parameters().axis});
  } else {
    return detail::hold(y);
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft
