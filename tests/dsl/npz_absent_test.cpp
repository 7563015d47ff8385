// .npz in a build without libzip.
#include <weft/io.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

TEST_CASE("without libzip, .npz is an error that says what to install", "[core]") {
  const weft::test::scratch_directory directory;
  CHECK_ERROR(weft::load_npz(directory / "a.npz"), "a.npz: ", "libzip-dev");
  CHECK_ERROR(weft::save_npz(directory / "a.npz", {}), "a.npz: ", "libzip-dev");
  CHECK(directory.file_count() == 0);
}
