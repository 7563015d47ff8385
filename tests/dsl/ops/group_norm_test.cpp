// group_norm, layer_norm and rms_norm against plain loops, and on data that strains them.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

/// Checks all three outputs, with gamma and beta for each channel and then for each group.
template <class T>
void check_group_norm(const shape_t<3>& shape, const group_norm_params& p) {
  CAPTURE(shape, p.num_groups, p.axis, p.batch_axes);
  const auto x = random_of<T>(shape, 1);
  const std::size_t axis = from_front<3>(p.axis);
  const index_t samples = (p.batch_axes > 0 ? shape[0] : 1) * (p.batch_axes > 1 ? shape[1] : 1);
  const auto pool_of = [&](const shape_t<3>& i) {
    const index_t sample = p.batch_axes > 1 ? i[0] * shape[1] + i[1] : i[0] * p.batch_axes;
    return sample * p.num_groups + i[axis] * p.num_groups / shape[axis];
  };
  const std::vector<pool> pools = pools_of(x, samples * p.num_groups, pool_of);
  const numbers deviations =
      each_of(pools, [&](const pool& each) { return std::sqrt(each.variance() + p.eps); });
  for (const index_t entries : {shape[axis], index_t{p.num_groups}}) {
    const auto gamma = random_tensor<T>({entries}, 2);
    const auto beta = random_tensor<T>({entries}, 3);
    const numbers expected =
        plain_norm(x, std::ssize(pools), pool_of, p.eps, [&](double y, const shape_t<3>& i) {
          const index_t which = i[axis] * entries / shape[axis];
          return y * gamma(which) + beta(which);
        });
    check_values(x | group_norm(gamma, beta, p), expected, tolerance_of<T>);
    for (const options& mode : every_mode()) {
      INFO(describe(mode));
      const auto [out, centre, spread] = eval(mode, group_norm(x, gamma, beta, p, output_mean_var));
      CHECK(centre.shape() == shape_t<2>{samples, p.num_groups});
      check_close(values_of(out), expected, tolerance_of<T>);
      check_close(values_of(centre), each_of(pools, &pool::mean), tolerance_of<T>);
      check_close(values_of(spread), deviations, tolerance_of<T>);
    }
  }
}

/// Normalizes two groups that each hold `pattern` over and over, channels first and last.
template <class T>
void check_pattern(const numbers& pattern, const numbers& expected, double tolerance) {
  for (const index_t times : awkward_lengths) {
    CAPTURE(times);
    const index_t count = std::ssize(pattern) * times;
    const auto first = tensor_of<T, 3>({1, 2, count}, repeated(pattern, 2 * times));
    check_values(group_norm(first, 1, 0, {.num_groups = 2}), repeated(expected, 2 * times),
                 tolerance);
    const auto interleaved = [&](const numbers& values) {
      return tabulate(shape_t<2>{count, 2},
                      [&](auto i) { return entry(values, i[0] % std::ssize(values)); });
    };
    const auto last = tensor_of<T, 3>({1, count, 2}, interleaved(pattern));
    check_values(group_norm(last, 1, 0, {.num_groups = 2, .axis = -1}), interleaved(expected),
                 tolerance);
  }
}

TEST_CASE("group_norm gives MXNet's worked example", "[core]") {
  const auto y = eval(group_norm(tensor_of<float, 3>({2, 3, 4}, counting(24)), 1, 0));
  for (const int sample : {0, 1}) {
    check_close({y(sample, 0, 0), y(sample, 0, 1), y(sample, 0, 2)},
                {-1.5932543, -1.3035717, -1.0138891}, 1e-6);
  }
}

TEMPLATE_TEST_CASE("group_norm pools the right elements on any axis", "[core]", float, double) {
  check_group_norm<TestType>({2, 6, 19}, {.num_groups = 3});
  check_group_norm<TestType>({2, 5, 3}, {.num_groups = 1, .eps = 0});
  check_group_norm<TestType>({2, 7, 35}, {.num_groups = 5, .eps = 0.5, .axis = -1});
  check_group_norm<TestType>({2, 3, 34}, {.num_groups = 2, .axis = 2, .batch_axes = 2});
  check_group_norm<TestType>({4, 3, 5}, {.num_groups = 2, .axis = 0, .batch_axes = 0});
}

TEST_CASE("group_norm is right for narrow and wide groups") {
  for (const index_t width : awkward_lengths) {
    check_group_norm<float>({2, 3 * width, 5}, {.num_groups = 3, .eps = 0.01});
    check_group_norm<float>({2, 5, 3 * width}, {.num_groups = 3, .eps = 0.01, .axis = -1});
    check_group_norm<float>({2, 3, 5 * width}, {5, 0.01, -1, 2});
  }
}

TEMPLATE_TEST_CASE("group_norm is right for groups of many thousand elements", "", float, double) {
  check_group_norm<TestType>({1, 6, 3001}, {.num_groups = 2});
  check_group_norm<TestType>({1, 3001, 6}, {.num_groups = 2, .axis = -1});
}

TEST_CASE("group_norm takes rank 2 and empty tensors", "[core]") {
  const tensor<float, 2> x({1, 4}, {1, 3, 10, 30});
  check_values(group_norm(x, 2, 1, {.num_groups = 2, .eps = 0}), {-1, 3, -1, 3});
  for (const shape_t<3> shape : {shape_t<3>{0, 4, 3}, {2, 4, 0}, {2, 0, 3}}) {
    check_values(group_norm(tensor<float, 3>(shape), 1, 0, {.num_groups = 2}), {});
  }
}

TEST_CASE("a large mean does not cancel the variance", "[core]") {
  check_pattern<float>({30000, 30001, 30002, 30003}, {-1.3416, -0.4472, 0.4472, 1.3416}, 1e-4);
}

TEST_CASE("groups whose sums a float cannot hold are still right", "[core]") {
  const auto check = [](const numbers& group) {
    const index_t size = std::ssize(group);
    // Ordinary groups lie on both sides, by rows and by columns.
    auto x = random_tensor<float>({1, 19, size}, 1);
    for (index_t k = 0; k < size; ++k)
      x(0, 2, k) = x(0, 17, k) = static_cast<float>(entry(group, k));
    const auto same = [](double y, const shape_t<3>&) { return y; };
    const numbers expected = plain_norm(x, 19, [](const shape_t<3>& i) { return i[1]; }, 0, same);
    check_values(group_norm(x, 1, 0, {19, 0}), expected, 2e-6);
    const auto last = eval(transpose(x, {0, 2, 1}));
    check_values(transpose(group_norm(last, 1, 0, {19, 0, -1}), {0, 2, 1}), expected, 2e-6);
  };
  for (const index_t size : {4, 8, 35, 1000}) {
    CAPTURE(size);
    check(random_values(size, 2, -1e30, 1e30));    // The squares overflow,
    check(random_values(size, 3, -1e-30, 1e-30));  // or underflow,
    numbers outlier = random_values(size, 4, 0, 0.01);
    outlier[0] = 77.7;  // or taking out the mean cancels them.
    check(outlier);
  }
}

TEST_CASE("groups of whole vectors take a mask on their axis, and an update in place", "[core]") {
  const auto x = random_tensor<float>({3, 5, 96}, 1);
  const tensor<int, 1> lengths({3}, {70, 0, 33});
  const group_norm_params p{.num_groups = 3, .axis = -1, .batch_axes = 2};
  const auto pool_of = [](const shape_t<3>& i) { return (i[0] * 5 + i[1]) * 3 + i[2] / 32; };
  const numbers whole = plain_norm(x, 45, pool_of, p.eps, [](double y, const auto&) { return y; });
  const auto normalized = tensor_of<double, 3>(x.shape(), whole);
  check_values(
      group_norm(x, 1, 0, p) | sequence_mask(lengths, {.axis = 2}),
      tabulate(x.shape(), [&](auto i) { return i[2] < lengths(i[0]) ? at(normalized, i) : 0; }));
  for (const options& mode : every_mode()) {
    auto y = x;
    eval(mode, into(y, group_norm(y, 1, 0, p)));
    check_close(values_of(y), whole, 1e-5);
  }
}

TEST_CASE("a constant group normalizes to exactly zero", "[core]") {
  check_pattern<float>({1000.1}, {0}, 0);
  check_pattern<float>(repeated({1000.1}, 5), repeated({0}, 5), 0);
  check_pattern<double>({1000.1}, {0}, 0);
}

TEST_CASE("half precision does not overflow in statistics", "[core]") {
  check_pattern<float16>({-400, 400}, {-1, 1}, 1e-4);
}

TEST_CASE("strides of unit axes do not matter", "[core]") {
  const tensor<float, 1> memory({8}, {1, 3, 9, 5, 0, 8, 4, 2});
  for (const index_t stride : {0, 1, -7, 1000}) {
    const auto x = view(memory.data(), {2, 4, 1, 1}, {4, 1, stride, 3 * stride});
    check_values(group_norm(x, 1, 0, {.num_groups = 2, .eps = 0}), {-1, 1, 1, -1, -1, 1, 1, -1});
  }
}

TEST_CASE("group_norm refuses bad parameters", "[core]") {
  const tensor<float, 3> x({2, 6, 4});
  const tensor<float, 1> four({4});
  CHECK_ERROR(group_norm(x, 1, 0, {.num_groups = 0}), "group_norm", "num_groups is 0");
  CHECK_ERROR(group_norm(x, 1, 0, {.num_groups = 4}), "num_groups is 4", "6 channels");
  CHECK_ERROR(group_norm(x, 1, 0, {.eps = -1}), "group_norm", "eps is -1");
  CHECK_ERROR(group_norm(x, 1, 0, {.eps = not_a_number}), "group_norm", "eps");
  CHECK_ERROR(group_norm(x, 1, 0, {.axis = 3}), "group_norm", "axis 3");
  CHECK_ERROR(group_norm(x, 1, 0, {.batch_axes = 2}), "group_norm", "among the 2 batch axes");
  CHECK_ERROR(group_norm(x, 1, 0, {.batch_axes = -1}), "group_norm", "batch_axes is -1");
  CHECK_ERROR(group_norm(x, four, 0, {.num_groups = 2}), "gamma has shape [4]");
  CHECK_ERROR(group_norm(x, 1, four, {.num_groups = 2}), "beta has shape [4]");
}

TEMPLATE_TEST_CASE("layer_norm and rms_norm pool the trailing axes", "", float, double) {
  for (const index_t width : {1, 7, 16, 131, 3001}) {
    for (const int axis : {-1, 1}) {
      CAPTURE(width, axis);
      const layer_norm_params p{.eps = 0.01, .axis = axis};
      const auto x = random_tensor<TestType>({2, 3, width}, 1);
      const auto gamma = random_tensor<TestType>({axis == 1 ? 3 : 1, width}, 2);
      const auto beta = random_tensor<TestType>({width}, 3);
      const auto pool_of = [&](const shape_t<3>& i) { return axis == 1 ? i[0] : i[0] * 3 + i[1]; };
      const auto affine = [&](double y, const auto& i) { return y * at(gamma, i) + at(beta, i); };
      check_values(x | layer_norm(gamma, beta, p), plain_norm(x, 6, pool_of, p.eps, affine),
                   tolerance_of<TestType>);

      const numbers roots = each_of(pools_of(x, 6, pool_of), [&](const pool& each) {
        return std::sqrt(each.variance() + each.mean() * each.mean() + p.eps);
      });
      const auto scaled = [&](auto i) {
        return at(x, i) / entry(roots, pool_of(i)) * at(gamma, i);
      };
      check_values(x | rms_norm(gamma, p), tabulate(x.shape(), scaled), tolerance_of<TestType>);
    }
  }
}

TEST_CASE("layer_norm and rms_norm refuse bad parameters") {
  const tensor<float, 2> x({2, 6});
  CHECK_ERROR(layer_norm(x, 1, 0, {.eps = -1}), "layer_norm", "eps is -1");
  CHECK_ERROR(layer_norm(x, x, 0), "layer_norm", "[2, 6]", "normalized shape [6]");
  CHECK_ERROR(rms_norm(x, 1, {.axis = 2}), "rms_norm", "axis 2");
  CHECK_ERROR(rms_norm(x, tensor<float, 1>({5})), "rms_norm", "[5]");
}

}  // namespace
}  // namespace weft::test
