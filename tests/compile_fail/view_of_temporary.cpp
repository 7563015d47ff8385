// error: weft::view: the temporary would die before its view; give it a name
#include <weft/weft.hpp>

#include <vector>

int main() { weft::eval(weft::view(std::vector<float>(4)) + 1); }
