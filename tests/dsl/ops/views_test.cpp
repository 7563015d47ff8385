// Views, gather and concat, over tensors and over computed values.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

/// Checks `op` on `x` itself, and on the same values as the result of a computation.
template <class X, class Op>
void check_view(const X& x, const Op& op, const numbers& expected) {
  check_values(op(x), expected, 0);
  check_values(op(x * 1), expected, 0);
}

TEST_CASE("reshape keeps row-major order, whatever the strides") {
  const auto x = random_tensor<float>({6, 35}, 1);
  CHECK(reshape(x, {-1, 5, 3}).shape() == shape_t<3>{14, 5, 3});
  check_view(x, reshape({-1, 5, 3}), values_of(x));
  check_view(x, transpose({1, 0}) | reshape({2, 7, 15}),
             tabulate(shape_t<2>{35, 6}, [&](auto i) { return x(i[1], i[0]); }));
  check_view(tensor<float, 2>({0, 4}), reshape({2, -1, 2}), {});
  CHECK_ERROR(reshape(x, {4, -1}), "reshape", "[6, 35]", "[4, -1]");
  CHECK_ERROR(reshape(x, {-1, -1}), "reshape", "one extent of -1");
}

TEMPLATE_TEST_CASE("transpose takes any order", "", float, double) {
  const auto x = random_tensor<TestType>({3, 19, 37}, 1);
  std::array<std::size_t, 3> order{0, 1, 2};
  do {
    CAPTURE(order);
    const shape_t<3> shape{x.shape()[order[0]], x.shape()[order[1]], x.shape()[order[2]]};
    CHECK(transpose(x, order).shape() == shape);
    check_view(x, transpose(order), tabulate(shape, [&](const shape_t<3>& i) {
                 shape_t<3> source{};
                 for (const std::size_t axis : {0u, 1u, 2u}) source[order[axis]] = i[axis];
                 return at(x, source);
               }));
  } while (std::ranges::next_permutation(order).found);
  CHECK_ERROR(transpose(x, {0, 2, -1}), "transpose", "repeats");
  CHECK_ERROR(transpose(x, {0, 1, 3}), "transpose", "axis 3");
}

TEST_CASE("slice follows Python") {
  const auto x = tensor_of<float, 2>({2, 5}, counting(10));
  check_view(x, slice(1, 1, 3), {1, 2, 6, 7});
  check_view(x, slice(-1, -2, 100), {3, 4, 8, 9});
  check_view(x, slice(1, -100, 5, 2), {0, 2, 4, 5, 7, 9});
  check_view(x, slice(1, 100, 0, -2), {4, 2, 9, 7});
  check_view(x, slice(0, -1, -3, -1), {5, 6, 7, 8, 9, 0, 1, 2, 3, 4});
  check_view(x, slice(1, 3, 1), {});
  CHECK_ERROR(slice(x, 0, 0, 1, 0), "slice", "step is 0");
  CHECK_ERROR(slice(x, 2, 0, 1), "slice", "axis 2");
}

TEST_CASE("broadcast_to stretches unit and missing axes") {
  const tensor<float, 2> x({2, 1}, {1, 2});
  check_view(x, broadcast_to({2, 2, 3}), repeated({1, 1, 1, 2, 2, 2}, 2));
  check_values(broadcast_to(0.1, {19}), repeated({0.1}, 19), 0);
  CHECK_ERROR(broadcast_to(x, {3, 3}), "broadcast_to", "[2, 1]", "[3, 3]");
}

TEST_CASE("views of a tensor are destinations") {
  const tensor<float, 2> x({2, 2}, {1, 2, 3, 4});
  for (const options& mode : every_mode()) {
    tensor<float, 1> out({6});
    eval(mode, into(out | reshape({2, 3}) | slice(1, 0, 3, 2) | transpose({1, 0}), x));
    check_close(values_of(out), {1, 0, 3, 2, 0, 4}, 0);
  }
}

TEST_CASE("windows slide along an axis") {
  const auto x = tensor_of<float, 2>({3, 2}, counting(6));
  check_view(x, windows(0, 2), {0, 2, 1, 3, 2, 4, 3, 5});
  check_view(x, windows(-1, 1, 2), {0, 2, 4});
  CHECK_ERROR(windows(x, 0, 4), "windows", "size 4", "[3, 2]");
  CHECK_ERROR(windows(x, 0, 2, 0), "windows", "step 0");
}

TEST_CASE("gemm2 over windows is a strided convolution") {
  const auto signal = random_tensor<float>({2, 203}, 1);
  const auto filters = random_tensor<float>({19, 10}, 2);
  const numbers expected = tabulate(shape_t<3>{2, 19, 39}, [&](auto i) {
    double total = 0;
    for (index_t k = 0; k < 10; ++k) total += double{filters(i[1], k)} * signal(i[0], 5 * i[2] + k);
    return total;
  });
  check_values(gemm2(filters, windows(signal, 1, 10, 5), {.transpose_b = true}), expected);
  check_values(gemm2(filters, windows(signal * 1, 1, 10, 5), {.transpose_b = true}), expected);
}

TEMPLATE_TEST_CASE("gather looks entries up on any axis", "", float, double, float16) {
  const tensor<int, 2> ids({2, 3}, {4, 0, 4, 1, 3, 2});
  for (const index_t n : awkward_lengths) {
    CAPTURE(n);
    const auto rows = random_tensor<TestType>({5, n}, 1);
    check_view(rows, gather(ids), tabulate(shape_t<3>{2, 3, n}, [&](auto i) {
                 return at(rows, shape_t<2>{ids(i[0], i[1]), i[2]});
               }));
    const auto columns = random_tensor<TestType>({n, 5}, 2);
    check_view(columns, gather(ids, {.axis = -1}), tabulate(shape_t<3>{n, 2, 3}, [&](auto i) {
                 return at(columns, shape_t<2>{i[0], ids(i[1], i[2])});
               }));
  }
}

TEST_CASE("gather names an index outside the table, and writes nothing") {
  const auto table = tensor_of<float, 1>({5}, counting(5, 1));
  for (const options& mode : every_mode()) {
    tensor<std::int64_t, 1> ids({2}, {0, 4});
    tensor<float, 1> out({2});
    CHECK_ERROR(eval(mode, into(out, gather(table, ids + 1))), "gather", "index 5 at position 1");
    ids(1) = -1;
    CHECK_ERROR(eval(mode, into(out, gather(table, ids))), "gather", "index -1 at position 1");
    CHECK(values_of(out) == numbers{0, 0});
  }
}

TEST_CASE("concat joins on any axis, and promotes") {
  for (const index_t n : {0, 1, 17, 131}) {
    for (const int axis : {0, -1}) {
      CAPTURE(n, axis);
      const std::size_t own = from_front<2>(axis);
      shape_t<2> shape{19, 19};
      const auto b = random_of<float16>(shape, 1);
      shape[own] = n;
      const auto a = random_of<float>(shape, 2);
      shape[own] = n + 19;
      check_view(a, concat(b, {axis}), tabulate(shape, [&](shape_t<2> i) {
                   if (i[own] < n) return at(a, i);
                   i[own] -= n;
                   return at(b, i);
                 }));
    }
  }
  CHECK_ERROR(concat(tensor<float, 2>({2, 3}), tensor<float, 2>({2, 4})), "concat", "[2, 4]");
}

TEST_CASE("a shape whose size overflows is refused at once") {
  const index_t huge = index_t{1} << 40;
  CHECK_ERROR((tensor<float, 2>({huge, huge})), "tensor", "too many elements");
  CHECK_ERROR(broadcast_to(1.0f, {huge, huge}), "broadcast_to", "too many elements");
}

}  // namespace
}  // namespace weft::test
