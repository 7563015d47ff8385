// Compares gradients with recorded ones.
#pragma once

#include "conformance/recorded.hpp"

#include <sstream>

namespace weft::test {

/// Checks the gradients of `y`, which was recorded as `result`. Commas part the `names` of `xs`.
template <class T, class Y, class... Xs>
void compare_gradients(recorded_case<T>& each, const options& mode, std::string_view result,
                       const Y& y, const char* names, const Xs&... xs) {
  const auto flat = each.template flat<element_of<Y>>(detail::text(result, ".dy"));
  REQUIRE(flat.size() == y.size());
  const tensor_view<const element_of<Y>, Y::rank> dy(flat.data(), y.shape());
  std::istringstream rest(names);
  const auto compare = [&](const auto& x) {
    std::string name;
    std::getline(rest >> std::ws, name, ',');
    each.compare(detail::text(result, ".", name), eval(mode, vjp(y, dy, x)));
  };
  (compare(xs), ...);
}

}  // namespace weft::test

/// Compares the gradients of `y` by the variables that follow it, which are named as the recorded
/// inputs are. `each` and `mode` must be in scope.
#define COMPARE(result, y, ...) compare_gradients(each, mode, result, y, #__VA_ARGS__, __VA_ARGS__)
