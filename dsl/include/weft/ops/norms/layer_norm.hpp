// Norms over the trailing axes. If `x` is ragged, padding is left out and comes out as 0.
#pragma once

#include <weft/ops/norms/normalize.hpp>

namespace weft {

struct layer_norm_params {
  double eps = 1e-5;
  int axis = -1;  ///< This axis and all after it are normalized
};

namespace detail {

/// Throws for bad parameters, and for weights that do not broadcast to the normalized axes.
grouping trailing_axes(std::string_view who, const layer_norm_params& parameters, shape_span x,
                       std::initializer_list<shape_span> weights = {});

}  // namespace detail

struct layer_norm_op {
  static constexpr std::string_view name = "layer_norm";
  layer_norm_params parameters;

  template <class X, class Gamma, class Beta>
  layout<detail::real_t<X>, X::rank> infer(const X& x, const Gamma& gamma, const Beta& beta) const {
    detail::trailing_axes(name, parameters, x.shape(), {gamma.shape(), beta.shape()});
    return {x.shape()};
  }

  template <class X, class Gamma, class Beta>
  WEFT_PER_BUILD auto expand(const X& x, const Gamma& gamma, const Beta& beta) const {
    using namespace detail;
    const auto moments = summarized<summary::normalizer>(
        x, trailing_axes(name, parameters, x.shape()), parameters.eps);
    return masked_like(standardized(x, moments) * gamma + beta, x);
  }
};

struct rms_norm_op {
  static constexpr std::string_view name = "rms_norm";
  layer_norm_params parameters;

  template <class X, class Gamma>
  layout<detail::real_t<X>, X::rank> infer(const X& x, const Gamma& gamma) const {
    detail::trailing_axes(name, parameters, x.shape(), {gamma.shape()});
    return {x.shape()};
  }

  template <class X, class Gamma>
  WEFT_PER_BUILD auto expand(const X& x, const Gamma& gamma) const {
    using namespace detail;
    const grouping groups = trailing_axes(name, parameters, x.shape());
    const auto scale = summarized<summary::inverse_rms>(x, groups, parameters.eps);
    return masked_like(without_padding(x) * scale * gamma, x);
  }
};

inline namespace WEFT_BUILD {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta`. `gamma` and `beta` may be numbers.
template <detail::subject X, class Gamma, class Beta>
auto layer_norm(const X& x, const Gamma& gamma, const Beta& beta,
                const layer_norm_params& parameters = {}) {
  using T = detail::real_t<X>;
  WEFT_REQUIRE_REAL("layer_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("layer_norm", detail::dense_t<X>, Gamma, Beta)
  WEFT_REQUIRE(rank_of<X> >= std::max({std::size_t{1}, rank_of<Gamma>, rank_of<Beta>}),
               "layer_norm: x needs rank 1 or more, and no less than gamma and beta; use reshape.")
  return make_node(layer_norm_op{parameters}, x, detail::hold_as<T>("layer_norm", gamma),
                   detail::hold_as<T>("layer_norm", beta));
}

template <class Gamma, class Beta>
auto layer_norm(const Gamma& gamma, const Beta& beta, const layer_norm_params& parameters = {}) {
  return WEFT_ADAPT(layer_norm, gamma, beta, parameters);
}

/// `x / sqrt(mean(x * x) + eps) * gamma`. `gamma` may be a number.
template <detail::subject X, class Gamma>
auto rms_norm(const X& x, const Gamma& gamma, const layer_norm_params& parameters = {}) {
  WEFT_REQUIRE_REAL("rms_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("rms_norm", detail::dense_t<X>, Gamma)
  WEFT_REQUIRE(rank_of<X> >= std::max(std::size_t{1}, rank_of<Gamma>),
               "rms_norm: x needs rank 1 or more, and no less than gamma; use reshape.")
  return make_node(rms_norm_op{parameters}, x,
                   detail::hold_as<detail::real_t<X>>("rms_norm", gamma));
}

template <class Gamma>
auto rms_norm(const Gamma& gamma, const layer_norm_params& parameters = {}) {
  return WEFT_ADAPT(rms_norm, gamma, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
