// error: weft::add: the operands mix float with double, or integers with reals; convert one
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 3> x({2, 3, 4});
  const weft::tensor<float, 2> w({4, 4});
  const weft::tensor<double, 1> bias({4});
  const weft::tensor<int, 1> lengths({2});
  const auto y = weft::gemm2(x, w) | weft::add(bias) | weft::group_norm(1, 0) |
                 weft::sequence_mask(lengths, {.axis = 1});
  weft::eval(y);
}
