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

void run(const matrix& x, const block* blocks, matrix& out) {
  weft::eval(weft::into(out, stack<COUNT>(x, blocks)));
}
