// Ops on registers, and the ways in which lazy expressions reach registers and files.
#include <weft/eval/register_ops.hpp>
#include <weft/io.hpp>
#include <weft/weft.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

#include <cmath>

namespace {

using weft::any_tensor;
using weft::dtype;
using weft::index_t;
using weft::registers;
using weft::tensor;
using weft::test::values_of;

const weft::batch_normalization_op norm{"x", "scale", "bias", "mean", "variance", 1e-5, 0.9, "y"};

/// The example of ONNX's BatchNormalization.
registers example() {
  return {{"x", tensor<float, 4>({1, 2, 1, 3}, {-1, 0, 1, 2, 3, 4})},
          {"scale", tensor<float, 1>({2}, {1, 1.5})},
          {"bias", tensor<float, 1>({2}, {0, 1})},
          {"mean", tensor<float, 1>({2}, {0, 3})},
          {"variance", tensor<float, 1>({2}, {1, 1.5})}};
}

const std::vector<double> example_output{-0.999995, 0, 0.999995, -0.2247407, 1, 2.2247407};

/// first, first + step, ... in the given shape and type.
any_tensor ramp(const std::vector<index_t>& shape, dtype type, double first, double step) {
  tensor<double, 1> values({weft::detail::volume(shape)});
  for (index_t i = 0; i < values.size(); ++i) values(i) = first + step * static_cast<double>(i);
  return any_tensor(values).converted(type).reshaped(shape);
}

std::vector<double> flat(const any_tensor& values) {
  return values_of(
      values.converted(dtype::float64).reshaped(std::array{values.size()}).as<double, 1>());
}

void check_close(const any_tensor& actual, const std::vector<double>& expected, double tolerance) {
  const std::vector<double> values = flat(actual);
  REQUIRE(values.size() == expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    CAPTURE(i, values[i], expected[i]);
    REQUIRE(std::abs(values[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])));
  }
}

}  // namespace

TEST_CASE("batch_normalization_op adds its output to a new map", "[core]") {
  const registers inputs = example();
  const weft::result<registers> outputs = norm.apply(inputs);
  REQUIRE(outputs.has_value());
  CHECK(outputs->get<float, 4>("y").shape() == weft::shape_t<4>{1, 2, 1, 3});
  check_close(outputs->at("y"), example_output, 1e-6);
  CHECK((*outputs).size() == 6);
  CHECK(outputs.value().at("x").data() == inputs.at("x").data());
  CHECK_FALSE(inputs.contains("y"));
  CHECK_ERROR(outputs.error(), "holds a value");
}

TEST_CASE("batch_normalization_op takes any rank and real type, and broadcasts parameters") {
  using shape = std::vector<index_t>;
  const shape extents = GENERATE(shape{19}, shape{5, 3}, shape{2, 3, 17}, shape{0, 3},
                                 shape{2, 0, 4}, shape{2, 3, 1, 2, 1, 2, 1, 2});
  const auto [type, tolerance] =
      GENERATE(std::pair(dtype::float64, 1e-14), std::pair(dtype::float32, 1e-6),
               std::pair(dtype::float16, 0x1p-11), std::pair(dtype::bfloat16, 0x1p-8));
  const index_t channels = extents.size() == 1 ? 1 : extents[1];
  const registers inputs{{"x", ramp(extents, type, -4, 0.25)},
                         {"scale", ramp({channels}, type, 1, 0.5)},
                         {"bias", ramp({}, type, 2, 0)},
                         {"mean", ramp({1}, type, -1, 0)},
                         {"variance", ramp({channels}, type, 1, 1)}};

  index_t inner = 1;
  for (std::size_t axis = 2; axis < extents.size(); ++axis) inner *= extents[axis];
  std::vector<double> expected;
  for (const double x : flat(inputs.at("x"))) {
    const auto channel = static_cast<double>(std::ssize(expected) / inner % channels);
    expected.push_back((x + 1) / std::sqrt(1 + channel + 0.125) * (1 + channel / 2) + 2);
  }

  weft::batch_normalization_op op = norm;
  op.epsilon = 0.125;
  const any_tensor y = op.apply(inputs)->at("y");
  CHECK(y.dtype() == type);
  CHECK(std::ranges::equal(y.shape(), extents));
  check_close(y, expected, tolerance);
}

TEST_CASE("batch_normalization_op takes half data with float parameters") {
  const registers inputs = example().with("x", example().at("x").converted(dtype::float16));
  check_close(norm.apply(inputs)->at("y"), example_output, 0x1p-11);
}

TEST_CASE("batch_normalization_op returns bad input as a failure", "[core]") {
  const auto with = [](const std::string& name, const any_tensor& value) {
    return norm.apply(example().with(name, value));
  };
  const auto check = [](const weft::result<registers>& outcome, const std::string& cause) {
    REQUIRE_FALSE(outcome);
    CAPTURE(outcome.error().what(), cause);
    CHECK(std::string(outcome.error().what()).find(cause) != std::string::npos);
    CHECK_ERROR(outcome.value(), cause);
  };
  check(norm.apply(example().without("mean")), "\"mean\": not found");
  check(norm.apply({}), "\"x\": not found");
  check(with("y", tensor<float, 0>()), "\"y\": is taken");
  check(with("x", tensor<int, 2>({1, 2})), "\"x\" holds int32");
  check(with("x", tensor<float, 0>()), "\"x\" has rank 0");
  check(with("bias", tensor<bool, 1>({2})), "\"bias\" holds bool");
  check(with("bias", tensor<double, 1>({2})), "\"bias\" holds double");
  check(with("scale", tensor<float, 1>({3})), "\"scale\" has shape [3]");
  check(with("scale", tensor<float, 2>({2, 1})), "does not broadcast to [2]");

  weft::batch_normalization_op op = norm;
  op.epsilon = -1;
  check(op.apply(example()), "epsilon");
}

TEST_CASE("pipelines become ops and chain with the built-in one", "[core]") {
  const registers inputs = example();

  const weft::batch_normalization_op normalize{.data = "x",
                                               .scale = "scale",
                                               .bias = "bias",
                                               .mean = "mean",
                                               .variance = "variance",
                                               .output = "normal"};
  const weft::any_op activate = weft::as_op("y", [](const weft::registers& r) {
    return weft::relu(r.get<float, 4>("normal") + r.get<float, 4>("x"));
  });
  const weft::result<weft::registers> outputs = weft::chain(normalize, activate).apply(inputs);

  check_close(outputs->at("y"), {0, 0, 1.999995, 1.7752593, 4, 6.2247407}, 1e-6);
  CHECK(outputs->contains("normal"));
  CHECK_FALSE(activate.apply(inputs));
}

TEST_CASE("an op may have several outputs") {
  const auto split = [](const registers& map) {
    return std::tuple(tensor<int, 1>({1}, {7}), map.at("mean"));
  };
  const registers outputs = *weft::as_op({"a", "b"}, split).apply(example());
  CHECK(outputs.get<int, 1>("a")(0) == 7);
  CHECK(outputs.at("b").data() == outputs.at("mean").data());
  CHECK_FALSE(weft::as_op({"a", "a"}, split).apply(example()));
  CHECK_FALSE(weft::as_op({"a", "x"}, split).apply(example()));
}

TEST_CASE("a chain runs in order, nests, and stops at the first failure") {
  std::string log;
  const auto copy = [&](const std::string& from, const std::string& to) {
    return weft::as_op(to, [&log, from, to](const registers& map) {
      log += to;
      return map.at(from);
    });
  };
  const std::vector<weft::any_op> steps{copy("x", "a"),
                                        weft::chain(copy("a", "b"), copy("b", "c"))};
  CHECK(weft::chain(steps).apply(example())->size() == 8);
  CHECK(weft::chain().apply(example())->size() == 5);
  const auto broken = weft::chain(copy("x", "d"), copy("absent", "e"), copy("x", "f"));
  CHECK_ERROR(*broken.apply(example()), "\"absent\"");
  CHECK(log == "abcde");
}

TEST_CASE("exceptions other than weft's pass through an op") {
  const auto op = weft::as_op("y", [](const registers&) -> any_tensor { throw std::bad_alloc(); });
  CHECK_THROWS_AS(op.apply({}), std::bad_alloc);
}

TEST_CASE("expressions are evaluated into files and registers") {
  const weft::test::scratch_directory directory;
  const std::string input = directory / "x.npy";
  const std::string output = directory / "y.npy";
  const std::string model = directory / "model.safetensors";
  weft::save_npy(input, tensor<double, 2>({1, 2}, {3, 4}));
  weft::save_safetensors(model, {{"bias", tensor<weft::float16, 1>({2}, {1, 2})}});

  const auto x = weft::load_npy<float, 2>(input);
  const weft::registers weights = weft::load_safetensors(model);
  const auto bias = weights.get_converted<float, 1>("bias");
  weft::save_npy(output, x + bias);
  weft::save_safetensors(model, weights.with("y", x + bias));

  CHECK(flat(weft::load_npy(output)) == std::vector<double>{4, 6});
  CHECK(flat(weft::load_safetensors(model).at("y")) == std::vector<double>{4, 6});
}
