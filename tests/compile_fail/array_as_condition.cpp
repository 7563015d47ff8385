// error: weft::node: a condition must be a bool of rank 0
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  if (x > 0) return 1;
}
