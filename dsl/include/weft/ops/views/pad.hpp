// `pad`: lengthens one axis at both ends.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {

enum class pad_mode {
  constant,
  edge,     ///< Repeats the first and last elements
  reflect,  ///< Mirrors about them
};

constexpr std::string_view name_of(pad_mode mode) {
  return mode == pad_mode::constant ? "constant" : mode == pad_mode::edge ? "edge" : "reflect";
}

struct pad_params {
  double value = 0.0;
  pad_mode mode = pad_mode::constant;
};

/// Its second child is the value.
struct pad_op {
  static constexpr std::string_view name = "pad";
  struct {
    index_t axis, before, after;
    pad_mode mode;
  } parameters;

  detail::dims shape_for(detail::shape_span shape) const;

  template <class X, class Value>
  layout<element_of<Value>, X::rank> infer(const X& x, const Value&) const {
    return {detail::to_array<X::rank>(shape_for(x.shape()))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x,
                        const detail::operand& value) const;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto&) const {
    const int axis = detail::checked_axis(name, parameters.axis, x.rank);
    const auto inside = [&] {
      return among_zeros(g, axis, x.shape().begin()[axis], -parameters.before);
    };
    const auto folded = [&] {
      const pad_op along{{0, parameters.before, parameters.after, parameters.mode}};
      const auto read = make_node(along, indices_along(x, axis), scalar<index_t>(0));
      return known_like(scattered_like(x, read, g, axis), g,
                        detail::same_axes.stretching(axis, {.margin = parameters.before}));
    };
    return std::tuple{detail::either(parameters.mode == pad_mode::constant, inside, folded),
                      no_gradient};
  }
};

inline namespace WEFT_BUILD {

/// `x` with `before` and `after` more elements on `axis`, as in NumPy. Throws for a negative
/// amount.
template <detail::subject X>
  requires(!std::same_as<X, extent>)
auto pad(const X& x, extent axis, extent before, extent after, const pad_params& parameters = {}) {
  WEFT_REQUIRE_OPERANDS("pad", X)
  WEFT_REQUIRE(rank_of<X> >= 1, "pad: x needs rank 1 or more; use reshape.")
  return make_node(pad_op{{axis.value, before.value, after.value, parameters.mode}}, x,
                   detail::hold_as<compute_t<element_of<X>>>("pad", parameters.value));
}

inline auto pad(extent axis, extent before, extent after, const pad_params& parameters = {}) {
  return WEFT_ADAPT(pad, axis, before, after, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
