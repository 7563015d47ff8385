// A user's program: the main pipeline over Eigen's own storage, checked against Eigen.
#include <weft/io.hpp>
#include <weft/weft.hpp>

#include <Eigen/Core>

#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <vector>

static_assert(WEFT_VERSION >= 100, "<weft/weft.hpp> gives the version");

namespace {

constexpr int batch = 3;
constexpr int steps = 10;
constexpr int inputs = 24;
constexpr int features = 32;
constexpr int groups = 4;
constexpr int group_width = features / groups;
constexpr double eps = 1e-5;

using token_rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct problem {
  token_rows tokens = token_rows::Random(batch * steps, inputs);
  Eigen::MatrixXf weights = Eigen::MatrixXf::Random(inputs, features);  // column-major
  Eigen::RowVectorXf gamma = Eigen::RowVectorXf::Random(features);
  Eigen::RowVectorXf beta = Eigen::RowVectorXf::Random(features);
  std::vector<int> lengths{10, 0, 7};
};

token_rows with_weft(const problem& given) {
  const auto x = weft::view(given.tokens.data(), {batch, steps, inputs});
  const auto w = weft::view(given.weights.data(), {inputs, features}, {1, inputs});
  const auto gamma = weft::view(given.gamma.data(), {features});
  const auto beta = weft::view(given.beta.data(), {features});

  const auto y = weft::gemm2(x, w) |
                 weft::group_norm(gamma, beta,
                                  {.num_groups = groups, .eps = eps, .axis = -1, .batch_axes = 2}) |
                 weft::sequence_mask(weft::view(given.lengths), {.axis = 1});

  token_rows result = token_rows::Ones(batch * steps, features);
  weft::eval(weft::into(weft::view(result.data(), {batch, steps, features}), y));
  return result;
}

Eigen::MatrixXd with_eigen(const problem& given) {
  Eigen::MatrixXd result = given.tokens.cast<double>() * given.weights.cast<double>();
  for (int token = 0; token < batch * steps; ++token) {
    auto row = result.row(token).array();
    for (int first = 0; first < features; first += group_width) {
      auto group = row.segment(first, group_width);
      group -= group.mean();
      group /= std::sqrt(group.square().mean() + eps);
    }
    row = row * given.gamma.cast<double>().array() + given.beta.cast<double>().array();
    if (token % steps >= given.lengths[static_cast<std::size_t>(token / steps)]) row = 0;
  }
  return result;
}

/// This part of weft links libzip, which the package has to bring along.
bool survives_an_archive(const std::vector<int>& values) {
  weft::save_npz("values.npz", {{"values", weft::view(values)}});
  const auto loaded = weft::load_npz("values.npz").get<int, 1>("values");
  return std::vector(loaded.data(), loaded.data() + loaded.size()) == values;
}

}  // namespace

int main() try {
  const problem given;
  const Eigen::MatrixXd difference = with_weft(given).cast<double>() - with_eigen(given);
  const double error = difference.cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  std::cout << "largest difference from Eigen: " << error << '\n';
  return error < 1e-5 && survives_an_archive(given.lengths) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return EXIT_FAILURE;
}
