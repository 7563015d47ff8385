// error: weft::operator|: the op lacks its brackets
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  weft::eval(x | weft::relu);
}
