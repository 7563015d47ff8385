// The view that `stack` and `einsum` are spelled in: it moves axes, adds them, and takes diagonals.
#pragma once

#include <weft/expr/node.hpp>
#include <weft/ops/lowering.hpp>

#include <bit>

namespace weft::detail {

template <std::size_t Rank>
struct arrange_op : view_op<false> {
  static constexpr std::string_view name = "arrange";
  struct {
    /// For each axis, a bit for every axis of the operand that it runs along. With none it is new.
    shape_t<Rank> sources;
  } parameters;

  static constexpr int first_of(index_t sources) {
    return std::countr_zero(static_cast<unsigned>(sources));
  }

  template <class X>
  constexpr layout<element_of<X>, Rank> infer(const X& x) const {
    const dims from(x.shape());
    shape_t<Rank> shape = parameters.sources;
    for (index_t& each : shape) each = each == 0 ? 1 : from[first_of(each)];
    return {shape};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr operand lower(const Context& context, const operand& x) const {
    // An axis can follow only one axis of a value, so a diagonal is taken of the flattened one.
    operand result = has_diagonal() ? add_reshape(context.into, x, dims(1, volume(x.shape))) : x;
    const axis_map flat = result.map[0];
    const dims strides = dense_strides(x.shape);
    result.shape = context.shape;
    result.map = {};
    for (const index_t sources : parameters.sources) {
      index_t step = 0;
      for (int axis = 0; axis < x.rank(); ++axis) step += ((sources >> axis) & 1) * strides[axis];
      result.map.push_back(sources == 0     ? axis_map{}
                           : has_diagonal() ? stretched(flat, x.shape[first_of(sources)], step)
                                            : x.map[first_of(sources)]);
    }
    return result;
  }

  /// A diagonal's gradient is scattered. Otherwise the view is undone.
  template <class X>
  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const X& x) const {
    const auto undone = [&] {
      arrange_op<X::rank> back{};
      axis_moves moves = axis_moves::keeping(0);
      for (int axis = 0; const index_t sources : parameters.sources) {
        if (sources != 0)
          back.parameters.sources.begin()[moves.to[axis] = first_of(sources)] = index_t{1} << axis;
        ++axis;
      }
      return known_like(make_node(back, g), g, moves);
    };
    const auto scattered = [&] {
      const auto flat = reshape(x, shape_t<1>{volume(x.shape())});
      const auto read = make_node(*this, reshape(indices_along(flat, 0), x.shape()));
      return reshape(scattered_like(flat, read, g, 0), x.shape());
    };
    return either(has_diagonal(), scattered, undone);
  }

  constexpr bool has_diagonal() const {
    return std::ranges::any_of(parameters.sources,
                               [](index_t each) { return (each & (each - 1)) != 0; });
  }
};

inline namespace WEFT_BUILD {

/// The view of this rank whose `axis` is new.
template <std::size_t Rank>
constexpr arrange_op<Rank> inserting_axis(std::string_view who, index_t axis) {
  dims sources;
  for (std::size_t old = 0; old + 1 < Rank; ++old) sources.push_back(index_t{1} << old);
  sources.insert(checked_axis(who, axis, Rank), 0);
  return {{}, {to_array<Rank>(sources)}};
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
