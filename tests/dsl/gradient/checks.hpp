// Checks gradients against central differences of the reference evaluator.
#pragma once

#include "support/testing.hpp"

#include <weft/reference.hpp>

#include <numeric>

namespace weft::test {

/// The gradient of `value()` by the elements of `x`.
template <std::size_t Rank>
std::vector<double> central_differences(tensor<double, Rank>& x,
                                        const std::function<double()>& value) {
  constexpr double step = 1e-6;
  std::vector<double> slopes;
  for (double& each : x) {
    const double middle = each;
    each = middle + step;
    const double above = value();
    each = middle - step;
    slopes.push_back((above - value()) / (2 * step));
    each = middle;
  }
  return slopes;
}

/// Checks `vjp(y, dy, x)` for a random `dy` and each `x`, in every mode, and that its bits do not
/// depend on threads or tiles. `forward` gives the value of `y`.
template <class Y, class Forward, class... Xs>
void check_against(const Y& y, const Forward& forward, Xs&... xs) {
  tensor<double, Y::rank> dy(y.shape());
  std::ranges::copy(random_values(dy.size(), 99, -1, 1), dy.begin());
  const auto value = [&] {
    const auto now = forward();
    return std::inner_product(dy.begin(), dy.end(), now.begin(), 0.0);
  };
  auto check = [&, position = 0](auto& x) mutable {
    INFO("operand " << position++);
    const std::vector<double> expected = central_differences(x, value);
    std::vector<double> usual;
    for (const options& mode : every_mode()) {
      INFO(describe(mode));
      const std::vector<double> actual = values_of(eval(mode, vjp(y, dy, x)));
      check_close(actual, expected, 1e-6);
      if (mode.threads == 0) usual = actual;
      if (mode.fuse) check_close(actual, usual, 0);
    }
  };
  (check(xs), ...);
}

template <class Y, class... Xs>
void check_gradients(const Y& y, Xs&... xs) {
  check_against(y, [&] { return reference(y); }, xs...);
}

template <std::size_t Rank>
tensor<double, Rank> reals(const extent (&shape)[Rank], unsigned seed, double low = -1,
                           double high = 1) {
  return random_tensor<double>(shape, seed, low, high);
}

}  // namespace weft::test
