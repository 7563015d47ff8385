// Grows random trees with static extents. A seed decides the ops and shapes while the file
// compiles.
#pragma once

#include "support/testing.hpp"

#include <weft/reference.hpp>

#include <list>

namespace weft::test {

/// The `Turn`th random number of a seed.
template <unsigned Seed, unsigned Turn>
inline constexpr unsigned draw = [] {
  std::uint64_t bits = (std::uint64_t{Seed} << 32 | Turn) + 0x9E3779B97F4A7C15;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9;
  return static_cast<unsigned>(bits >> 32);
}();

template <unsigned Number, auto First, auto... Rest>
inline constexpr auto among = std::array<decltype(First), 1 + sizeof...(Rest)>{
    First, Rest...}[Number % (1 + sizeof...(Rest))];

template <unsigned Number>
inline constexpr index_t any_extent = among<Number, 1, 2, 3, 3, 4, 5, 6, 8, 8, 12, 16, 19, 33>;

using shape3 = shape_t<3>;

constexpr shape3 with(shape3 shape, int axis, index_t extent) {
  shape.begin()[axis] = extent;
  return shape;
}

/// Steps are smooth and keep values near 1, so that rounding errors stay small through any chain.
class static_grower {
 public:
  /// `items` is the extent that `dynamic` stands for.
  static_grower(unsigned seed, index_t items) : seed_(seed), items_(items) {}

  template <unsigned Seed, shape3 Shape, int Depth>
  auto grow() {
    constexpr unsigned step = draw<Seed, 0> % 16;
    constexpr unsigned next = draw<Seed, 1>, other = draw<Seed, 2>, kind = draw<Seed, 3>;
    constexpr int axis =
        Shape[0] == dynamic ? among<draw<Seed, 4>, 1, 2> : among<draw<Seed, 4>, 0, 1, 2>;
    constexpr index_t own = Shape[axis], extent = any_extent<draw<Seed, 5>>;
    constexpr int below = Depth - 1;
    if constexpr (Depth <= 0) {
      return leaf<float, Shape>(-1, 1);
    } else if constexpr (step == 0) {
      return grow<next, Shape, below>() * grow<other, with(Shape, axis, 1), below - 1>() + 0.5;
    } else if constexpr (step == 1) {
      const auto twice = grow<next, Shape, below>();
      return tanh(twice) - twice * sigmoid(grow<next, Shape, (below < 2 ? below : 0)>());
    } else if constexpr (step == 2) {
      return transpose<0, 2, 1>(grow<next, shape3{Shape[0], Shape[2], Shape[1]}, below>());
    } else if constexpr (step == 3) {
      constexpr index_t stride = among<kind, 1, 2, -1, 5>;
      constexpr index_t whole = own * (stride < 0 ? 1 : stride) + 1;
      return slice<axis, (stride < 0 ? -1 : 1), (stride < 0 ? 0 : whole), stride>(
          grow<next, with(Shape, axis, whole), below>());
    } else if constexpr (step == 4) {
      return reshape<Shape[0], Shape[1], Shape[2]>(
          grow<next, shape3{Shape[0], Shape[2], Shape[1]}, below>());
    } else if constexpr (step == 5 && own > 1) {
      return concat(grow<next, with(Shape, axis, own / 2), below>(),
                    grow<other, with(Shape, axis, own - own / 2), below - 1>(),
                    known<concat_params{axis}>);
    } else if constexpr (step <= 6) {
      return gather(grow<next, with(Shape, axis, extent), below>(),
                    numbers<std::int16_t, own>(extent), known<gather_params{axis}>);
    } else if constexpr (step == 7) {
      return sequence_mask(grow<next, Shape, below>(), lengths<Shape, axis>(),
                           known<sequence_mask_params{.value = 0.25, .axis = axis}>);
    } else if constexpr (step <= 10) {
      return product<Seed, Shape, extent, below>();
    } else if constexpr (step == 11) {
      const auto x = padded<kind, with(Shape, axis, extent), axis>(
          grow<next, with(Shape, axis, extent), below>());
      return reduced<draw<Seed, 6> % 3, axis>(x) + grow<other, Shape, below - 1>();
    } else if constexpr (step == 12) {
      constexpr int groups = Shape[2] % 4 == 0 ? 4 : Shape[2] % 3 == 0 ? 3 : 1;
      constexpr group_norm_params parameters{groups, 0.25, 2, among<draw<Seed, 6>, 1, 2>};
      return group_norm(padded<kind, Shape, 1>(grow<next, Shape, below>()),
                        numbers<float, Shape[2]>(1), numbers<float, groups>(1), known<parameters>);
    } else if constexpr (step == 13) {
      return softmax(padded<kind, Shape, axis>(grow<next, Shape, below>()),
                     known<softmax_params{axis}>);
    } else if constexpr (step == 14) {
      return max(windows<axis, 3, 2>(grow<next, with(Shape, axis, 2 * own + 1), below>()),
                 known<axes(3)>);
    } else {
      return cast<float>(rms_norm(cast<double>(grow<next, Shape, below>()), 0.5,
                                  known<layer_norm_params{0.25, axis}>));
    }
  }

  template <class T, shape3 Shape>
  auto leaf(double low, double high) {
    return fixed<Shape[0], Shape[1], Shape[2]>(
        values<T>(actual(Shape[0]) * Shape[1] * Shape[2], low, high));
  }

 private:
  index_t actual(index_t extent) const { return extent == dynamic ? items_ : extent; }

  /// Each is an allocation of its own, so that ASan sees a read past either end.
  template <class T>
  std::span<T> values(index_t count, double low, double high) {
    const auto held = std::make_shared<std::vector<T>>(static_cast<std::size_t>(count));
    std::ranges::transform(random_values(count, ++seed_, low, high), held->begin(),
                           [](double x) { return static_cast<T>(x); });
    memory_.push_back(held);
    return *held;
  }

  template <class T, index_t Count>
  auto numbers(index_t bound) {
    return fixed<Count>(values<T>(actual(Count), 0, static_cast<double>(bound)));
  }

  template <shape3 Shape, int Axis>
  auto lengths() {
    return numbers<std::int64_t, Shape[Axis == 0 ? 1 : 0]>(Shape[Axis] + 2);
  }

  template <unsigned Kind, shape3 Shape, int Axis>
  auto padded(const auto& x) {
    if constexpr (Kind % 5 == 0) {
      return ragged(x, lengths<Shape, Axis>(), known<Axis>);
    } else if constexpr (Kind % 5 == 1) {
      return causal(x, static_cast<int>(seed_ % 4) - 1);
    } else {
      return x;
    }
  }

  template <unsigned Kind, int Axis>
  static auto reduced(const auto& x) {
    if constexpr (Kind == 0) {
      return sum(x, known<axes(Axis)>, keepdims) * 0.125;
    } else if constexpr (Kind == 1) {
      return mean(x, known<axes(Axis)>, keepdims);
    } else {
      return variance(x, known<axes(Axis)>, keepdims);
    }
  }

  template <unsigned Seed, shape3 Shape, index_t Inner, int Depth>
  auto product() {
    constexpr gemm2_params how{draw<Seed, 6> % 4 == 0, draw<Seed, 7> % 3 == 0, 2.0 / (Inner + 3)};
    constexpr index_t batch = draw<Seed, 8> % 2 == 0 ? 1 : Shape[0];
    constexpr shape3 left =
        how.transpose_a ? shape3{Shape[0], Inner, Shape[1]} : shape3{Shape[0], Shape[1], Inner};
    constexpr shape3 right =
        how.transpose_b ? shape3{batch, Shape[2], Inner} : shape3{batch, Inner, Shape[2]};
    constexpr int axis = among<draw<Seed, 9>, 1, 2>;
    return gemm2(
        padded<draw<Seed, 3>, left, axis>(grow<draw<Seed, 1>, left, Depth>()),
        padded<draw<Seed, 10> % 10 + 1, right, axis>(grow<draw<Seed, 2>, right, Depth - 1>()),
        known<how>);
  }

  unsigned seed_;
  index_t items_;
  std::list<std::shared_ptr<const void>> memory_;
};

/// Checks the tree of one seed on every instruction set, and returns whether it is a routine.
template <unsigned Seed>
bool check_static_tree() {
  constexpr shape3 shape{among<draw<Seed, 20>, dynamic, 1, 2, 3>, any_extent<draw<Seed, 21>>,
                         any_extent<draw<Seed, 22>>};
  bool is_routine = false;
  for (const index_t items : {3, 70}) {
    static_grower grower(Seed + static_cast<unsigned>(items), items);
    const auto tree = grower.grow<Seed, shape, 3>();
    const auto result = grower.leaf<float, shape>(7, 8);
    const std::vector<double> expected = values_of(reference(tree));
    is_routine = evaluates_statically<decltype(into(result, tree))>;
    for (const std::string& set : instruction_sets()) {
      INFO("seed " << Seed << ", " << items << " items, " << set);
      std::fill_n(result.data(), result.size(), 7.0F);
      eval({.instruction_set = set}, into(result, tree));
      check_close({result.data(), result.data() + result.size()}, expected, 2e-5);
    }
  }
  return is_routine;
}

/// Returns how many of the trees are routines.
template <unsigned First, unsigned Count>
int check_static_trees() {
  return []<unsigned... Seed>(std::integer_sequence<unsigned, Seed...>) {
    return (0 + ... + int{check_static_tree<First + Seed>()});
  }(std::make_integer_sequence<unsigned, Count>{});
}

}  // namespace weft::test
