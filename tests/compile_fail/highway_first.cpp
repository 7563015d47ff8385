// error: weft: include <weft/weft.hpp> before <hwy/highway.h>
#include <hwy/highway.h>
// Too late:
#include <weft/weft.hpp>

int main() {
  const weft::tensor<float, 1> x({4});
  weft::eval(x + 1);
}
