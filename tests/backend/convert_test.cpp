// Vector loads, stores and conversions on every target, against scalar rules in long double.
#include "backend/every_target.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/convert_test.cpp"
#include <hwy/foreach_target.h>  // before highway.h

#include <weft/backend/simd/convert-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
namespace {

// Converts one vector's worth in a loop whose widest type is `Widest`, and returns how many.
template <class To, class From, class Widest>
std::size_t convert_vector(const void* from, void* to) {
  const hn::ScalableTag<Widest> d;
  store(convert<To, From>(d, load(d, static_cast<const From*>(from))), d, static_cast<To*>(to));
  return hn::Lanes(d);
}

// Stores floats as they are, so that `store` does the rounding.
template <class Half>
std::size_t store_vector(const void* from, void* to) {
  const hn::ScalableTag<float> d;
  store(load(d, static_cast<const float*>(from)), d, static_cast<Half*>(to));
  return hn::Lanes(d);
}

using kernel = std::size_t (*)(const void*, void*);

// Converts with full vectors of the wider type, or with as few lanes as a vector of double has.
kernel find_converter(dtype to, dtype from, bool beside_double) {
  return visit_dtype(to, [=]<class To>(To) {
    return visit_dtype(from, [=]<class From>(From) -> kernel {
      if constexpr (sizeof(lane_t<To>) < 8 && sizeof(lane_t<From>) < 8) {
        if (!beside_double) return convert_vector<To, From, float>;
      }
      return convert_vector<To, From, double>;
    });
  });
}

kernel find_half_store(dtype to) {
  return to == dtype::float16 ? store_vector<float16> : store_vector<bfloat16>;
}

}  // namespace
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

namespace weft::detail {
namespace {

using test::on_every_compiled_target;

HWY_EXPORT(find_converter);
HWY_EXPORT(find_half_store);

using kernel = std::size_t (*)(const void*, void*);
using numbers = std::vector<long double>;

constexpr long double infinity = std::numeric_limits<long double>::infinity();
constexpr std::size_t max_lanes = 64;
constexpr dtype elements[] = {dtype::boolean, dtype::int8,    dtype::int16,    dtype::int32,
                              dtype::int64,   dtype::uint8,   dtype::uint16,   dtype::uint32,
                              dtype::uint64,  dtype::float16, dtype::bfloat16, dtype::float32,
                              dtype::float64};

// Rounds to a format of `precision` bits whose normal numbers lie in [2^lowest, 2^(2 - lowest)).
long double round_real(long double x, int precision, int lowest) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int step = std::max(std::ilogb(x), lowest) - precision + 1;
  const long double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -step)), step);
  return std::abs(rounded) < std::ldexp(1.0L, 2 - lowest) ? rounded : std::copysign(infinity, x);
}

bool is_integer(dtype type) { return type > dtype::boolean && type < dtype::float16; }

/// Integers wrap and reals saturate.
long double as_integer(dtype to, long double x, bool wraps) {
  const long double values = std::ldexp(1.0L, 8 * static_cast<int>(size_of(to)));
  const long double lowest = to < dtype::uint8 ? -values / 2 : 0;
  if (std::isnan(x)) return 0;
  if (!wraps) return std::clamp(std::trunc(x), lowest, lowest + (values - 1)) + 0.0L;
  x = std::fmod(x, values) + 0.0L;
  return x < lowest ? x + values : x >= lowest + values ? x - values : x;
}

long double expected_value(dtype to, dtype from, long double x) {
  if (is_integer(to)) return as_integer(to, x, is_integer(from) && from != to);
  switch (to) {
    case dtype::boolean: return x != 0;
    case dtype::float16: return round_real(x, 11, -14);
    case dtype::bfloat16: return round_real(x, 8, -126);
    case dtype::float32: return round_real(x, 24, -126);
    default: return round_real(x, 53, -1022);
  }
}

bool identical(long double a, long double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Runs `convert` over `inputs`, which `from` must be able to hold, at misaligned addresses.
numbers run(kernel convert, dtype to, dtype from, const numbers& inputs) {
  numbers results(inputs.size());
  std::vector<std::byte> source(8 * (inputs.size() + max_lanes + 1));
  std::vector<std::byte> destination(source.size());
  const auto at = [](auto& bytes, dtype type, std::size_t index) {
    return bytes.data() + (index + 1) * static_cast<std::size_t>(size_of(type));
  };
  visit_dtype(from, [&]<class T>(T value) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      value = static_cast<T>(inputs[i]);
      std::memcpy(at(source, from, i), &value, sizeof value);
    }
  });
  for (std::size_t i = 0; i < inputs.size();) {
    i += convert(at(source, from, i), at(destination, to, i));
  }
  visit_dtype(to, [&]<class T>(T value) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(&value, at(destination, to, i), sizeof value);
      results[i] = static_cast<long double>(value);
    }
  });
  return results;
}

void check_identical(const numbers& inputs, const numbers& results, const numbers& expected) {
  const auto wrong = std::ranges::mismatch(results, expected, identical);
  const auto index = static_cast<std::size_t>(wrong.in1 - results.begin());
  if (index == inputs.size()) {
    SUCCEED();
    return;
  }
  FAIL_CHECK(std::hexfloat << inputs[index] << " gave " << *wrong.in1 << ", not " << *wrong.in2);
}

void check_all_pairs(const numbers& candidates) {
  for (const dtype from : elements) {
    numbers inputs;
    for (const long double x : candidates) inputs.push_back(expected_value(from, from, x));
    for (const dtype to : elements) {
      numbers expected;
      for (const long double x : inputs) expected.push_back(expected_value(to, from, x));
      on_every_compiled_target([&] {
        for (const bool beside_double : {false, true}) {
          INFO(name_of(from) << " to " << name_of(to) << ", beside double: " << beside_double);
          const kernel convert = HWY_DYNAMIC_DISPATCH(find_converter)(to, from, beside_double);
          check_identical(inputs, run(convert, to, from, inputs), expected);
        }
      });
    }
  }
}

numbers with_negatives(numbers values) {
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

// Every value of the format, each midpoint, and the floats on either side of the midpoints.
template <class Half>
numbers rounding_boundaries() {
  numbers values{infinity, std::nanl("")};
  float previous = 0;
  for (std::uint16_t bits = 1; std::isfinite(previous); ++bits) {
    const float value = Half::from_bits(bits);
    const float before = Half::from_bits(static_cast<std::uint16_t>(std::max(bits - 2, 0)));
    const float midpoint =
        previous + (std::isinf(value) ? previous - before : value - previous) / 2;
    values.insert(values.end(), {previous, midpoint, std::nextafter(midpoint, 0.0F),
                                 std::nextafter(midpoint, value)});
    previous = value;
  }
  return with_negatives(values);
}

TEST_CASE("vector conversions handle the limits of every type", "[core]") {
  check_all_pairs(with_negatives({0,
                                  0.5,
                                  1,
                                  1.5,
                                  2.5,
                                  255,
                                  256,
                                  65504,
                                  65519,
                                  65520,
                                  0x1p-24,
                                  0x1p-25,
                                  0x1p-133,
                                  0x1p-134,
                                  0x1p-149,
                                  0x1p-1074,
                                  0x1p31 - 1,
                                  0x1p31 - 128,
                                  0x1p31,
                                  0x1p31 + 1,
                                  0x1p32,
                                  0x1p63L - 1,
                                  0x1p63,
                                  0x1p63L + 1025,
                                  0x1p64L - 1,
                                  0x1p64,
                                  127,
                                  128,
                                  32768,
                                  0x1.FFFFFEp127,
                                  0x1.FFp127,
                                  0x1.FFFFFE8p127,
                                  0x1.FFFFFFp127,
                                  1e300,
                                  infinity,
                                  std::nanl("")}));
}

TEST_CASE("vector conversions round once, even a hair away from a tie") {
  std::mt19937_64 random(1);
  numbers values;
  for (int exponent = -152; exponent < 130; ++exponent) {
    for (const int precision : {1, 2, 3, 5, 8, 11, 24, 53}) {
      const auto significand = (random() | (std::uint64_t{1} << 63)) >> (64 - precision);
      const long double tie = std::ldexp(significand + 0.5L, exponent - precision + 1);
      for (const int distance : {23, 30, 52, 62}) {
        const long double hair = std::ldexp(1.0L, exponent - distance);
        values.insert(values.end(), {tie - hair, tie + hair});
      }
      values.push_back(tie);
    }
  }
  check_all_pairs(with_negatives(values));
}

TEMPLATE_TEST_CASE("vector loads and stores agree with the scalar half types", "", float16,
                   bfloat16) {
  constexpr dtype half = dtype_of<TestType>;
  const numbers floats = rounding_boundaries<TestType>();
  numbers halves;
  for (const long double x : floats) halves.push_back(static_cast<float>(TestType(x)));
  on_every_compiled_target([&] {
    const kernel narrow = HWY_DYNAMIC_DISPATCH(find_half_store)(half);
    check_identical(floats, run(narrow, half, dtype::float32, floats), halves);
    const kernel widen = HWY_DYNAMIC_DISPATCH(find_converter)(dtype::float32, half, false);
    check_identical(halves, run(widen, dtype::float32, half, halves), halves);
  });
}

TEST_CASE("a NaN stays NaN in half precision whatever its payload", "[core]") {
  on_every_compiled_target([] {
    for (const dtype half : {dtype::float16, dtype::bfloat16}) {
      for (const std::uint32_t bits : {0x7F800001U, 0x7FFFFFFFU, 0xFF800001U, 0xFFFFFFFFU}) {
        const std::vector<float> source(max_lanes, std::bit_cast<float>(bits));
        std::uint16_t stored[max_lanes];
        HWY_DYNAMIC_DISPATCH(find_half_store)(half)(source.data(), stored);
        CHECK((stored[0] & 0x7FFF) > (half == dtype::float16 ? 0x7C00 : 0x7F80));
      }
    }
  });
}

TEST_CASE("any nonzero byte loads as true, and true is stored as 1", "[core]") {
  on_every_compiled_target([] {
    const kernel copy = HWY_DYNAMIC_DISPATCH(find_converter)(dtype::boolean, dtype::boolean, false);
    for (const int byte : {0, 1, 2, 128, 255}) {
      const std::vector<std::uint8_t> source(max_lanes, static_cast<std::uint8_t>(byte));
      std::uint8_t stored[max_lanes];
      const std::size_t lanes = copy(source.data(), stored);
      CHECK(stored[lanes - 1] == (byte == 0 ? 0 : 1));
    }
  });
}

TEST_CASE("a vector store writes its own elements and no others", "[core]") {
  on_every_compiled_target([] {
    for (const dtype type : elements) {
      for (const bool beside_double : {false, true}) {
        const kernel copy = HWY_DYNAMIC_DISPATCH(find_converter)(type, type, beside_double);
        const std::vector<std::uint8_t> zeros(8 * max_lanes);
        std::vector<std::uint8_t> stored(zeros.size(), 0xFF);
        const auto lanes = static_cast<index_t>(copy(zeros.data(), stored.data()));
        CHECK(std::ranges::count(stored, 0) == lanes * size_of(type));
      }
    }
  });
}

}  // namespace
}  // namespace weft::detail
#endif
