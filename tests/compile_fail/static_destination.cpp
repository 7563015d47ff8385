// error: weft::into: the destination has shape [dynamic, 4], but the expression [dynamic, 3].
#include <weft/weft.hpp>

void twice(std::span<float> out, std::span<const float> x) {
  weft::eval(weft::into(weft::fixed<weft::dynamic, 4>(out), weft::fixed<weft::dynamic, 3>(x) * 2));
}
