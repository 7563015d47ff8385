// error: weft::einsum: a term does not match its operand's rank
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  weft::eval(weft::einsum<"ij,j">(x, x));
}
