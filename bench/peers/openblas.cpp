// OpenBLAS, followed by the hand-written loops.
#include "peers/loops.hpp"
#include "peers/parallel.hpp"
#include "peers/peers.hpp"

#include <cblas.h>

namespace bench {
namespace {

template <class T>
struct blas;
template <>
struct blas<float> {
  static constexpr auto gemm = cblas_sgemm;
  static constexpr auto gemv = cblas_sgemv;
};
template <>
struct blas<double> {
  static constexpr auto gemm = cblas_dgemm;
  static constexpr auto gemv = cblas_dgemv;
};

/// Rows `begin` to `end` of batch entry `s`.
template <class T>
void multiply_rows(const product<T>& p, index_t s, index_t begin, index_t end) {
  const auto flag = [](bool transpose) { return transpose ? CblasTrans : CblasNoTrans; };
  const auto m = static_cast<blasint>(p.m), n = static_cast<blasint>(p.n);
  const auto k = static_cast<blasint>(p.k);
  const blasint a_pitch = p.transpose_a ? m : k, b_pitch = p.transpose_b ? k : n;
  const T* a = p.a_of(s) + begin * (p.transpose_a ? 1 : k);
  T* c = p.c_of(s) + begin * n;
  if (m == 1) {
    blas<T>::gemv(CblasRowMajor, flag(!p.transpose_b), p.transpose_b ? n : k, b_pitch, 1, p.b_of(s),
                  b_pitch, a, 1, 0, c, 1);
  } else {
    blas<T>::gemm(CblasRowMajor, flag(p.transpose_a), flag(p.transpose_b),
                  static_cast<blasint>(end - begin), n, k, 1, a, a_pitch, p.b_of(s), b_pitch, 0, c,
                  n);
  }
}

/// A product alone runs on OpenBLAS's own threads.
template <class T>
job plain(plain_gemm<T>& p, int threads) {
  openblas_set_num_threads(threads);
  return {[&p] { multiply_rows(p.gemm, 0, 0, p.gemm.m); }};
}

/// Before OpenMP loops, OpenMP shares out the rows too: two pools would spin against each other.
job multiply(const product<float>& whole, int threads) {
  openblas_set_num_threads(1);
  const product<float> p = whole.stacked();
  return {[p, threads = threads_for(p.batch * p.m * p.n, threads)] {
    in_shares(p.batch * p.m, threads, [&](index_t begin, index_t end) {
      for (index_t s = begin / p.m; s * p.m < end; ++s) {
        multiply_rows(p, s, std::max<index_t>(begin - s * p.m, 0), std::min(end - s * p.m, p.m));
      }
    });
  }};
}

template <class Problem>
job multiply_and_normalize(Problem& p, int threads) {
  return then(multiply(p.gemm, threads), loops::normalize(p, threads));
}

job convolve_and_normalize(conv_norm_gelu& p, int threads) {
  return then(loops::convolve(p, threads, multiply), loops::normalize(p, threads));
}

job tail(resnet_tail& p, int threads) {
  return then(multiply(p.gemm, threads), loops::finish_tail(p, threads));
}

job head_by_head(attention& p, int threads) {
  openblas_set_num_threads(1);
  const index_t steps = p.shape.steps;
  return {[=, &p, scratch = std::make_shared<buffer<float>>(threads * steps * steps)] {
    in_turns(p.head_count(), threads, [&](index_t head, int thread) {
      float* scores = &(*scratch)[thread * steps * steps];
      multiply_rows(p.score(head, scores), 0, 0, steps);
      loops::softmax(p, head, scores);
      multiply_rows(p.mix(head, scores), 0, 0, steps);
    });
  }};
}

const entry<plain_gemm<float>> float_entry("openblas", plain<float>);
const entry<plain_gemm<double>> double_entry("openblas", plain<double>);
const entry<token_norm> token_entry("openblas", multiply_and_normalize<token_norm>);
const entry<channel_norm> channel_entry("openblas", multiply_and_normalize<channel_norm>);
const entry<conv_norm_gelu> conv_entry("openblas", convolve_and_normalize);
const entry<resnet_tail> tail_entry("openblas", tail);
const entry<attention> attention_entry("openblas", head_by_head);

}  // namespace

std::string openblas_version() {
  return std::string(openblas_get_config()) + "; kernel " + openblas_get_corename();
}

const char* better_openblas_kernel() {
  [[maybe_unused]] const std::string kernel = openblas_get_corename();
#if defined(__AVX512VL__)
  if (kernel != "SkylakeX" && kernel != "Cooperlake" && kernel != "SapphireRapids") {
    return "SkylakeX";
  }
#elif defined(__AVX2__)
  if (kernel != "Haswell" && kernel != "Zen") return "Haswell";
#endif
  return nullptr;
}

}  // namespace bench
