// Batch normalization, as ONNX's `BatchNormalization` defines it.
#pragma once

#include <weft/ops/norms/normalize.hpp>
#include <weft/ops/views/views.hpp>

namespace weft {

struct batch_norm_params {
  double epsilon = 1e-5;
  double momentum = 0.9;  ///< The weight of the old running statistics
  int axis = 1;           ///< Where the channels lie; rank 1 has one channel
  bool unbiased = false;  ///< The running variance divides by n - 1, as in PyTorch
};

namespace detail {

struct channel_axis {
  int axis;
  index_t channels;
  grouping groups;
};

inline namespace WEFT_BUILD {

/// Throws for parameters that do not suit this shape, and for vectors that do not broadcast to it.
constexpr channel_axis channels_of(const batch_norm_params& parameters, shape_span x,
                                   std::initializer_list<shape_span> vectors = {}) {
  constexpr std::string_view who = "batch_norm";
  check_epsilon(who, parameters.epsilon);
  if (!is_finite_number(parameters.momentum)) {
    fail(who, "momentum is ", parameters.momentum, "; it must be finite");
  }
  // Rank 1 stands for shape (N, 1).
  const int axis = checked_axis(who, parameters.axis, std::max<std::size_t>(x.size(), 2));
  channel_axis result{0, 1, {dims(static_cast<int>(x.size()), grouping::whole)}};
  if (x.size() > 1) {
    result.axis = axis;
    result.channels = x[static_cast<std::size_t>(axis)];
    result.groups.widths[axis] = 1;
  }
  constexpr std::array names{"scale", "bias", "mean", "variance"};
  const auto* which = names.begin();
  for (const shape_span entries : vectors) {
    if (volume(entries) != 1 && !may_equal(volume(entries), result.channels)) {
      fail(who, *which, " has shape ", entries, ", which does not broadcast to the ",
           result.channels, " channels of shape ", x);
    }
    ++which;
  }
  return result;
}

template <class X>
constexpr auto batch_moments(const X& x, const batch_norm_params& parameters) {
  const grouping groups = channels_of(parameters, x.shape()).groups;
  return summarized<summary::moments>(x, groups, parameters.epsilon);
}

}  // namespace WEFT_BUILD
}  // namespace detail

struct batch_norm_op {
  static constexpr std::string_view name = "batch_norm";
  static constexpr std::string_view needs = "each vector must broadcast to the channels";
  static constexpr bool is_pure = true;
  batch_norm_params parameters;

  template <class X, class... Vectors>
  constexpr layout<detail::real_t<X>, X::rank> infer(const X& x, const Vectors&... vectors) const {
    detail::channels_of(parameters, x.shape(), {vectors.shape()...});
    return {x.shape()};
  }

  template <class X, class Scale, class Bias, class Mean, class Variance>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Scale& scale, const Bias& bias,
                                       const Mean& mean, const Variance& variance) const {
    const detail::channel_axis at = detail::channels_of(parameters, x.shape());
    const auto along = [&](const auto& entries) {
      return detail::along<X::rank, true>(entries, at.axis, at.channels);
    };
    // The mean is subtracted first, since folding it into the bias loses digits when it is large.
    const auto factor = cast<detail::real_t<X>>(
        cast<double>(scale) / weft::sqrt(cast<double>(variance) + parameters.epsilon));
    return masked_like(
        make_node(standardize_op{}, without_padding(x), along(mean), along(factor), along(bias)),
        x);
  }
};

/// Normalizes with the batch's own mean and biased variance.
struct batch_norm_training_op {
  static constexpr std::string_view name = "batch_norm_training";
  static constexpr bool is_pure = true;
  batch_norm_params parameters;

  template <class X, class... Vectors>
  constexpr auto infer(const X& x, const Vectors&... vectors) const {
    return batch_norm_op{parameters}.infer(x, vectors...);
  }

  template <class X, class Scale, class Bias>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Scale& scale, const Bias& bias) const {
    using namespace detail;
    const channel_axis at = channels_of(parameters, x.shape());
    return masked_like(make_node(standard_op<summary::moments>{at.groups, parameters.epsilon}, x) *
                               along<X::rank>(scale, at.axis, at.channels) +
                           along<X::rank>(bias, at.axis, at.channels),
                       x);
  }
};

/// The new running mean, or with `Variance` the new running variance.
template <bool Variance>
struct running_statistic_op {
  static constexpr std::string_view name = Variance ? "running_variance" : "running_mean";
  static constexpr bool is_pure = true;
  batch_norm_params parameters;

  template <class X, class Old>
  constexpr layout<detail::real_t<X>, 1> infer(const X& x, const Old&) const {
    return {{detail::channels_of(parameters, x.shape()).channels}};
  }

  template <class X, class Old>
  WEFT_PER_BUILD constexpr auto expand(const X& x, const Old& old) const {
    using namespace detail;
    const auto moments = batch_moments(x, parameters);
    const auto per_channel = [&](field which) {
      return weft::reshape(field_of(moments, which), {-1});
    };
    const auto count = per_channel(field::count);
    const int lost_degrees = Variance && parameters.unbiased ? 1 : 0;
    const auto batch = per_channel(Variance ? field::variance : field::mean) *
                       (count / weft::maximum(count - lost_degrees, 1));
    return weft::where(count > 0, old * parameters.momentum + batch * (1 - parameters.momentum),
                       old);
  }
};

inline constexpr struct training_t {
} training;

template <class Out, class RunningMean, class RunningVariance>
struct batch_norm_outputs {
  Out out;
  RunningMean running_mean;
  RunningVariance running_variance;
};

inline namespace WEFT_BUILD {

/// `(x - mean) / sqrt(variance + epsilon) * scale + bias` for each channel. The four vectors
/// broadcast to the channels, and may be numbers. If `x` is ragged, padding comes out as 0.
template <detail::subject X, class Scale, class Bias, class Mean, class Variance,
          detail::given<batch_norm_params> Parameters = batch_norm_params>
WEFT_BUILDS auto batch_norm(const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                            const Variance& variance, const Parameters& parameters) {
  const auto held = [](const auto& v) {
    return detail::hold_as<detail::real_t<X>>("batch_norm", v);
  };
  WEFT_REQUIRE_REAL("batch_norm", detail::dense_t<X>)
  WEFT_REQUIRE_REAL("batch_norm", detail::dense_t<X>, Scale, Bias, Mean, Variance)
  WEFT_REQUIRE(
      rank_of<X> >= 1 && (rank_of<Scale> | rank_of<Bias> | rank_of<Mean> | rank_of<Variance>) <= 1,
      "batch_norm: x needs rank 1 or more, and the other operands rank 0 or 1; use reshape.")
  return make_node(detail::op_with<batch_norm_op>(parameters), x, held(scale), held(bias),
                   held(mean), held(variance));
}

/// Normalizes with the batch's statistics, and gives `momentum * old + (1 - momentum) * batch` as
/// the new running ones. A channel with no live element keeps its old ones.
template <detail::subject X, class Scale, class Bias, class Mean, class Variance,
          detail::given<batch_norm_params> Parameters = batch_norm_params>
WEFT_BUILDS auto batch_norm(const X& x, const Scale& scale, const Bias& bias, const Mean& mean,
                            const Variance& variance, const Parameters& parameters, training_t) {
  const auto checked = weft::batch_norm(x, scale, bias, mean, variance, parameters);
  if constexpr (detail::any_invalid<decltype(checked)>) {
    return batch_norm_outputs<detail::invalid, detail::invalid, detail::invalid>{};
  } else {
    auto out = make_node(detail::op_with<batch_norm_training_op>(parameters), x,
                         checked.template child<1>(), checked.template child<2>());
    auto new_mean = make_node(detail::op_with<running_statistic_op<false>>(parameters), x,
                              checked.template child<3>());
    auto new_variance = make_node(detail::op_with<running_statistic_op<true>>(parameters), x,
                                  checked.template child<4>());
    return batch_norm_outputs<decltype(out), decltype(new_mean), decltype(new_variance)>{
        out, new_mean, new_variance};
  }
}

template <class Scale, class Bias, class Mean, class Variance,
          detail::given<batch_norm_params> Parameters = batch_norm_params>
WEFT_BUILDS auto batch_norm(const Scale& scale, const Bias& bias, const Mean& mean,
                            const Variance& variance, const Parameters& parameters) {
  return WEFT_ADAPT(batch_norm, scale, bias, mean, variance, parameters);
}

template <class Scale, class Bias, class Mean, class Variance,
          detail::given<batch_norm_params> Parameters = batch_norm_params>
WEFT_BUILDS auto batch_norm(const Scale& scale, const Bias& bias, const Mean& mean,
                            const Variance& variance, const Parameters& parameters,
                            training_t mode) {
  return WEFT_ADAPT(batch_norm, scale, bias, mean, variance, parameters, mode);
}

WEFT_DEFAULT_PARAMETERS(batch_norm, batch_norm_params, 5)

}  // namespace WEFT_BUILD
}  // namespace weft
