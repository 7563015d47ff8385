// error: weft::grad: any_expression has no gradient
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  const weft::any_expression hidden = x * x;
  weft::eval(weft::grad(weft::sum(hidden + x), x));
}
