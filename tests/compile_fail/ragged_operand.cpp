// error: weft::relu: a ragged operand is not allowed here; use sequence_mask
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 2> x({2, 4});
  const weft::tensor<int, 1> lengths({2});
  weft::eval(weft::relu(weft::ragged(x, lengths, 1)));
}
