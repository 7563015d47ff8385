// error: weft::gemm2: both operands need rank 2 or more; reshape a vector
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  const weft::tensor<float, 2> w({4, 4});
  weft::eval(weft::gemm2(x, w));
}
