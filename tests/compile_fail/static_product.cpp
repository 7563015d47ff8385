// error: weft::gemm2: shapes [2, 3] and [4, 5] do not fit; the inner extents must be equal
#include <weft/weft.hpp>

void layer(float* out, const float* x, const float* w) {
  const auto y = weft::gemm2(weft::fixed<2, 3>(x), weft::fixed<4, 5>(w));
  weft::eval(weft::into(weft::fixed<2, 5>(out), weft::relu(y)));
}
