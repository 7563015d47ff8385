// libFuzzer's entry point for the safetensors reader. Run it with scripts/fuzz.
#include <weft/io/safetensors.hpp>

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::fuzz::try_input<std::uint64_t>({data, size}, "", [](const auto& file) {
    for (const auto& [name, array] : weft::detail::parse_safetensors("input", file)) {
      weft::fuzz::read_all(array);
    }
  });
  return 0;
}
