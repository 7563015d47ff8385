// error: weft::grad: an operand
#include <weft/weft.hpp>

struct layer {
  weft::tensor<float, 1> w;
  int heads;
};

int main() {
  const layer model{weft::tensor<float, 1>({4}), 2};
  weft::grad(weft::sum(model.w), model);
}
