// error: weft::into: the destination is const or computed; pass a tensor or a view
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4}), out({4});
  weft::eval(weft::into(out, x + 1));
}
