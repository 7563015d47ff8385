// One expression of COUNT residual blocks. Each uses the one before it twice.
#include <weft/weft.hpp>

#ifndef COUNT
#define COUNT 8
#endif

using matrix = weft::tensor<float, 2>;

struct block {
  matrix w;
  weft::tensor<float, 1> gamma, beta;
};

template <int Count>
auto stack(const matrix& x, const block* blocks) {
  if constexpr (Count == 0) {
    return weft::view(x);
  } else {
    const auto h = stack<Count - 1>(x, blocks);
    const block& last = blocks[Count - 1];
    return weft::layer_norm(weft::gemm2(h, last.w) + h, last.gamma, last.beta);
  }
}

#ifdef GRADIENTS
void run(const matrix& x, const block* blocks, std::vector<block>& slopes) {
  const auto loss = weft::sum(stack<COUNT>(x, blocks));
  const auto into = [&](block& to, const block& by) {
    const auto [w, gamma, beta] = weft::grad(loss, by);
    return std::tuple{weft::into(to.w, w), weft::into(to.gamma, gamma), weft::into(to.beta, beta)};
  };
  std::vector<decltype(into(slopes[0], blocks[0]))> all;
  all.reserve(slopes.size());
  for (block& each : slopes) all.push_back(into(each, *blocks++));
  weft::eval(all);
}
#else
void run(const matrix& x, const block* blocks, matrix& out) {
  weft::eval(weft::into(out, stack<COUNT>(x, blocks)));
}
#endif
