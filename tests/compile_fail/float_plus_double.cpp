// error: weft::add: the operands mix float with double, or integers with reals; convert one
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> a({4});
  const weft::tensor<double, 1> b({4});
  const weft::tensor<float, 1> sum = (a + b) * 2;
}
