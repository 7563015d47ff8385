// The vector maths functions on every target, against <cmath> in long double. The bounds here are
// those of docs/accuracy.md.
#include "backend/every_target.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/math_test.cpp"
#include <hwy/foreach_target.h>  // before highway.h

#include <weft/backend/simd/math-inl.h>

#include <string_view>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
namespace {

template <class D>
hn::Vec<D> call(std::string_view name, D d, hn::Vec<D> x, hn::Vec<D> y) {
  if (name == "exp") return exp(d, x);
  if (name == "log") return log(d, x);
  if (name == "expm1") return expm1(d, x);
  if (name == "log1p") return log1p(d, x);
  if (name == "sin") return of_angle<circular::sin>(d, x);
  if (name == "cos") return of_angle<circular::cos>(d, x);
  if (name == "tan") return of_angle<circular::tan>(d, x);
  if (name == "atan") return atan2(d, x, hn::Set(d, 1));
  if (name == "atan2") return atan2(d, x, y);
  if (name == "floor") return floor(d, x);
  if (name == "ceil") return ceil(d, x);
  if (name == "round") return round(d, x);
  if (name == "remainder") return remainder(d, x, y);
  if (name == "tanh") return tanh(d, x);
  if (name == "erf") return erf(d, x);
  if (name == "sigmoid") return sigmoid(d, x);
  if (name == "softplus") return softplus(d, x);
  if (name == "silu") return silu(d, x);
  if (name == "gelu") return gelu(d, x);
  if (name == "gelu_tanh") return gelu_tanh(d, x);
  if (name == "minimum") return minimum(d, x, y);
  if (name == "maximum") return maximum(d, x, y);
  if (name == "is_nan") return hn::IfThenElseZero(is_nan(d, x), hn::Set(d, 1));
  if (name == "is_inf") return hn::IfThenElseZero(is_inf(d, x), hn::Set(d, 1));
  if (name == "is_finite") return hn::IfThenElseZero(is_finite(d, x), hn::Set(d, 1));
  if constexpr (!is_float_tag<D>) {
    if (name == "pow") return pow(d, x, y);
    if (name == "pow<float>") return pow<float>(d, x, y);
  }
  HWY_ABORT("unknown function");
}

// Replaces each x with name(x, y). `count` is a multiple of the number of lanes.
template <class T>
void apply(std::string_view name, T* x, const T* y, std::size_t count) {
  const hn::ScalableTag<T> d;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(call(name, d, hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, x + i);
  }
}

void apply_float(std::string_view name, float* x, const float* y, std::size_t count) {
  apply(name, x, y, count);
}

void apply_double(std::string_view name, double* x, const double* y, std::size_t count) {
  apply(name, x, y, count);
}

template <class T>
T clamp_integer(T x, T low, T high) {
  const hn::ScalableTag<T> d;
  return hn::GetLane(minimum(d, maximum(d, hn::Set(d, x), hn::Set(d, low)), hn::Set(d, high)));
}

std::int64_t clamp_both_widths(std::int32_t x, std::int32_t low, std::int32_t high, bool wide) {
  constexpr std::int64_t scale = std::int64_t{1} << 32;
  return wide ? clamp_integer(x * scale, low * scale, high * scale) / scale
              : clamp_integer(x, low, high);
}

}  // namespace
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace weft::detail {
namespace {

using test::on_every_compiled_target;

HWY_EXPORT(apply_float);
HWY_EXPORT(apply_double);
HWY_EXPORT(clamp_both_widths);

using exact = long double;
template <class T>
using limits = std::numeric_limits<T>;

constexpr exact infinity = limits<exact>::infinity();

exact exact_sigmoid(exact x) { return 1 / (1 + std::exp(-x)); }

// x * gate, where the gate vanishes faster than x grows.
exact gated(exact x, exact gate) { return x == -infinity ? 0 : x * gate; }

struct function {
  std::string_view name;
  exact (*reference)(exact);
  double ulps;
  bool has_loose_tail = false;  // below -1 the bound is absolute: epsilon
};

template <class T>
std::vector<function> functions() {
  constexpr bool is_float = std::same_as<T, float>;
  return {
      {"exp", [](exact x) { return std::exp(x); }, 2},
      {"log", [](exact x) { return std::log(x); }, 1.5},
      {"expm1", [](exact x) { return std::expm1(x); }, 3},
      {"log1p", [](exact x) { return std::log1p(x); }, 3},
      {"sin", [](exact x) { return std::sin(x); }, 3.5},
      {"cos", [](exact x) { return std::cos(x); }, 3.5},
      {"tan", [](exact x) { return std::tan(x); }, 6},
      {"atan", [](exact x) { return std::atan(x); }, 3},
      {"tanh", [](exact x) { return std::tanh(x); }, 2},
      {"erf", [](exact x) { return std::erf(x); }, 2},
      {"sigmoid", exact_sigmoid, 4},
      {"softplus", [](exact x) { return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))); },
       4},
      {"silu", [](exact x) { return gated(x, exact_sigmoid(x)); }, 5},
      {"gelu", [](exact x) { return gated(x, std::erfc(-x / std::sqrt(exact{2})) / 2); }, 8,
       is_float},
      {"gelu_tanh",
       [](exact x) {
         const exact u = std::sqrt(2 / std::acos(exact{-1})) * (x + 0.044715L * x * x * x);
         return gated(x, exact_sigmoid(2 * u));
       },
       6, true},
  };
}

template <class T>
std::vector<T> run(std::string_view name, std::vector<T> x, std::vector<T> y = {}) {
  constexpr std::size_t max_lanes = 64;
  const std::size_t count = x.size();
  x.resize(hwy::RoundUpTo(count, max_lanes));
  y.resize(x.size());
  if constexpr (std::same_as<T, float>) {
    HWY_DYNAMIC_DISPATCH(apply_float)(name, x.data(), y.data(), x.size());
  } else {
    HWY_DYNAMIC_DISPATCH(apply_double)(name, x.data(), y.data(), x.size());
  }
  x.resize(count);
  return x;
}

// The error in units of the last place of `expected`; infinite if only one of the two is finite.
template <class T>
exact ulp_error(T result, exact expected) {
  const T rounded = static_cast<T>(expected);
  if (std::isnan(rounded)) return std::isnan(result) ? 0 : infinity;
  if (!std::isfinite(rounded) || !std::isfinite(result)) return result == rounded ? 0 : infinity;
  const int exponent = std::ilogb(std::max<exact>(std::abs(expected), limits<T>::min()));
  return std::ldexp(std::abs(result - expected), limits<T>::digits - 1 - exponent);
}

template <class T>
bool identical(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
void check_bound(const function& f, const std::vector<T>& x) {
  std::vector<exact> expected(x.size());
  std::ranges::transform(x, expected.begin(), f.reference);
  on_every_compiled_target([&] {
    const std::vector<T> results = run(f.name, x);
    exact worst = 0;  // as a share of the bound
    T worst_input = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const exact share = f.has_loose_tail && x[i] < -1 && !std::isnan(results[i])
                              ? std::abs(results[i] - expected[i]) / limits<T>::epsilon()
                              : ulp_error(results[i], expected[i]) / f.ulps;
      if (share > worst) worst = share, worst_input = x[i];
    }
    INFO(f.name << " at " << std::hexfloat << worst_input);
    CHECK(worst <= 1);
  });
}

template <class T>
std::vector<T> special_values() {
  std::vector<T> values{0,
                        limits<T>::denorm_min(),
                        limits<T>::min(),
                        0.5,
                        1,
                        2,
                        2.5,
                        3,
                        200,
                        1 / limits<T>::epsilon() + 1,
                        2 / limits<T>::epsilon() + 2,
                        limits<T>::max(),
                        limits<T>::infinity(),
                        limits<T>::quiet_NaN()};
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

// Evenly over the stretches where the functions bend, overflow and underflow, and over all binades.
template <class T>
std::vector<T> samples(int count) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<T> unit(-1, 1);
  std::uniform_int_distribution<int> binade(limits<T>::min_exponent - limits<T>::digits,
                                            limits<T>::max_exponent - 1);
  std::vector<T> values = special_values<T>();
  for (int i = 0; i < count; ++i) {
    for (const int reach : {1, 2, 7, 40, limits<T>::max_exponent}) {
      values.push_back(unit(random) * static_cast<T>(reach));
    }
    values.push_back(std::ldexp(unit(random), binade(random)));
  }
  return values;
}

// Calls `check(x, y, name(x, y))` for every pair of special values, on every target.
template <class T, class Check>
void for_special_pairs(std::string_view name, Check check) {
  const std::vector<T> y = special_values<T>();
  on_every_compiled_target([&] {
    for (const T x : y) {
      const std::vector<T> results = run(name, std::vector<T>(y.size(), x), y);
      for (std::size_t i = 0; i < y.size(); ++i) {
        CAPTURE(name, x, y[i], results[i]);
        check(x, y[i], results[i]);
      }
    }
  });
}

// Checks pow on values of type `T`, which run in double lanes.
template <class T>
void check_pow(const std::vector<double>& x, const std::vector<double>& y, double ulps) {
  std::vector<exact> expected;
  for (std::size_t i = 0; i < x.size(); ++i) expected.push_back(std::pow(exact{x[i]}, exact{y[i]}));
  on_every_compiled_target([&] {
    const std::vector<double> results = run(std::same_as<T, float> ? "pow<float>" : "pow", x, y);
    exact worst = 0;
    std::size_t at = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const exact error = ulp_error(static_cast<T>(results[i]), expected[i]);
      if (error > worst) worst = error, at = i;
    }
    INFO(std::hexfloat << "pow(" << x[at] << ", " << y[at] << ")");
    CHECK(worst <= ulps);
  });
}

TEMPLATE_TEST_CASE("vector maths is within bounds at special values", "[core]", float, double) {
  for (const function& f : functions<TestType>()) check_bound(f, samples<TestType>(20));
}

TEMPLATE_TEST_CASE("vector maths is within bounds over the whole range", "", float, double) {
  const std::vector<TestType> x = samples<TestType>(10'000);
  for (const function& f : functions<TestType>()) check_bound(f, x);
}

TEST_CASE("float sigmoid is within 4 ULP for every input near its largest error") {
  std::vector<float> x{-3.445F};
  while (x.back() < -3.43F) x.push_back(std::nextafter(x.back(), 0.0F));
  check_bound({"sigmoid", exact_sigmoid, 4}, x);
}

TEMPLATE_TEST_CASE("vector maths is exact at zero and infinity", "[core]", float, double) {
  using T = TestType;
  const std::vector<T> x{0.0, -0.0, limits<T>::infinity(), -limits<T>::infinity()};
  on_every_compiled_target([&] {
    for (const function& f : functions<T>()) {
      const std::vector<T> results = run(f.name, x);
      CAPTURE(f.name, results);
      for (std::size_t i = 0; i < 3; ++i) CHECK(identical(results[i], T(f.reference(x[i]))));
      CHECK((results[3] == T(f.reference(x[3])) ||
             (std::isnan(results[3]) && std::isnan(f.reference(x[3])))));
    }
    CHECK(identical(run<T>("log", {1})[0], T{0}));
  });
}

TEMPLATE_TEST_CASE("sin, cos and tan keep their bounds next to multiples of pi / 2", "", float,
                   double) {
  std::vector<TestType> x;
  for (exact turns = 1; turns < 0x1p32L; turns = std::ceil(turns * 1.0005L))
    x.push_back(static_cast<TestType>(turns * std::acos(exact{0})));
  for (const function& f : functions<TestType>()) {
    if (f.name == "sin" || f.name == "cos" || f.name == "tan") check_bound(f, x);
  }
}

TEMPLATE_TEST_CASE("vector rounding is that of <cmath>", "[core]", float, double) {
  using T = TestType;
  const std::vector<T> x = samples<T>(20);
  on_every_compiled_target([&] {
    const auto down = run("floor", x), up = run("ceil", x), nearest = run("round", x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      CAPTURE(x[i], down[i], up[i], nearest[i]);
      CHECK((identical(down[i], std::floor(x[i])) && identical(up[i], std::ceil(x[i])) &&
             identical(nearest[i], std::nearbyint(x[i]))));
    }
  });
}

TEMPLATE_TEST_CASE("vector atan2 is within 3 ULP, and remainder is exact", "", float, double) {
  using T = TestType;
  const auto is_angle = [](T y, T x, T result) {
    const exact expected = std::atan2(exact{y}, exact{x});
    return ulp_error(result, expected) <= 3 &&
           (std::isnan(result) || std::signbit(result) == std::signbit(expected));
  };
  const auto is_rest = [](T x, T y, T result) {
    const T rest = std::fmod(x, y);
    return identical(result,
                     std::copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y));
  };
  for_special_pairs<T>("atan2", [&](T y, T x, T result) { CHECK(is_angle(y, x, result)); });
  for_special_pairs<T>("remainder", [&](T x, T y, T result) { CHECK(is_rest(x, y, result)); });
  const std::vector<T> a = samples<T>(5'000);
  std::vector<T> b = a;
  std::ranges::shuffle(b, std::mt19937_64(3));
  on_every_compiled_target([&] {
    const auto angles = run("atan2", a, b), rests = run("remainder", a, b);
    int wrong = 0;
    for (std::size_t i = 0; i < a.size(); ++i)
      wrong += is_angle(a[i], b[i], angles[i]) && is_rest(a[i], b[i], rests[i]) ? 0 : 1;
    CHECK(wrong == 0);
  });
}

TEMPLATE_TEST_CASE("vector classification agrees with <cmath>", "[core]", float, double) {
  using T = TestType;
  const std::vector<T> x = special_values<T>();
  on_every_compiled_target([&] {
    const auto nan = run("is_nan", x), inf = run("is_inf", x), finite = run("is_finite", x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      CAPTURE(x[i]);
      CHECK(nan[i] == std::isnan(x[i]));
      CHECK(inf[i] == std::isinf(x[i]));
      CHECK(finite[i] == std::isfinite(x[i]));
    }
  });
}

TEMPLATE_TEST_CASE("vector minimum and maximum keep a NaN from either side", "[core]", float,
                   double) {
  using T = TestType;
  for_special_pairs<T>("minimum", [](T x, T y, T result) {
    CHECK(identical(result, std::isunordered(x, y) ? x + y : std::min(x, y)));
  });
  for_special_pairs<T>("maximum", [](T x, T y, T result) {
    CHECK(identical(result, std::isunordered(x, y) ? x + y : std::max(x, y)));
  });
}

TEST_CASE("vector minimum and maximum order signed integers", "[core]") {
  on_every_compiled_target([] {
    for (const bool wide : {false, true}) {
      for (const std::int32_t x :
           {limits<std::int32_t>::min(), -1, 2, limits<std::int32_t>::max()}) {
        CHECK(HWY_DYNAMIC_DISPATCH(clamp_both_widths)(x, -5, 7, wide) == std::clamp(x, -5, 7));
      }
    }
  });
}

TEST_CASE("vector pow has the special cases of C", "[core]") {
  for_special_pairs<double>("pow", [](double x, double y, double result) {
    const exact expected = std::pow(exact{x}, exact{y});
    CHECK(ulp_error(result, expected) <= 1);
    CHECK((std::isnan(expected) || std::signbit(result) == std::signbit(expected)));
  });
  for_special_pairs<double>("pow<float>", [](double x, double y, double result) {
    CHECK(ulp_error(static_cast<float>(result), std::pow(exact{x}, exact{y})) <= 1);
  });
}

TEMPLATE_TEST_CASE("vector pow is exact when the result is representable", "", float, double) {
  std::vector<double> x, y;
  const auto add = [&](double base, double exponent) { x.push_back(base), y.push_back(exponent); };
  for (int base = 2; base < 1000; ++base) {
    exact power = 1;
    for (int n = 1; (power *= base) <= 1 / limits<TestType>::epsilon(); ++n) {
      add(base, n), add(-base, n), add(base / 8.0, n), add(base * base, n / 2.0);
    }
  }
  const int lowest = limits<TestType>::min_exponent - limits<TestType>::digits;
  for (int n = lowest; n < limits<TestType>::max_exponent; ++n) add(2, n), add(-0.5, -n);
  check_pow<TestType>(x, y, 0.01);  // the reference has its own error, in long double's last place
}

TEMPLATE_TEST_CASE("vector pow is within 1 ULP up to overflow and underflow", "", float, double) {
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> log2_result(-1.2, 1.05);
  std::vector<double> x, y;
  for (const TestType base : samples<TestType>(5'000)) {
    const double target = log2_result(random) * limits<TestType>::max_exponent;
    const double exponent = static_cast<TestType>(target / std::log2(std::abs(base)));
    x.push_back(base);
    y.push_back(base < 0 ? std::round(exponent) : exponent);
  }
  check_pow<TestType>(x, y, 1);
}

}  // namespace
}  // namespace weft::detail
#endif
