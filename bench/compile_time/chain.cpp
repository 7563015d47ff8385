// One expression of COUNT elementwise ops.
#include <weft/weft.hpp>

#ifndef COUNT
#define COUNT 60
#endif

using row = weft::tensor<float, 1>;

template <int Count>
auto chain(const row& x, const row& y) {
  if constexpr (Count == 1) {
    return x - y;
  } else if constexpr (Count % 3 == 0) {
    return chain<Count - 1>(x, y) + y;
  } else if constexpr (Count % 3 == 1) {
    return weft::maximum(chain<Count - 1>(x, y), x);
  } else {
    return chain<Count - 1>(x, y) * 0.5;
  }
}

void run(const row& x, const row& y, row& out) { weft::eval(weft::into(out, chain<COUNT>(x, y))); }
