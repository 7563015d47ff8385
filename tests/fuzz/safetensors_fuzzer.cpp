// libFuzzer's entry point for the safetensors reader. Run it with scripts/fuzz.
#include "io/safetensors.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  weft::fuzz::try_input<std::uint64_t>({data, size}, "", [](const auto& file) {
    weft::fuzz::read_all(weft::detail::read_safetensors("input", {file}).tensors);
  });
  return 0;
}
