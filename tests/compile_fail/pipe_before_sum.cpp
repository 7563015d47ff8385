// error: weft::add: an operand is an adaptor, and | binds last; add brackets
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  weft::eval(x | weft::relu() + x);
}
