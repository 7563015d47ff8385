// sequence_mask, and ragged operands of statistics, softmax and gemm2.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

/// Lengths along one axis of a tensor of rank 3: none, some, all and more than all.
struct padding {
  padding(const shape_t<3>& shape, int padded_axis)
      : axis(padded_axis), lengths({shape[axis == 0 ? 1 : 0]}) {
    const index_t steps = shape[from_front<3>(axis)];
    const std::array choices{steps / 2 + 1, index_t{0}, steps + 3, index_t{1}, steps};
    for (std::size_t next = 0; index_t & length : lengths) length = choices[next++ % 5];
  }

  bool live(const shape_t<3>& i) const {
    return i[from_front<3>(axis)] < lengths(i[axis == 0 ? 1 : 0]);
  }

  template <class T>
  tensor<T, 3> filled(const tensor<T, 3>& x, double value) const {
    return tensor_of<T>(x.shape(),
                        tabulate(x.shape(), [&](auto i) { return live(i) ? at(x, i) : value; }));
  }

  int axis;
  tensor<index_t, 1> lengths;
};

constexpr std::array<shape_t<3>, 4> shapes{{{5, 2, 1}, {5, 6, 19}, {4, 34, 3}, {3, 4, 4300}}};

/// Calls `check(x, padding)` for many shapes and every axis. The padding of `x` holds NaN.
template <class T, class Check>
void for_each_padding(const Check& check) {
  for (const shape_t<3>& shape : shapes) {
    for (const int axis : {0, 1, -1}) {
      CAPTURE(shape, axis);
      const padding pad(shape, axis);
      check(pad.filled(random_of<T>(shape, 1), not_a_number), pad);
    }
  }
}

TEST_CASE("sequence_mask gives MXNet's worked example") {
  const auto x = tensor_of<float, 3>({3, 2, 3}, counting(18, 1));
  check_values(x | sequence_mask(tensor<float, 1>({2}, {2, 3}), {.value = 1}),
               {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 1, 1, 1, 16, 17, 18}, 0);
}

TEMPLATE_TEST_CASE("sequence_mask overwrites padding on any axis", "", float, double) {
  for_each_padding<TestType>([](const auto& x, const padding& pad) {
    for (const double value : {0.0, -2.5, -double{infinity}}) {
      check_values(sequence_mask(x, pad.lengths, {.value = value, .axis = pad.axis}),
                   values_of(pad.filled(x, value)), 0);
    }
  });
}

TEST_CASE("lengths have any type, and fractions truncate") {
  const tensor<int, 2> x({2, 3}, {1, 2, 3, 4, 5, 6});
  const sequence_mask_params p{.value = -1, .axis = 1};
  const numbers expected{1, -1, -1, 4, 5, 6};
  const std::vector<std::size_t> sizes{1, 3};
  check_values(sequence_mask(x, tensor<double, 1>({2}, {1.9, 1e300}), p), expected, 0);
  check_values(sequence_mask(x, tensor_of<float16, 1>({2}, {1.5, 3}), p), expected, 0);
  check_values(sequence_mask(x, view(sizes), p), expected, 0);
  check_values(sequence_mask(x, tensor<int, 1>({2}, {0, 2}) + 1, p), expected, 0);
  check_values(sequence_mask(tensor<int, 2>({2, 0}), view(sizes), p), {});
}

TEST_CASE("without use_sequence_length the lengths are neither read nor checked") {
  const auto x = random_tensor<float>({3, 2, 3}, 1);
  const tensor<float, 1> wrong({1}, {-1});
  check_values(sequence_mask(x, wrong, {.use_sequence_length = false}), values_of(x), 0);
}

TEST_CASE("a bad length is named by its index, and nothing is written") {
  const auto x = random_tensor<float>({3, 2, 3}, 1);
  for (const float bad : {-1.0f, not_a_number, infinity}) {
    const tensor<float, 1> lengths({2}, {2, bad});
    for (const options& mode : every_mode()) {
      auto out = tensor_of<float, 3>({3, 2, 3}, counting(18));
      CHECK_ERROR(eval(mode, into(out, sequence_mask(x, lengths))), "sequence_mask", "index 1");
      CHECK_ERROR(eval(mode, into(out, softmax(ragged(x, lengths, 0)))), "index 1");
      CHECK(values_of(out) == counting(18));
    }
  }
}

TEST_CASE("lengths must match the samples, and an axis is ragged only once") {
  const tensor<float, 3> x({3, 2, 4});
  const tensor<int, 1> three({3});
  CHECK_ERROR(sequence_mask(x, three), "sequence_mask", "[3]", "2 samples");
  CHECK_ERROR(sequence_mask(x, three, {.axis = 3}), "sequence_mask", "axis 3");
  CHECK_ERROR(ragged(x, three, 0), "ragged", "[3]", "2 samples");
  CHECK_ERROR(ragged(ragged(x, three, 2), three, -1), "ragged already");
}

TEMPLATE_TEST_CASE("reductions see only live positions", "", float, double) {
  for_each_padding<TestType>([](const auto& x, const padding& pad) {
    const auto live = ragged(x, pad.lengths, pad.axis);
    for (const std::size_t kept : {0u, 1u, 2u}) {
      CAPTURE(kept);
      const auto over = axes((kept + 1) % 3, (kept + 2) % 3);
      const auto pools =
          pools_of(x, x.shape()[kept], [&](auto i) { return pad.live(i) ? i[kept] : -1; });
      // Rounding in a sum grows with the root of its thousands of terms.
      check_values(sum(live, over), each_of(pools, &pool::sum), 10 * tolerance_of<TestType>);
      check_values(mean(live, over), each_of(pools, &pool::mean), tolerance_of<TestType>);
      check_values(variance(live, over), each_of(pools, &pool::variance), tolerance_of<TestType>);
      check_values(max(live, over), each_of(pools, &pool::max), 0);
      check_values(min(live, over), each_of(pools, &pool::min), 0);
    }
  });
}

TEST_CASE("any and all see only live positions") {
  const tensor<bool, 2> x({3, 2}, {false, true, true, false, true, false});
  const auto live = x | ragged(tensor<int, 1>({3}, {1, 1, 0}), 1);
  check_values(any(live, axes(1)), {0, 1, 0}, 0);
  check_values(all(live, axes(1)), {0, 1, 1}, 0);
}

TEST_CASE("norms and softmax see only live positions, and give 0 at the others") {
  for_each_padding<float>([](const auto& x, const padding& pad) {
    const auto live = ragged(x, pad.lengths, pad.axis);
    const shape_t<3> shape = x.shape();
    const auto shifted = [](double y, auto) { return y + 3; };
    const auto group = [&](auto i) { return pad.live(i) ? i[0] * 2 + i[1] * 2 / shape[1] : -1; };
    check_values(group_norm(live, 1, 3, {.num_groups = 2, .eps = 0.01}),
                 plain_norm(x, shape[0] * 2, group, 0.01, shifted));

    const auto row = [&](auto i) { return pad.live(i) ? i[0] * shape[1] + i[1] : -1; };
    const index_t rows = shape[0] * shape[1];
    check_values(layer_norm(live, 1, 3, {.eps = 0.01}), plain_norm(x, rows, row, 0.01, shifted));
    check_values(softmax(live), plain_softmax(x, rows, row, false));
    check_values(log_softmax(live), plain_softmax(x, rows, row, true));

    const auto column = [&](auto i) { return pad.live(i) ? i[0] * shape[2] + i[2] : -1; };
    check_values(softmax(live, {.axis = 1}), plain_softmax(x, shape[0] * shape[2], column, false));
  });
}

TEST_CASE("padding does not enter a norm") {
  const tensor<index_t, 1> two({1}, {2});
  const tensor<float, 3> first({1, 1, 4}, {2, 6, 0, 0});
  const tensor<float, 3> last({1, 4, 1}, {2, 6, 0, 0});
  check_values(group_norm(ragged(first, two, 2), 1, 0), {-1, 1, 0, 0});
  check_values(group_norm(ragged(last, two, 1), 1, 0, {.axis = -1}), {-1, 1, 0, 0});
  check_values(rms_norm(ragged(first, two, 2), std::sqrt(20)), {2, 6, 0, 0});
}

TEST_CASE("masked NaN does not leak through attention, and a fully masked row gives zeros") {
  for (const index_t n : awkward_lengths) {
    CAPTURE(n);
    numbers scores = repeated({not_a_number}, n + 1);
    numbers values = scores;
    scores[0] = 0;
    values[0] = 7;
    tensor<index_t, 1> length({1}, {1});
    const auto weights = softmax(ragged(tensor_of<float, 3>({1, 1, n + 1}, scores), length, 2));
    const auto mixed =
        gemm2(weights, ragged(tensor_of<float, 3>({1, n + 1, 1}, values), length, 1));
    check_values(mixed, {7}, 0);
    length(0) = 0;
    check_values(weights, repeated({0}, n + 1), 0);
    check_values(mixed, {0}, 0);
  }
}

TEMPLATE_TEST_CASE("gemm2 counts a term only if it is live in both operands", "", float, double) {
  for (const shape_t<3> size : {shape_t<3>{3, 5, 2}, {15, 18, 37}, {3, 1100, 5}}) {
    for_each_index(shape_t<3>{2, 2, 2}, [&](const shape_t<3>& choice) {
      CAPTURE(size, choice);
      const gemm2_params p{.transpose_b = choice[2] == 1};
      const auto a = random_tensor<TestType>({4, size[0], size[1]}, 1);
      const auto b = p.transpose_b ? random_tensor<TestType>({4, size[2], size[1]}, 2)
                                   : random_tensor<TestType>({4, size[1], size[2]}, 2);
      const padding of_a(a.shape(), choice[0] == 0 ? 1 : 2);
      padding of_b(b.shape(), choice[1] == 0 ? 1 : 2);
      std::swap(of_b.lengths(1), of_b.lengths(3));
      check_values(gemm2(ragged(of_a.filled(a, not_a_number), of_a.lengths, of_a.axis),
                         ragged(of_b.filled(b, infinity), of_b.lengths, of_b.axis), p),
                   plain_gemm2(of_a.filled(a, 0), of_b.filled(b, 0), p), tolerance_of<TestType>);
    });
  }
}

TEST_CASE("ragged nests, once for each axis") {
  const shape_t<3> shape{4, 7, 19};
  const padding rows(shape, 1);
  const padding columns(shape, 2);
  const auto x = rows.filled(columns.filled(random_of<float>(shape, 1), infinity), not_a_number);
  const auto live = x | ragged(rows.lengths, 1) | ragged(columns.lengths, 2);
  const auto row = [&](auto i) { return rows.live(i) && columns.live(i) ? i[0] * 7 + i[1] : -1; };
  check_values(softmax(live), plain_softmax(x, 28, row, false));
  const auto w = random_tensor<float>({19, 5}, 2);
  check_values(gemm2(live, w), plain_gemm2(rows.filled(columns.filled(x, 0), 0), w));
}

}  // namespace
}  // namespace weft::test
