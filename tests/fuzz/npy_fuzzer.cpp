// libFuzzer's entry point for the .npy reader. Run it with scripts/fuzz.
#include <weft/io/npy.hpp>

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace std::string_view_literals;
  weft::fuzz::try_input<std::uint16_t>({data, size}, "\x93NUMPY\x01\x00"sv, [](const auto& file) {
    weft::fuzz::read_all(
        weft::any_tensor(weft::detail::parse_npy("input", file, weft::dtype::bfloat16)));
  });
  return 0;
}
