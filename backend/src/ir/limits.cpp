// Stretches and joins limits.
#include "ir/limits.hpp"

#include <numeric>

namespace weft::detail {
namespace {

// The product of any two terms fits 64 bits.
constexpr index_t largest_term = index_t{1} << 31;

std::optional<limit> if_modest(const limit& end) {
  if (std::max({end.divisor, end.multiplier, std::abs(end.margin)}) > largest_term) return {};
  return end;
}

}  // namespace

std::optional<limit> stretched(limit end, const stretch& by) {
  if (!if_modest(end) || std::max({by.divisor, by.multiplier, std::abs(by.margin)}) > largest_term)
    return std::nullopt;
  const index_t common = std::gcd(end.multiplier, by.divisor);
  const index_t margin =
      end.margin > 0 ? ceil_div(end.margin, by.divisor) : end.margin / by.divisor;
  end.divisor *= by.divisor / common;
  end.multiplier = end.multiplier / common * by.multiplier;
  end.margin = margin * by.multiplier + by.margin;
  return if_modest(end);
}

std::optional<limit> covering(limit a, const limit& b) {
  if (a.lengths != b.lengths || a.batch_axis != b.batch_axis || a.axis != b.axis ||
      a.rising_run != b.rising_run || !if_modest(a) || !if_modest(b) ||
      a.multiplier * b.divisor != b.multiplier * a.divisor)
    return std::nullopt;
  const index_t divisor = std::lcm(a.divisor, b.divisor);
  a.multiplier *= divisor / a.divisor;
  a.divisor = divisor;
  a.margin = std::max(a.margin, b.margin);
  return if_modest(a);
}

}  // namespace weft::detail
