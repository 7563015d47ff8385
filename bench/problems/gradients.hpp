// Forward and backward passes: a result y, and the gradient of sum(y * dy) by each operand.
#pragma once

#include "problems/group_norm.hpp"

#include <deque>

namespace bench {

using extents = std::vector<index_t>;

/// The reference is a forward pass in double. Gradients are checked against its differences.
class backward_problem : public problem {
 public:
  struct operand {
    operand(extents dimensions, const noise& values);

    const extents shape;
    const buffer<float> value;
    buffer<float> gradient;
  };

  void check(const action& run) final;

  const extents shape;  ///< Of `y` and `dy`
  buffer<float> y;
  const buffer<float> dy;
  std::deque<operand> operands;
  const padding* mask = nullptr;
  index_t groups = 0;  ///< Of the norm, if there is one

 protected:
  using exact = std::vector<double>;

  explicit backward_problem(extents result);

  operand& add(extents dimensions, const noise& values) {
    return operands.emplace_back(std::move(dimensions), values);
  }

 private:
  virtual exact forward(const std::vector<exact>& values) const = 0;
  void work_out_answers();

  exact exact_y_;
  exact slopes_;  ///< Of sum(y * dy), along a random direction in each operand
};

/// The main pipeline, whose weights change from step to step.
struct token_norm_backward : backward_problem {
  using spec = token_norm::spec;
  explicit token_norm_backward(const spec& s);
  exact forward(const std::vector<exact>& values) const override;

  const padding sequences;
  operand &x, &w, &gamma, &beta;
};

/// `gelu(x * up + up_bias) * down + down_bias`
struct mlp_backward : backward_problem {
  struct spec {
    index_t rows, width, hidden;

    spec small() const { return {few(rows), few(width), few(hidden)}; }
  };

  explicit mlp_backward(const spec& s);
  exact forward(const std::vector<exact>& values) const override;

  const spec size;
  operand &x, &up, &up_bias, &down, &down_bias;
};

struct norm_silu_backward : backward_problem {
  using spec = norm_silu::spec;
  explicit norm_silu_backward(const spec& s);
  exact forward(const std::vector<exact>& values) const override;

  const norm_layout layout;
  operand &x, &gamma, &beta;
};

/// Causal attention on [batch, heads, steps, depth]. The result is 0 at the padded steps.
struct attention_backward : backward_problem {
  struct spec {
    index_t batch, heads, steps, depth;

    spec small() const { return {few(batch, 2), few(heads, 2), few(steps), depth}; }
  };

  explicit attention_backward(const spec& s);
  exact forward(const std::vector<exact>& values) const override;

  const spec size;
  const double scale;
  const padding sequences;
  operand &q, &k, &v;
};

}  // namespace bench
