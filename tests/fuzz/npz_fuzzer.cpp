// libFuzzer's entry point for the .npz reader. Run it with scripts/fuzz.
#include <weft/io.hpp>

#include "dsl/file_support.hpp"
#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const weft::test::scratch_directory directory;
  std::filesystem::remove(directory / "input.npz");  // Truncating it would wait for the disk.
  const std::string path = directory.write("input.npz", {data, data + size});
  weft::fuzz::try_reading(
      [&] { weft::fuzz::read_all(weft::load_npz(path, {.max_bytes = 1 << 20})); });
  return 0;
}
