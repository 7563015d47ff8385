// Forward and backward passes from oneDNN's products and activations, with loops between them.
#include "peers/loops.hpp"
#include "peers/onednn_primitives.hpp"
#include "peers/parallel.hpp"

#include <Eigen/Core>

namespace bench::onednn {
namespace {

using Eigen::ArrayXf;

/// The gradient by the first operand of `forward`, from `g`, the gradient by its result.
product<float> by_a(const product<float>& forward, const float* g, float* out) {
  return {g, forward.b, out, forward.m, forward.k, forward.n, 1, false, !forward.transpose_b};
}

/// The gradient by its second operand, as that is stored.
product<float> by_b(const product<float>& forward, const float* g, float* out) {
  if (forward.transpose_b) return {g, forward.a, out, forward.n, forward.k, forward.m, 1, true};
  return {forward.a, g, out, forward.k, forward.n, forward.m, 1, true};
}

/// Runs the jobs in turn, and keeps `memory` alive for them.
job in_order(const std::vector<job>& jobs, const std::shared_ptr<void>& memory) {
  return {[jobs, memory] {
            for (const job& each : jobs) each.run();
          },
          jobs.front().label};
}

job column_sums(const float* matrix, index_t rows, buffer<float>& sums, int threads) {
  return {[=, &sums] {
    in_shares(sums.size(), threads, [&](index_t begin, index_t end) {
      auto total = ArrayXf::Map(&sums[begin], end - begin).setZero();
      for (index_t i = 0; i < rows; ++i)
        total += ArrayXf::Map(matrix + i * sums.size() + begin, end - begin);
    });
  }};
}

job tokens(token_norm_backward& p, int threads) {
  const auto h = std::make_shared<buffer<float>>(p.y.size());
  const product<float> project{p.x.value.data(),        p.w.value.data(), h->data(),
                               p.shape[0] * p.shape[1], p.shape[2],       p.w.shape[0]};
  return in_order({matmul(project), loops::normalize_both_ways(p, h->data(), threads),
                   matmul(by_a(project, h->data(), p.x.gradient.data())),
                   matmul(by_b(project, h->data(), p.w.gradient.data()))},
                  h);
}

job mlp(mlp_backward& p, int threads) {
  const auto [rows, width, hidden] = p.size;
  const auto memory = std::make_shared<buffer<float>>(2 * rows * hidden);
  float *before = memory->data(), *after = before + rows * hidden;
  const product<float> up{p.x.value.data(), p.up.value.data(), before, rows, hidden, width};
  const product<float> down{after, p.down.value.data(), p.y.data(), rows, width, hidden};

  // The gradients by the hidden layer take the place of its activations.
  const dnnl::memory h = wrap(before, {rows * hidden}), g = wrap(after, {rows * hidden});
  const auto layout = h.get_desc();
  constexpr auto gelu = dnnl::algorithm::eltwise_gelu_erf;
  constexpr auto training = dnnl::prop_kind::forward_training;
#if DNNL_VERSION_MAJOR >= 3
  const auto there = describe<dnnl::eltwise_forward>({}, training, gelu, layout, layout);
  const auto back = describe<dnnl::eltwise_backward>({}, gelu, layout, layout, layout, there);
#else
  const auto there = describe<dnnl::eltwise_forward>({}, training, gelu, layout);
  const dnnl::eltwise_backward::primitive_desc back({gelu, layout, layout}, engine(), there);
#endif
  return in_order(
      {matmul(up, {}, p.up_bias.value.data()), call(there, {{DNNL_ARG_SRC, h}, {DNNL_ARG_DST, g}}),
       matmul(down, {}, p.down_bias.value.data()),
       column_sums(p.dy.data(), rows, p.down_bias.gradient, threads),
       matmul(by_b(down, p.dy.data(), p.down.gradient.data())),
       matmul(by_a(down, p.dy.data(), after)),
       call(back, {{DNNL_ARG_SRC, h}, {DNNL_ARG_DIFF_DST, g}, {DNNL_ARG_DIFF_SRC, g}}),
       column_sums(after, rows, p.up_bias.gradient, threads),
       matmul(by_b(up, after, p.up.gradient.data())), matmul(by_a(up, after, p.x.gradient.data()))},
      memory);
}

/// One thread's primitives for whole heads. The forward pass keeps the weights of every head.
class attention_worker {
 public:
  attention_worker(attention_backward& p, buffer<float>& weights)
      : p_(p),
        weights_(weights),
        steps_(p.size.steps),
        by_weights_(steps_ * steps_),
        by_y_(steps_ * p.size.depth) {
    for (const product<float>& each : products(0)) calls_.push_back(matmul(each));
  }

  void forward(index_t head) {
    multiply(head, score);
    for (index_t row = 0; row < steps_; ++row) {
      auto all = ArrayXf::Map(weights_of(head) + row * steps_, steps_);
      const index_t seen = row < live(head) ? row + 1 : 0;
      all.tail(steps_ - seen) = 0;
      if (seen == 0) continue;
      all.head(seen) = ((all.head(seen) - all.head(seen).maxCoeff()) * scale()).exp();
      all.head(seen) *= 1 / all.head(seen).sum();
    }
    multiply(head, mix);
  }

  void backward(index_t head) {
    std::fill_n(by_y_.data(), by_y_.size(), 0.0F);
    std::copy_n(&p_.dy[head * by_y_.size()], live(head) * p_.size.depth, by_y_.data());
    multiply(head, to_v);
    multiply(head, to_weights);
    for (index_t row = 0; row < steps_; ++row) {
      const index_t seen = row < live(head) ? row + 1 : 0;
      const auto weights = ArrayXf::Map(weights_of(head) + row * steps_, seen);
      auto g = ArrayXf::Map(&by_weights_[row * steps_], steps_);
      g.head(seen) = (g.head(seen) - (g.head(seen) * weights).sum()) * weights * scale();
      g.tail(steps_ - seen) = 0;
    }
    multiply(head, to_q);
    multiply(head, to_k);
  }

 private:
  enum step : std::uint8_t { score, mix, to_v, to_weights, to_q, to_k };

  float scale() const { return static_cast<float>(p_.scale); }
  index_t live(index_t head) const { return p_.sequences.lengths[head / p_.size.heads]; }
  float* weights_of(index_t head) { return &weights_[head * steps_ * steps_]; }

  std::array<product<float>, 6> products(index_t head) {
    const index_t depth = p_.size.depth, at = head * steps_ * depth;
    const product<float> first{
        &p_.q.value[at], &p_.k.value[at], weights_of(head), steps_, steps_, depth, 1, false, true};
    const product<float> second{weights_of(head), &p_.v.value[at], &p_.y[at],
                                steps_,           depth,           steps_};
    return {first,
            second,
            by_b(second, by_y_.data(), &p_.v.gradient[at]),
            by_a(second, by_y_.data(), by_weights_.data()),
            by_a(first, by_weights_.data(), &p_.q.gradient[at]),
            by_b(first, by_weights_.data(), &p_.k.gradient[at])};
  }

  void multiply(index_t head, step which) {
    calls_[which].retarget(products(head)[which]);
    calls_[which]();
  }

  attention_backward& p_;
  buffer<float>& weights_;
  index_t steps_;
  buffer<float> by_weights_, by_y_;
  std::vector<call> calls_;
};

job attend(attention_backward& p, int threads) {
  const index_t heads = p.size.batch * p.size.heads;
  const auto weights = std::make_shared<buffer<float>>(heads * p.size.steps * p.size.steps);
  const auto workers = std::make_shared<std::deque<attention_worker>>();
  omp_set_num_threads(1);  // Each thread takes whole heads.
  for (int thread = 0; thread < threads; ++thread) workers->emplace_back(p, *weights);
  omp_set_num_threads(threads);
  return {[heads, threads, weights, workers] {
    in_turns(heads, threads, [&](index_t head, int t) { workers->begin()[t].forward(head); });
    in_turns(heads, threads, [&](index_t head, int t) { workers->begin()[t].backward(head); });
  }};
}

const auto tokens_entry = enter("onednn_loops", tokens);
const auto mlp_entry = enter("onednn", mlp);
const auto attention_entry = enter("onednn_loops", attend);

}  // namespace
}  // namespace bench::onednn
