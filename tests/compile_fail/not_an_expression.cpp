// error: weft::multiply: an operand is not a tensor or an expression; wrap your data in view()
#include <weft/weft.hpp>

#include <vector>

int main() {
  const weft::tensor<float, 1> x({4});
  const std::vector<float> scale(4);
  weft::eval(x * scale);
}
