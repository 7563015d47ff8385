// error: weft::reference: it does not take a gradient
#include <weft/reference.hpp>
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  weft::reference(weft::grad(weft::sum(x), x));
}
