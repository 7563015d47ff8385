// Norms over the trailing axes. If `x` is ragged, padding is left out and comes out as 0.
#pragma once

#include <weft/ops/norms/normalize.hpp>

namespace weft {

struct layer_norm_params {
  double eps = 1e-5;
  int axis = -1;  ///< This axis and all after it are normalized
};

namespace detail {
inline namespace WEFT_BUILD {

/// Throws for bad parameters, and for weights that do not broadcast to the normalized axes.
constexpr grouping trailing_axes(std::string_view who, const layer_norm_params& parameters,
                                 shape_span x, std::initializer_list<shape_span> weights = {}) {
  check_epsilon(who, parameters.eps);
  const int axis = checked_axis(who, parameters.axis, x.size());
  const shape_span normalized = x.subspan(static_cast<std::size_t>(axis));
  dims target(x);
  std::fill_n(target.begin(), axis, 1);
  for (const shape_span weight : weights) {
    if (!stretches_to(weight, target)) {
      fail(who, "gamma or beta of shape ", weight, " does not broadcast to the normalized shape ",
           normalized);
    }
  }
  grouping groups{dims(static_cast<int>(x.size()), grouping::whole)};
  std::fill_n(groups.widths.begin(), axis, 1);
  return groups;
}

}  // namespace WEFT_BUILD
}  // namespace detail

struct layer_norm_op {
  static constexpr std::string_view name = "layer_norm";
  static constexpr std::string_view needs = "the weights must broadcast to the normalized axes";
  static constexpr bool is_pure = true;
  layer_norm_params parameters;

  template <class X, class Gamma, class Beta>
  constexpr layout<detail::real_t<X>, X::rank> infer(const X& x, const Gamma& gamma,
                                                     const Beta& beta) const {
    detail::trailing_axes(name, parameters, x.shape(), {gamma.shape(), beta.shape()});
    return {x.shape()};
  }

  template <class X, class Gamma, class Beta>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Gamma& gamma, const Beta& beta) const {
    using namespace detail;
    const standard_op<> standard{trailing_axes(name, parameters, x.shape()), parameters.eps};
    return masked_like(make_node(standard, x) * gamma + beta, x);
  }
};

struct rms_norm_op {
  static constexpr std::string_view name = "rms_norm";
  static constexpr std::string_view needs = "the weights must broadcast to the normalized axes";
  static constexpr bool is_pure = true;
  layer_norm_params parameters;

  template <class X, class Gamma>
  constexpr layout<detail::real_t<X>, X::rank> infer(const X& x, const Gamma& gamma) const {
    detail::trailing_axes(name, parameters, x.shape(), {gamma.shape()});
    return {x.shape()};
  }

  template <class X, class Gamma>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Gamma& gamma) const {
    using namespace detail;
    const grouping groups = trailing_axes(name, parameters, x.shape());
    const auto scale = summarized<summary::inverse_rms>(x, groups, parameters.eps);
    return masked_like(without_padding(x) * scale * gamma, x);
  }
};

inline namespace WEFT_BUILD {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta`. `gamma` and `beta` may be numbers.
template <detail::subject X, class Gamma, class Beta,
          detail::given<layer_norm_params> Parameters = layer_norm_params>
WEFT_BUILDS auto layer_norm(const X& x, const Gamma& gamma, const Beta& beta,
                            const Parameters& parameters) {
  using T = detail::real_t<X>;
  WEFT_REQUIRE_REAL("layer_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("layer_norm", detail::dense_t<X>, Gamma, Beta)
  WEFT_REQUIRE(rank_of<X> >= std::max({std::size_t{1}, rank_of<Gamma>, rank_of<Beta>}),
               "layer_norm: x needs rank 1 or more, and no less than gamma and beta; use reshape.")
  return make_node(detail::op_with<layer_norm_op>(parameters), x,
                   detail::hold_as<T>("layer_norm", gamma), detail::hold_as<T>("layer_norm", beta));
}

template <class Gamma, class Beta, detail::given<layer_norm_params> Parameters = layer_norm_params>
WEFT_BUILDS auto layer_norm(const Gamma& gamma, const Beta& beta, const Parameters& parameters) {
  return WEFT_ADAPT(layer_norm, gamma, beta, parameters);
}

WEFT_DEFAULT_PARAMETERS(layer_norm, layer_norm_params, 3)

/// `x / sqrt(mean(x * x) + eps) * gamma`. `gamma` may be a number.
template <detail::subject X, class Gamma,
          detail::given<layer_norm_params> Parameters = layer_norm_params>
WEFT_BUILDS auto rms_norm(const X& x, const Gamma& gamma, const Parameters& parameters) {
  WEFT_REQUIRE_REAL("rms_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("rms_norm", detail::dense_t<X>, Gamma)
  WEFT_REQUIRE(rank_of<X> >= std::max(std::size_t{1}, rank_of<Gamma>),
               "rms_norm: x needs rank 1 or more, and no less than gamma; use reshape.")
  return make_node(detail::op_with<rms_norm_op>(parameters), x,
                   detail::hold_as<detail::real_t<X>>("rms_norm", gamma));
}

WEFT_BINARY_FORMS(rms_norm, layer_norm_params)

}  // namespace WEFT_BUILD
}  // namespace weft
