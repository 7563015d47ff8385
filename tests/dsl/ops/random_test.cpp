// Random numbers and dropout.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("the reference Philox gives Random123's known answers") {
  using detail::plain::philox;
  using block = detail::plain::philox_block;
  CHECK(philox({}, 0) == block{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, ~std::uint64_t{0}) ==
        block{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD});
  CHECK(philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, 0x299F31D0A4093822) ==
        block{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
}

TEMPLATE_TEST_CASE("random numbers depend only on the key and the position", "", float, double) {
  const std::uint64_t key = 0xFEDCBA9876543211;
  check_reference(random_uniform<TestType>({7, 1001}, key), 0);
  check_reference(transpose(random_normal<TestType>({301, 3}, key)),
                  16 * std::numeric_limits<TestType>::epsilon());
}

TEST_CASE("normal numbers have the moments of their distribution") {
  const tensor<float, 1> x = random_normal({1 << 20}, 1);
  const auto moment = [&](int power) {
    double total = 0;
    for (const float each : x) total += std::pow(each, power);
    return total / static_cast<double>(x.size());
  };
  check_close({moment(1), moment(2), moment(3), moment(4)}, {0, 1, 0, 3}, 0.015);
}

TEST_CASE("a plan reads its key at each run") {
  tensor<std::int64_t, 0> key;
  const auto x = random_tensor<float>({100, 100}, 1, 1, 2);
  tensor<float, 2> y(x.shape());
  const plan step = prepare(into(y, x | dropout(0.25, key)), into(key, key + 1));
  for (std::int64_t expected = 0; expected < 2; ++expected) {
    step.run();
    check_close(
        values_of(y),
        values_of(reference(where(random_uniform(x.shape(), expected) < 0.25, 0, x / 0.75))), 1e-6);
  }
  CHECK(std::ranges::count(eval(dropout(x, 1, key)), 0) == x.size());
  CHECK_ERROR(dropout(x, 1.5, key), "dropout", "rate is 1.5");
}

}  // namespace
}  // namespace weft::test
