// error: weft::add: shapes [2, 3] and [2] do not fit; they must broadcast.
#include <weft/weft.hpp>

auto shifted(const float* x, const float* bias) {
  return weft::eval(weft::fixed<2, 3>(x) + weft::fixed<2>(bias));
}
