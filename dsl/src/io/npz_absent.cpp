// Takes the place of npz.cpp in a build without libzip.
#include <weft/io.hpp>

namespace weft {
namespace {

[[noreturn]] void fail_without_libzip(const std::filesystem::path& path) {
  detail::fail(path.string(), ".npz needs libzip, and weft was built without it; install it ",
               "(libzip-dev on Debian), then configure and build weft again");
}

}  // namespace

registers load_npz(const std::filesystem::path& path, const npz_params&) {
  fail_without_libzip(path);
}

void save_npz(const std::filesystem::path& path, const registers&) { fail_without_libzip(path); }

}  // namespace weft
