// Grows random trees at run time. Each step hides its type behind a leaf, so a few dozen compiled
// steps give the scheduler graphs of any depth, with any sharing.
#pragma once

#include "dsl/random_memory.hpp"

#include <weft/reference.hpp>

namespace weft::test {

template <class T, std::size_t Rank>
struct hidden_op {
  static constexpr std::string_view name = "hidden";
  static constexpr bool lowers_its_children = true;
  std::function<const detail::operand&(detail::builder&)> lower_inner;
  std::function<const detail::taped&(detail::builder&)> record_inner;
  tensor<double, Rank> expected;

  layout<T, Rank> infer() const { return {expected.shape()}; }

  const detail::operand& lower_tree(detail::builder& into, const auto& /*tree*/) const {
    return lower_inner(into);
  }

  template <int Order>
    requires(Order == 1)
  const detail::taped& record_tree(detail::builder& into, const auto& /*tree*/) const {
    return record_inner(into);
  }

  friend detail::plain::array define(const hidden_op& op, const detail::plain::outcome& result) {
    return {result.shape, values_of(op.expected)};
  }
};

}  // namespace weft::test

template <std::size_t Rank>
inline constexpr bool weft::detail::is_active<weft::node<weft::test::hidden_op<float, Rank>>> =
    true;

namespace weft::test {

using tree = node<hidden_op<float, 3>>;
using positions = node<hidden_op<index_t, 1>>;

/// Steps are continuous and keep values near 1, so that rounding errors stay small through any
/// chain. `ForGradients` leaves out kinks and roundings, which would spoil central differences.
template <bool ForGradients = false>
class tree_grower {
 public:
  /// The reference sees each of the `inputs` moved by `nudge` times its `direction`.
  tree_grower(dice& random, random_memory& memory, double nudge = 0)
      : random_(random), memory_(memory), nudge_(nudge) {
    // A few extents for the whole case make shapes meet, and so values get shared.
    for (index_t& each : palette_) each = random.between(1, random.among({3, 9, 9, 20, 70}));
    if (random.one_in(12)) palette_[0] = 0;
    if (random.one_in(8)) palette_[1] = random.among({257, 300, 600, 1030, 8200});
  }

  shape3 any_shape() {
    shape3 shape{1, 1, 1};
    for (const index_t axis : random_.permutation()) shape = redrawn(shape, axis);
    return shape;
  }

  /// The shape of something grown already, or a new one.
  shape3 likely_shape() {
    return grown_.empty() || random_.one_in(4) ? any_shape() : random_.among(grown_).shape();
  }

  tree grow(const shape3& shape, int depth) {
    for (const tree& known : grown_ | std::views::reverse) {
      if (known.shape() == shape && random_.one_in(5)) return known;
    }
    constexpr std::array steps{
        &tree_grower::elementwise, &tree_grower::elementwise, &tree_grower::viewed,
        &tree_grower::viewed,      &tree_grower::copied,      &tree_grower::masked,
        &tree_grower::masked,      &tree_grower::product,     &tree_grower::product,
        &tree_grower::reduced,     &tree_grower::grouped,     &tree_grower::normalized,
        &tree_grower::triangular,  &tree_grower::layered};
    auto step = depth <= 0 ? &tree_grower::leaf : random_.among(steps);
    if constexpr (ForGradients) {
      if (depth > 0 && random_.one_in(6))
        step = random_.among({&tree_grower::scanned, &tree_grower::convolved});
    }
    const tree result = (this->*step)(shape, depth - 1);
    for (const double each : result.op().expected) largest = std::max(largest, std::abs(each));
    return grown_.emplace_back(result);
  }

  /// Gives every length another valid value. A second call puts the first ones back.
  void flip_lengths() {
    for (tensor<index_t, 1>& each : stored_lengths_) {
      for (index_t& length : each) length ^= 5;
    }
  }

  std::vector<double> direction(std::size_t input) const {
    return random_values(inputs[input].size(), static_cast<unsigned>(input), -1, 1);
  }

  double largest = 1;  ///< The greatest magnitude anywhere in the trees
  std::vector<view3> inputs;

 private:
  // Above the largest cell of a statistic, and small enough for the reference.
  static constexpr index_t most_elements = 20000;

  template <expression E>
  static auto hidden(const E& inner) {
    using namespace detail;
    hidden_op<element_of<E>, E::rank> op{{}, {}, reference(inner)};
    op.lower_inner = [held = hold(inner)](builder& into) -> auto& { return lower(into, held); };
    if constexpr (ForGradients && real_element<element_of<E>>) {
      op.record_inner = [held = hold(inner)](builder& into) -> auto& {
        return *recorded<1>(into, held).entry;
      };
    }
    return op;
  }

  static auto hide(const auto& inner) { return make_node(hidden(inner)); }

  shape3 redrawn(shape3 shape, index_t axis) {
    on(shape, axis) = 1;
    const index_t extent = random_.among(palette_);
    index_t others = 1;
    for (const index_t each : shape) others *= std::max<index_t>(each, 1);
    on(shape, axis) = others * extent <= most_elements ? extent : 1;
    return shape;
  }

  int any_axis() { return random_.between(0, 2); }
  double epsilon() { return random_.among({0.25, 1.0}); }

  /// A second operand, which is often shallower and often broadcast.
  tree beside(shape3 shape, int depth) {
    while (random_.one_in(3)) on(shape, any_axis()) = 1;
    return grow(shape, random_.between(0, depth));
  }

  auto vector(index_t count, int depth) {
    return hide(reshape(grow({1, 1, count}, random_.one_in(4) ? depth : 0), {count}));
  }

  positions lengths_for(shape3 shape, int axis) {
    const index_t samples = shape[axis == 0 ? 1 : 0];
    for (const positions& known : lengths_) {
      if (known.size() == samples && !random_.one_in(3)) return known;
    }
    tensor<index_t, 1>& stored = stored_lengths_.emplace_back(shape_t<1>{samples});
    for (index_t& length : stored) length = random_.between(0, on(shape, axis) + 1);
    for (const tree& known : grown_) {
      if (known.shape()[0] != samples || !random_.one_in(12)) continue;
      return lengths_.emplace_back(hide(minimum(stored, sum(isfinite(known), axes(1, 2)))));
    }
    return lengths_.emplace_back(hide(stored));
  }

  /// Padding that is sometimes filled with NaN, which must never show.
  auto padded(tree x, int axis) {
    const positions lengths = lengths_for(x.shape(), axis);
    const double poison = std::numeric_limits<double>::quiet_NaN();
    if (random_.one_in(3)) x = hide(sequence_mask(x, lengths, {.value = poison, .axis = axis}));
    return ragged(x, lengths, axis);
  }

  /// `step` of `x`, dense or ragged on up to `Most` axes.
  template <int Most = 1, class Step>
  tree maybe_ragged(const tree& x, const Step& step) {
    if (random_.one_in(2)) return step(x);
    const int axis = any_axis();
    const auto once = padded(x, axis);
    if constexpr (Most > 1) {
      const int other = (axis + random_.between(1, 2)) % 3;
      if (random_.one_in(3)) return step(ragged(once, lengths_for(x.shape(), other), other));
    }
    return step(once);
  }

  /// Memory that no destination overlaps, with its axes in any order.
  auto unshared(const shape3& shape) {
    const shape3 order = random_.permutation();
    shape3 stored{};
    for (std::size_t k = 0; k < 3; ++k) on(stored, order[k]) = shape[k];
    return transpose(tensor<float, 3>(memory_.input(stored)), order);
  }

  tree fresh_input(const shape3& shape) {
    auto op = hidden(inputs.emplace_back(memory_.input(shape)));
    for (auto value = op.expected.begin(); const double each : direction(inputs.size() - 1))
      *value++ += nudge_ * each;
    return make_node(op);
  }

  tree leaf(const shape3& shape, int /*depth*/ = 0) {
    const auto ramp = [](index_t i, index_t j, index_t k) {
      return static_cast<float>((i * 7 + j * 3 + k) % 16) / 8 - 1;
    };
    switch (random_.between(0, 11)) {
      case 0: return hide(generate<float>(shape, ramp));
      case 1: return hide(cast<float>(tensor<float16, 3>(memory_.input(shape))));
      case 2:
      case 3: return hide(constant(unshared(shape)));
      default: return fresh_input(shape);
    }
  }

  tree elementwise(const shape3& shape, int depth) {
    const tree x = grow(shape, depth);
    const tree y = beside(shape, depth);
    const int choice = random_.between(0, 4);
    if (choice == 0) return hide(x * sigmoid(x));
    if (choice == 2) return hide(x - mean(x, axes(any_axis()), keepdims));
    if (choice == 4) return hide(x - y);
    if constexpr (ForGradients) {
      return hide(x * sigmoid(y));
    } else {
      if (choice == 1) return hide(relu(y) * 0.5 + x);
      return hide(where(all_finite(y), x / cast<float>(1 + global_norm(x, y)), 0));
    }
  }

  tree viewed(const shape3& shape, int depth) {
    shape3 from = shape;
    const shape3 order = random_.permutation();
    for (std::size_t k = 0; k < 3; ++k) on(from, order[k]) = shape[k];
    const int axis = any_axis();
    switch (random_.between(0, 4)) {
      case 0: return hide(transpose(grow(from, depth), order));
      case 1:
        if (random_.one_in(2)) on(from, (axis + 1) % 3) *= std::exchange(on(from, axis), 1);
        return hide(reshape(grow(from, depth), shape));
      case 2: return hide(broadcast_to(beside(shape, depth), shape));
      case 3: return windowed(shape, depth);
      default: return sliced(shape, depth);
    }
  }

  tree sliced(shape3 shape, int depth) {
    const int axis = any_axis();
    const index_t step = random_.among({1, 1, 2, -1, -2});
    const index_t margin = random_.between(0, 2);
    const index_t reach = on(shape, axis) * std::abs(step);
    on(shape, axis) = margin + reach + random_.between(0, 1);
    const index_t start = step > 0 ? margin : -1 - margin;
    return hide(slice(grow(shape, depth), axis, start, start + (step > 0 ? reach : -reach), step));
  }

  tree windowed(const shape3& shape, int depth) {
    if (shape[1] == 0 || shape[2] == 0) return grow(shape, depth);
    const auto step = random_.among<index_t>({1, 2, shape[2], shape[2] + 1});
    const index_t length = (shape[1] - 1) * step + shape[2];
    return hide(windows(reshape(grow({shape[0], 1, length}, depth), {shape[0], length}), 1,
                        shape[2], step));
  }

  tree copied(const shape3& shape, int depth) {
    const int axis = any_axis();
    shape3 from = redrawn(shape, axis);
    if (on(from, axis) > 0 && random_.one_in(2)) {
      tensor<index_t, 1> entries({on(shape, axis)});
      for (index_t& each : entries) each = random_.between(0, on(from, axis) - 1);
      return hide(gather(grow(from, depth), entries, {axis}));
    }
    on(from, axis) = random_.between(0, on(shape, axis));
    shape3 rest = shape;
    on(rest, axis) -= on(from, axis);
    const tree first = grow(from, depth);
    return hide(concat(first, grow(rest, depth), {axis}));
  }

  tree masked(const shape3& shape, int depth) {
    const tree x = grow(shape, depth);
    const sequence_mask_params parameters{!random_.one_in(10), random_.real(), any_axis()};
    return hide(sequence_mask(x, lengths_for(shape, parameters.axis), parameters));
  }

  tree product(const shape3& shape, int depth) {
    const int rows = random_.among({0, 1, 1, 1});
    const index_t terms = std::min(redrawn(shape, 2)[2], redrawn(shape, rows)[rows == 0 ? 0 : 1]);
    const gemm2_params parameters{random_.one_in(3), random_.one_in(3),
                                  1 / std::sqrt(static_cast<double>(terms + 1)), rows};
    shape3 left = shape;
    shape3 right = shape;
    left[2] = on(right, rows) = terms;
    if (random_.one_in(2)) on(random_.one_in(4) ? left : right, 1 - rows) = 1;
    if (parameters.transpose_a) std::swap(on(left, rows), left[2]);
    if (parameters.transpose_b) std::swap(on(right, rows), right[2]);
    const tree a = grow(left, depth);
    const tree b = grow(right, random_.one_in(2) ? 0 : depth);
    return maybe_ragged<2>(a, [&](const auto& first) {
      if (random_.one_in(3)) return hide(gemm2(first, padded(b, any_axis()), parameters));
      return hide(gemm2(first, b, parameters));
    });
  }

  tree reduced(const shape3& shape, int depth) {
    const shape3 order = random_.permutation();
    const tree input = grow(redrawn(redrawn(shape, order[0]), order[1]), depth);
    const auto stretched = [&](const tree& x) { return hide(broadcast_to(x, shape)); };
    const auto over = axes(order[0], order[1]);
    return stretched(maybe_ragged<2>(input, [&](const auto& x) {
      return random_.one_in(2) ? hide(mean(x, over, keepdims)) : hide(variance(x, over, keepdims));
    }));
  }

  tree grouped(const shape3& shape, int depth) {
    const int axis = any_axis();
    const index_t channels = on(shape, axis);
    int groups = random_.between(1, std::max<index_t>(channels, 1));
    while (channels % groups != 0) --groups;
    const group_norm_params parameters{groups, epsilon(), axis, random_.between(0, axis)};
    const tree input = grow(shape, depth);
    const auto gamma = vector(random_.one_in(2) ? channels : groups, depth);
    const auto beta = vector(channels, depth);
    return maybe_ragged<2>(input, [&](const auto& x) {
      if (!random_.one_in(4)) return hide(group_norm(x, gamma, beta, parameters));
      return hide(batch_norm(x, beta, beta, 0, 1, {parameters.eps, 0.9, axis}, training).out);
    });
  }

  tree normalized(const shape3& shape, int depth) {
    const tree input = grow(shape, depth);
    const auto gamma = vector(shape[2], depth);
    const layer_norm_params parameters{epsilon(), any_axis()};
    return maybe_ragged(input, [&](const auto& x) {
      switch (random_.between(0, 3)) {
        case 0: return hide(layer_norm(x, gamma, gamma, parameters));
        case 1: return hide(rms_norm(x, gamma, parameters));
        default: return hide(softmax(x, {parameters.axis}));
      }
    });
  }

  tree triangular(const shape3& shape, int depth) {
    const index_t offset = random_.between(-shape[1], shape[2]);
    if (random_.one_in(2)) {
      const tree x = grow(shape, depth);
      if (random_.one_in(2))
        return hide(softmax(causal(padded(x, any_axis()), offset), {any_axis()}));
      return hide(broadcast_to(mean(causal(x, offset), axes(any_axis()), keepdims), shape));
    }
    const index_t terms = std::min(redrawn(shape, 2)[2], redrawn(shape, 1)[1]);
    const tree a = grow({shape[0], shape[1], terms}, depth);
    const tree b = grow({shape[0], terms, shape[2]}, depth);
    const gemm2_params parameters{.alpha = 1 / std::sqrt(static_cast<double>(terms + 1))};
    if (random_.one_in(4)) return hide(gemm2(a, causal(b, offset), parameters));
    return hide(gemm2(causal(a, offset), b, parameters));
  }

  /// Two products with a layer between them that is deep enough to be summed in pieces.
  tree layered(const shape3& shape, int depth) {
    const index_t width = random_.among({3, 520, 1100});
    if (shape[0] * shape[1] * (shape[2] + 8) > 300 || shape[2] > 10) return grow(shape, depth);
    const tree x = grow(shape, depth);
    const tree up = leaf({1, shape[2], width}), down = leaf({1, width, shape[2]});
    const tree wide = grown_.emplace_back(hide(gemm2(x, up, {.alpha = 0.3})));
    const tree active = grown_.emplace_back(hide(wide * sigmoid(wide)));
    const tree y = hide(gemm2(active, down, {.alpha = 0.03}));
    return random_.one_in(2) ? y : hide(x - y);
  }

  tree scanned(const shape3& shape, int depth) {
    const tree terms = grow(shape, depth);
    const tree factors = hide(sigmoid(beside(shape, depth)));
    const scan_params parameters{any_axis(), random_.one_in(2), random_.one_in(2)};
    return maybe_ragged(terms,
                        [&](const auto& x) { return hide(linear_scan(factors, x, parameters)); });
  }

  tree convolved(const shape3& shape, int depth) {
    const int axis = random_.among({1, 2}), taps = random_.between(1, 3);
    const int stride = random_.between(1, 2), before = random_.between(0, taps - 1);
    if (shape[1] == 0 || shape[2] == 0 || on(shape, axis) > 70) return grow(shape, depth);
    shape3 from = shape;
    on(from, axis) = random_.between(1, 3);
    on(from, 3 - axis) *= stride;
    const tree x = grow(from, depth);
    const tree w = grow({on(shape, axis), on(from, axis), taps}, 0);
    return hide(conv(x, w, {stride, before, taps - 1 - before, 1, 1, axis == 1 ? 1 : -1}));
  }

  dice& random_;
  random_memory& memory_;
  double nudge_;
  std::array<index_t, 4> palette_{};
  std::vector<tree> grown_;
  std::vector<positions> lengths_;
  std::deque<tensor<index_t, 1>> stored_lengths_;
};

}  // namespace weft::test
