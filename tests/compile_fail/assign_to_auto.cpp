// error: weft::operator=: each expression has its own type
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  auto y = x + 1;
  y = y * 2;
}
