// Group normalization, as MXNet's `GroupNorm` defines it.
#pragma once

#include <weft/ops/norms/normalize.hpp>
#include <weft/ops/views/views.hpp>

namespace weft {

struct group_norm_params {
  int num_groups = 1;
  double eps = 1e-5;
  int axis = 1;        ///< Where the channels lie
  int batch_axes = 1;  ///< How many leading axes index separate samples
};

namespace detail {
inline namespace WEFT_BUILD {

/// Throws for parameters that do not suit this shape.
constexpr grouping channel_groups(const group_norm_params& parameters, shape_span x) {
  constexpr std::string_view who = "group_norm";
  const auto [count, eps, asked_axis, batch_axes] = parameters;
  const int axis = checked_axis(who, asked_axis, x.size());
  const index_t channels = x[static_cast<std::size_t>(axis)];
  check_epsilon(who, eps);
  if (batch_axes < 0) fail(who, "batch_axes is ", batch_axes, "; it must be 0 or more");
  if (axis < batch_axes) {
    fail(who, "the channel axis ", asked_axis, " is among the ", batch_axes,
         " batch axes of shape ", x);
  }
  if (count < 1 || (channels % count != 0 && !is_dynamic(channels))) {
    fail(who, "num_groups is ", count, "; it must be positive and divide the ", channels,
         " channels");
  }
  grouping groups{dims(static_cast<int>(x.size()), grouping::whole)};
  std::fill_n(groups.widths.begin(), batch_axes, 1);
  if (count > 1) groups.widths[axis] = channels / count;
  return groups;
}

constexpr void check_group_affine(const group_norm_params& parameters, shape_span x,
                                  std::string_view which, shape_span entries) {
  constexpr std::string_view who = "group_norm";
  const index_t channels =
      x[static_cast<std::size_t>(checked_axis(who, parameters.axis, x.size()))];
  if (entries.empty() || may_equal(entries[0], channels) || entries[0] == parameters.num_groups)
    return;
  fail(who, which, " has shape ", entries, "; it needs one entry for each of the ", channels,
       " channels or of the ", parameters.num_groups, " groups");
}

}  // namespace WEFT_BUILD
}  // namespace detail

struct group_norm_op {
  static constexpr std::string_view name = "group_norm";
  static constexpr std::string_view needs =
      "num_groups must divide the channels, and gamma and beta need an entry for each channel or "
      "each group";
  static constexpr bool is_pure = true;
  group_norm_params parameters;

  template <class X, class Gamma, class Beta>
  constexpr layout<detail::real_t<X>, X::rank> infer(const X& x, const Gamma& gamma,
                                                     const Beta& beta) const {
    detail::channel_groups(parameters, x.shape());
    detail::check_group_affine(parameters, x.shape(), "gamma", gamma.shape());
    detail::check_group_affine(parameters, x.shape(), "beta", beta.shape());
    return {x.shape()};
  }

  template <class X, class Gamma, class Beta>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Gamma& gamma, const Beta& beta) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, X::rank);
    const index_t channels = x.shape()[static_cast<std::size_t>(axis)];
    const standard_op<> standard{channel_groups(parameters, x.shape()), parameters.eps};
    return masked_like(make_node(standard, x) * along<X::rank>(gamma, axis, channels) +
                           along<X::rank>(beta, axis, channels),
                       x);
  }
};

/// The mean, or with `Deviation` `sqrt(variance + eps)`, of each sample's groups.
template <bool Deviation>
struct group_moment_op {
  static constexpr std::string_view name = Deviation ? "group_std" : "group_mean";
  static constexpr bool is_pure = true;
  group_norm_params parameters;

  template <class X>
  constexpr layout<detail::real_t<X>, 2> infer(const X& x) const {
    const auto samples =
        detail::shape_span(x.shape()).first(static_cast<std::size_t>(parameters.batch_axes));
    return {{detail::volume(samples), parameters.num_groups}};
  }

  template <class X>
  WEFT_PER_BUILD constexpr auto expand(const X& x) const {
    using namespace detail;
    const auto moments =
        summarized<summary::normalizer>(x, channel_groups(parameters, x.shape()), parameters.eps);
    const auto moment =
        weft::reshape(field_of(moments, Deviation ? field::scale : field::mean), infer(x).shape);
    if constexpr (Deviation) {
      return 1 / moment;
    } else {
      return moment;
    }
  }
};

inline constexpr struct output_mean_var_t {
} output_mean_var;

/// `mean` and `std` have shape (samples, groups), with all batch axes as one.
template <class Out, class Mean, class Std>
struct group_norm_outputs {
  Out out;
  Mean mean;
  Std std;
};

inline namespace WEFT_BUILD {

/// `(x - mean) / sqrt(variance + eps) * gamma + beta` within each sample's groups of channels.
/// `gamma` and `beta` are numbers, or have an entry for each channel or each group.
/// If `x` is ragged, padding is left out of the statistics and comes out as 0.
template <detail::subject X, class Gamma, class Beta,
          detail::given<group_norm_params> Parameters = group_norm_params>
WEFT_BUILDS auto group_norm(const X& x, const Gamma& gamma, const Beta& beta,
                            const Parameters& parameters) {
  using T = detail::real_t<X>;
  WEFT_REQUIRE_REAL("group_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("group_norm", detail::dense_t<X>, Gamma, Beta)
  WEFT_REQUIRE(rank_of<X> >= 2 && rank_of<Gamma> <= 1 && rank_of<Beta> <= 1,
               "group_norm: x needs rank 2 or more, and gamma and beta rank 0 or 1; use reshape.")
  return make_node(detail::op_with<group_norm_op>(parameters), x,
                   detail::hold_as<T>("group_norm", gamma), detail::hold_as<T>("group_norm", beta));
}

template <detail::subject X, class Gamma, class Beta,
          detail::given<group_norm_params> Parameters = group_norm_params>
WEFT_BUILDS auto group_norm(const X& x, const Gamma& gamma, const Beta& beta,
                            const Parameters& parameters, output_mean_var_t) {
  auto out = weft::group_norm(x, gamma, beta, parameters);
  if constexpr (detail::any_invalid<decltype(out)>) {
    return group_norm_outputs<detail::invalid, detail::invalid, detail::invalid>{};
  } else {
    auto mean = make_node(detail::op_with<group_moment_op<false>>(parameters), x);
    auto deviation = make_node(detail::op_with<group_moment_op<true>>(parameters), x);
    return group_norm_outputs<decltype(out), decltype(mean), decltype(deviation)>{out, mean,
                                                                                  deviation};
  }
}

template <class Gamma, class Beta, detail::given<group_norm_params> Parameters = group_norm_params>
WEFT_BUILDS auto group_norm(const Gamma& gamma, const Beta& beta, const Parameters& parameters) {
  return WEFT_ADAPT(group_norm, gamma, beta, parameters);
}

template <class Gamma, class Beta, detail::given<group_norm_params> Parameters = group_norm_params>
WEFT_BUILDS auto group_norm(const Gamma& gamma, const Beta& beta, const Parameters& parameters,
                            output_mean_var_t outputs) {
  return WEFT_ADAPT(group_norm, gamma, beta, parameters, outputs);
}

WEFT_DEFAULT_PARAMETERS(group_norm, group_norm_params, 3)

}  // namespace WEFT_BUILD
}  // namespace weft
