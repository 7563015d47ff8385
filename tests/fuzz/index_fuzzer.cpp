// libFuzzer's entry point for the index of safetensors shards. Run it with scripts/fuzz.
#include <weft/io.hpp>

#include "dsl/file_support.hpp"
#include "harness.hpp"
#include "io/safetensors_index.hpp"

namespace {

struct two_shards : weft::test::scratch_directory {
  two_shards() {
    const weft::any_tensor values = weft::tensor<float, 1>({2});
    weft::save_safetensors(*this / "one", {{"a", values}, {"shared", values}});
    weft::save_safetensors(*this / "two", {{"b", values}, {"shared", values}});
  }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const two_shards directory;
  const std::string_view index(reinterpret_cast<const char*>(data), size);
  weft::fuzz::try_reading([&] {
    weft::fuzz::read_all(weft::detail::read_shards(directory / "index.json", index).tensors);
  });
  return 0;
}
