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

template <class X, class Fields>
constexpr auto standardized(const X& x, const Fields& fields) {
  const auto spread = [&](field which) {
    return field_of(fields, which, fields.op().pooled.widths);
  };
  return make_node(standardize_op{}, without_padding(x), spread(field::centre),
                   spread(field::scale), spread(field::offset));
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
}  // namespace weft::detail
