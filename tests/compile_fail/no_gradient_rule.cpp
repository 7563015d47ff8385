// error: weft::grad: scalar has no gradient; give the op a member vjp
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  const auto cube = weft::scalar_function([](float a) { return a * a * a; });
  weft::eval(weft::grad(weft::sum(cube(x)), x));
}
