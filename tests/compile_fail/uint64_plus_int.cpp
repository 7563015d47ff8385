// error: weft::add: the operands mix uint64_t with other integers; convert one with cast<T>.
#include <weft/weft.hpp>

int main() { weft::eval(weft::tensor<std::uint64_t, 1>({4}) + weft::tensor<int, 1>({4})); }
