// error: weft::into: the destination is a struct or a tuple; write an into for each member.
#include <weft/weft.hpp>

struct line {
  weft::tensor<float, 1> slope, offset;
};

int main() {
  line model{weft::tensor<float, 1>({4}), weft::tensor<float, 1>({4})};
  weft::into(model, weft::grad(weft::sum(model.slope + model.offset), model));
}
