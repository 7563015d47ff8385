// A mixed-precision AdamW step. One read of the gradients gives the finite flag and the global
// norm. One pass over each tensor then writes both moments, the master weights and their half copy.
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <tuple>
#include <vector>

namespace {

constexpr double rate = 1e-2, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, decay = 0.1;
constexpr double largest_norm = 1;

template <std::size_t Rank>
struct parameter {
  explicit parameter(const weft::tensor<float, Rank>& initial)
      : weights(initial), m(initial.shape()), v(initial.shape()), half(initial) {}

  weft::tensor<float, Rank> weights, m, v;
  weft::tensor<weft::float16, Rank> half;
};

class adamw {
 public:
  /// The four writes that update one parameter.
  template <std::size_t Rank>
  auto update(parameter<Rank>& p, const weft::expression auto& gradient) const {
    const auto g = gradient * clip_;
    const auto m = beta1 * p.m + (1 - beta1) * g;
    const auto v = beta2 * p.v + (1 - beta2) * (g * g);
    const auto weights =
        (1 - rate * decay) * p.weights - step_size_ * m / (weft::sqrt(v * v_correction_) + epsilon);
    return std::tuple(weft::into(p.m, m), weft::into(p.v, v), weft::into(p.weights, weights),
                      weft::into(p.half, weights));
  }

  /// Both arguments may be ranges, tuples or structs.
  void prepare(const auto& gradients, const auto& updates) {
    inspect_ = weft::prepare(weft::into(finite_, weft::multi_all_finite(gradients)),
                             weft::into(norm_, weft::global_norm(gradients)));
    apply_ = weft::prepare(updates);
  }

  /// After an overflow it gives false, and changes nothing.
  bool step() {
    inspect_.run();
    if (!finite_()) return false;
    ++steps_;
    clip_() = static_cast<float>(largest_norm / std::max(norm_(), largest_norm));
    step_size_() = static_cast<float>(rate / (1 - std::pow(beta1, steps_)));
    v_correction_() = static_cast<float>(1 / (1 - std::pow(beta2, steps_)));
    apply_.run();
    return true;
  }

  const weft::plan& inspect() const { return inspect_; }
  const weft::plan& apply() const { return apply_; }

 private:
  // The plans read these afresh in each run, which they would not do with plain numbers.
  weft::tensor<float, 0> clip_, step_size_, v_correction_;
  weft::tensor<bool, 0> finite_;
  weft::tensor<double, 0> norm_;
  weft::plan inspect_, apply_;
  int steps_ = 0;
};

using example::generated;
using example::require;
using example::require_close;
using half_vector = weft::tensor<weft::float16, 1>;

/// One parameter's state and step, as plain loops in double.
struct plain_parameter {
  explicit plain_parameter(const weft::tensor<float, 1>& initial)
      : weights(initial.shape()), m(initial.shape()), v(initial.shape()) {
    std::ranges::copy(initial, weights.begin());
  }

  void update(const half_vector& gradient, double norm, int step) {
    for (weft::index_t i = 0; i < weights.size(); ++i) {
      const double g = gradient(i) * std::min(largest_norm / norm, 1.0);
      m(i) += (1 - beta1) * (g - m(i));
      v(i) += (1 - beta2) * (g * g - v(i));
      const double mean = m(i) / (1 - std::pow(beta1, step));
      const double square = v(i) / (1 - std::pow(beta2, step));
      weights(i) -= rate * (mean / (std::sqrt(square) + epsilon) + decay * weights(i));
    }
  }

  weft::tensor<double, 1> weights, m, v;
};

void check_traffic(const adamw& optimizer, weft::index_t elements, std::size_t tensors) {
  // Partial sums and the scalars add a little to each count.
  const auto moves = [&](const weft::plan& plan, int bytes_each) {
    return weft::explain(plan).bytes_moved < elements * (bytes_each + 1);
  };
  require(moves(optimizer.inspect(), 2), "one read gives the flag and the norm");
  require(moves(optimizer.apply(), 2 * (3 * 4 + 2)), "an update reads and writes each value once");
  require(weft::explain(optimizer.apply()).passes.size() <= tensors, "one pass for each tensor");
}

void train_a_list() {
  std::vector<parameter<1>> parameters;
  std::vector<plain_parameter> expected;
  std::vector<half_vector> gradients;
  weft::index_t elements = 0;
  for (const int size : {100'003, 1, 37, 65'536}) {
    expected.emplace_back(parameters.emplace_back(generated({size})).weights);
    gradients.push_back(half_vector({size}));
    elements += size;
  }

  adamw optimizer;
  std::vector<decltype(optimizer.update(parameters[0], gradients[0]))> updates;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    updates.push_back(optimizer.update(parameters[k], gradients[k]));
  }
  optimizer.prepare(gradients, updates);
  check_traffic(optimizer, elements, parameters.size());

  int step = 0;
  for (const double size : {1.0, 1e-3, 50.0}) {  // The second is too small to be clipped.
    // An overflow before each step must leave no trace, in the step count either.
    gradients[2](36) = std::numeric_limits<float>::infinity();
    require(!optimizer.step(), "an overflow is noticed");

    double squares = 0;
    for (half_vector& gradient : gradients) {
      gradient = generated<weft::float16>({gradient.size()}, -size, size);
      for (const double g : gradient) squares += g * g;
    }
    require(optimizer.step(), "a finite step is taken");
    ++step;
    for (std::size_t k = 0; k < expected.size(); ++k) {
      expected[k].update(gradients[k], std::sqrt(squares), step);
    }
  }
  for (std::size_t k = 0; k < expected.size(); ++k) {
    const parameter<1>& p = parameters[k];
    require_close("weights", p.weights, expected[k].weights, 1e-6);
    require_close("first moment", p.m, expected[k].m, 1e-9);
    require_close("second moment", p.v, expected[k].v, 1e-13);
    const auto rounded = [](float w) { return weft::float16(w); };
    require(std::ranges::equal(p.half, p.weights, {}, {}, rounded), "the half copy is rounded");
  }
}

struct layer_gradients {
  weft::tensor<float, 2> matrix;
  weft::tensor<float, 1> bias;
};

void train_a_struct() {
  parameter<2> matrix(generated({1, 1}));
  parameter<1> bias(generated({2}));
  // The squares of these overflow a float.
  layer_gradients gradients{{{1, 1}, {3e20F}}, {{2}, {4e20F, 0}}};

  adamw optimizer;
  optimizer.prepare(gradients, std::tuple(optimizer.update(matrix, gradients.matrix),
                                          optimizer.update(bias, gradients.bias)));
  require(optimizer.step(), "huge gradients are finite");
  // After one step the first moment is (1 - beta1) times the clipped gradient.
  require(std::abs(matrix.m(0, 0) / (1 - beta1) - 0.6) < 1e-6, "3e20 is clipped to 0.6");
  require(std::abs(bias.m(0) / (1 - beta1) - 0.8) < 1e-6, "4e20 is clipped to 0.8");

  const auto unchanged = [](const auto& a, const auto& b) {
    return std::ranges::equal(a.weights, b.weights) && std::ranges::equal(a.m, b.m) &&
           std::ranges::equal(a.v, b.v) && std::ranges::equal(a.half, b.half);
  };
  const auto [old_matrix, old_bias] = std::pair(matrix, bias);
  gradients.bias = {{2}, {1, std::numeric_limits<float>::infinity()}};
  require(!optimizer.step(), "an overflow is noticed");
  require(unchanged(matrix, old_matrix) && unchanged(bias, old_bias), "it changes nothing");
}

}  // namespace

int main() {
  return example::exit_status([] {
    train_a_list();
    train_a_struct();
  });
}
