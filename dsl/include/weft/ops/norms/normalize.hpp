// The pieces that norms and softmax are spelled in: a statistic that broadcasts back over its
// groups, and parameters that lie along a channel axis.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/padding/padding.hpp>

namespace weft::detail {

/// A statistic of each group. If it has several fields, they lie along a new first axis.
template <summary Kind>
struct summary_op {
  static constexpr std::string_view name = "statistic";
  static constexpr bool is_grouped = true;
  static constexpr int fields = HWY_NAMESPACE::statistic_rule<Kind, float>::fields;
  /// The powers that `log_sum` adds up have no other use, so their loop may take it.
  struct pooling {
    using pools = std::integral_constant<summary, Kind>;
    static constexpr bool is_only_reader = true;
  };
  using traits = std::conditional_t<Kind == summary::log_sum, pooling, std::false_type>;

  grouping pooled;
  double epsilon = 0;

  const grouping& groups(std::size_t /*rank*/) const { return pooled; }

  template <class X>
  constexpr auto infer(const X& x) const {
    constexpr std::size_t rank = X::rank + (fields > 1 ? 1 : 0);
    dims shape(x.shape());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = pooled.widths[axis] == grouping::whole ? 1 : shape[axis] / pooled.widths[axis];
    }
    if (fields > 1) shape.insert(0, fields);
    return layout<real_t<X>, rank>{to_array<rank>(shape)};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr operand lower(const Context& context, const padded_operand& x) const {
    return add_statistic(context.into, x, pooled, statistic_in<Kind>(context, x.type, epsilon));
  }

  /// A maximum is only ever a shift that cancels.
  static constexpr bool stops_gradient = Kind == summary::max;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto& y, const auto& x) const {
    [[maybe_unused]] const auto over_x = [&](const auto& each) {
      return spread_over(each, pooled);
    };
    [[maybe_unused]] const auto count = divisors_of(x, pooled);
    if constexpr (fields > 1) {
      const auto by = [&](field which) { return field_of(g, which); };
      const auto by_variance =
          by(fields > 4 ? field::variance : field::scale) * (fields > 4 ? 2 : 0) -
          times(by(field::scale), square(field_of(y, field::scale)) * field_of(y, field::scale));
      return over_x(by(field::mean) / count) +
             times(over_x(by_variance / count), x - over_x(field_of(y, field::mean)));
    } else if constexpr (Kind == summary::sum) {
      return over_x(g);
    } else if constexpr (Kind == summary::mean) {
      return over_x(g / count);
    } else if constexpr (Kind == summary::log_sum) {
      return cleared_like(times(g, exp(-y)), g);
    } else {
      static_assert(Kind == summary::inverse_rms);
      return cleared_like(times(times(g, -square(y) * y / count), x), g);
    }
  }
};

/// One field of a statistic, with each group's value repeated `widths` times along each axis.
struct field_op : view_op<false> {
  static constexpr std::string_view name = "field";
  static constexpr bool is_grouped = true;
  field which;
  dims widths;

  template <class X>
  constexpr layout<element_of<X>, X::rank - 1> infer(const X& fields) const {
    dims shape(shape_span(fields.shape()).subspan(1));
    for (int axis = 0; axis < widths.rank(); ++axis)
      shape[axis] *= std::max<index_t>(widths[axis], 1);
    return {to_array<X::rank - 1>(shape)};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr operand lower(const Context&, const operand& fields) const {
    operand result = picked(fields, 0, static_cast<index_t>(which));
    for (int axis = 0; axis < widths.rank(); ++axis) {
      if (widths[axis] > 1) result = spread(result, axis, widths[axis]);
    }
    return result;
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& fields) const {
    auto shape = fields.shape();
    const index_t count = std::exchange(shape[0], 1);
    return among_zeros(reshape(summed_runs(g, widths), shape), 0, count,
                       static_cast<index_t>(which));
  }
};

/// Lays a vector along one axis. If it is shorter, each of its entries covers a run of channels.
/// `Grouped` is for a loop whose other broadcast inputs lie along the same axis.
template <std::size_t Rank, bool Grouped>
struct along_op : view_op<false> {
  static constexpr std::string_view name = "along";
  static constexpr bool is_grouped = Grouped;
  int axis;
  index_t channels;

  template <class X>
  constexpr layout<element_of<X>, Rank> infer(const X&) const {
    dims shape(Rank, 1);
    shape[axis] = channels;
    return {to_array<Rank>(shape)};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr operand lower(const Context& context, const operand& entries) const {
    dims shape(context.shape);
    shape[axis] = volume(entries.shape);
    return spread(add_reshape(context.into, entries, shape), axis,
                  channels / std::max<index_t>(shape[axis], 1));
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& entries) const {
    dims widths(Rank, 1);
    widths[axis] = channels / std::max<index_t>(volume(entries.shape()), 1);
    const auto by_entries = [&] { return reshape(summed_runs(g, widths), entries.shape()); };
    return either(channels > 0, by_entries, [] { return no_gradient; });
  }
};

inline namespace WEFT_BUILD {

template <summary Kind, class X>
constexpr auto summarized(const X& x, const grouping& groups, double epsilon = 0) {
  return make_node(summary_op<Kind>{groups, epsilon}, x);
}

template <class Fields>
constexpr auto field_of(const Fields& fields, field which, const dims& widths = {}) {
  return make_node(field_op{{}, which, widths}, fields);
}

template <std::size_t Rank, bool Grouped = false, class Entries>
constexpr auto along(const Entries& entries, int axis, index_t channels) {
  if constexpr (is_scalar<Entries>) {
    return entries;
  } else {
    return make_node(along_op<Rank, Grouped>{{}, axis, channels}, entries);
  }
}

/// Throws if `epsilon` is negative or NaN.
constexpr void check_epsilon(std::string_view who, double epsilon) {
  if (is_nan_number(epsilon) || epsilon < 0)
    fail(who, "eps is ", epsilon, "; epsilon must be 0 or more");
}

}  // namespace WEFT_BUILD

/// `(x - mean) / sqrt(variance + epsilon)` in each group, from the fields of the statistic `Kind`.
template <summary Kind = summary::normalizer>
struct standard_op {
  static constexpr std::string_view name = "standardize";
  static constexpr bool is_pure = true;
  static constexpr bool heeds_padding = true;
  grouping groups;
  double epsilon;

  template <class X>
  static constexpr layout<real_t<X>, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  template <class X>
  WEFT_PER_BUILD constexpr auto expand(const X& x) const {
    const auto fields = summarized<Kind>(x, groups, epsilon);
    return make_node(standardize_op{}, without_padding(x),
                     field_of(fields, field::centre, groups.widths),
                     field_of(fields, field::scale, groups.widths),
                     field_of(fields, field::offset, groups.widths));
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto& y, const auto& x) const {
    const auto mean_of = [&](const auto& terms) {
      return spread_over(summarized<summary::mean>(live_like(terms, x), groups), groups);
    };
    const auto scale = field_of(summarized<Kind>(x, groups, epsilon), field::scale, groups.widths);
    const auto centred = g - mean_of(g) - times(mean_of(times(g, y)), y);
    return cleared_like(times(centred, scale), g, apart_in(groups));
  }
};

}  // namespace weft::detail
