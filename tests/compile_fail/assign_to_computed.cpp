// error: weft::into: the destination is const or computed; pass a tensor or a view
#include <weft/weft.hpp>

int main() {
  weft::tensor<float, 1> x({4});
  (x + 1) = x + 2;
}
