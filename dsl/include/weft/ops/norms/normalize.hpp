// The pieces that norms and softmax are spelled in: a statistic that broadcasts back over its
// groups, and parameters that lie along a channel axis.
#pragma once

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/padding/padding.hpp>

namespace weft::detail {

/// A statistic of each group. With `Fields`, they lie along a new first axis.
template <index_t Fields = 0>
struct summary_op {
  static constexpr std::string_view name = "statistic";
  static constexpr bool is_grouped = true;
  grouping groups;
  finishing how;

  template <class X>
  auto infer(const X& x) const {
    constexpr std::size_t rank = X::rank + (Fields > 0 ? 1 : 0);
    dims shape(x.shape());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (groups.widths[axis] == grouping::whole) shape[axis] = 1;
    }
    if (Fields > 0) shape.insert(0, Fields);
    return layout<real_t<X>, rank>{to_array<rank>(shape)};
  }

  operand lower(const lowering& context, const padded_operand& x) const {
    return add_statistic(context.stages, x, groups, how);
  }
};

struct field_op : view_op<false> {
  static constexpr std::string_view name = "field";
  static constexpr bool is_grouped = true;
  field which;

  template <class X>
  static layout<element_of<X>, X::rank - 1> infer(const X& fields) {
    return {to_array<X::rank - 1>(shape_span(fields.shape()).subspan(1))};
  }

  operand lower(const lowering&, const operand& fields) const {
    return picked(fields, 0, static_cast<index_t>(which));
  }
};

/// Lays a vector along one axis. If it is shorter, each of its entries covers a run of channels.
template <std::size_t Rank>
struct along_op : view_op<false> {
  static constexpr std::string_view name = "along";
  int axis;
  index_t channels;

  template <class X>
  layout<element_of<X>, Rank> infer(const X&) const {
    dims shape(Rank, 1);
    shape[axis] = channels;
    return {to_array<Rank>(shape)};
  }

  operand lower(const lowering& context, const operand& entries) const {
    const index_t run = channels / std::max<index_t>(volume(entries.shape), 1);
    return add_reshape(context.stages, with_axis(entries, entries.rank(), run), context.shape);
  }
};

inline namespace WEFT_BUILD {

template <class X>
auto summarized(const X& x, const grouping& groups, summary kind, double epsilon = 0) {
  return make_node(summary_op<>{groups, {kind, epsilon}}, x);
}

template <class Fields>
auto field_of(const Fields& fields, field which) {
  return make_node(field_op{{}, which}, fields);
}

/// The mean and spread of each group, as fields for `standardized`.
template <class X>
auto normalizer_of(const X& x, const grouping& groups, double epsilon) {
  return make_node(summary_op<4>{groups, {summary::normalizer, epsilon}}, x);
}

template <class X, class Fields>
auto standardized(const X& x, const Fields& fields) {
  return make_node(standardize_op{}, without_padding(x), field_of(fields, field::centre),
                   field_of(fields, field::scale), field_of(fields, field::offset));
}

template <std::size_t Rank, class Entries>
auto along(const Entries& entries, int axis, index_t channels) {
  if constexpr (is_scalar<Entries>) {
    return entries;
  } else {
    return make_node(along_op<Rank>{{}, axis, channels}, entries);
  }
}

}  // namespace WEFT_BUILD

/// Throws if `epsilon` is negative or NaN.
void check_epsilon(std::string_view who, double epsilon);

}  // namespace weft::detail
