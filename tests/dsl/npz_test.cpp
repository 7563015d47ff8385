// .npz archives. Those in tests/data/npz are from numpy.savez and savez_compressed, of
//   rows = arange(6, dtype="f4").reshape(2, 3)    step = int64(7)    label = "csr"
//   columns = the same as ">i2" in Fortran order  narrow = [1.5, -12] in ml_dtypes' bfloat16
#include <weft/io.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

namespace {

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

const std::string stored = WEFT_TEST_DATA "/npz/stored.npz";
const std::string compressed = WEFT_TEST_DATA "/npz/compressed.npz";

/// Where the format puts these fields in a record of the archive's directory.
enum field : std::size_t { packed_size = 20, unpacked_size = 24 };

/// The archive, with another claim about its first entry, "rows".
std::string claiming(std::string archive, field which, std::uint32_t bytes) {
  return archive.replace(archive.find("PK\1\2") + which, sizeof bytes, bytes_of({bytes}));
}

std::string replacing(std::string archive, const std::string& old, const std::string& other) {
  for (std::size_t at = 0; (at = archive.find(old, at)) != std::string::npos; at += old.size()) {
    archive.replace(at, old.size(), other);
  }
  return archive;
}

void check_refused(const std::string& bytes, const std::string& cause) {
  const scratch_directory directory;
  CHECK_ERROR(load_npz(directory.write("input.npz", bytes)), "input.npz: ", cause);
}

}  // namespace

TEST_CASE("load_npz reads stored and compressed archives", "[core]") {
  const registers map = load_npz(GENERATE(stored, compressed));
  CHECK(map.size() == 3);
  CHECK(map.get<float, 2>("rows").shape() == shape_t<2>{2, 3});
  CHECK(values_of(map.get<float, 2>("rows")) == std::vector<float>{0, 1, 2, 3, 4, 5});
  CHECK(values_of(map.get<std::int16_t, 2>("columns")) ==
        std::vector<std::int16_t>{0, 1, 2, 3, 4, 5});
  CHECK(map.get<std::int64_t, 0>("step")() == 7);
}

TEST_CASE("an odd entry is an error only when it is asked for") {
  const registers map = load_npz(compressed);
  CHECK(map.unreadable() == std::vector<std::string>{"label", "narrow"});
  CHECK_ERROR(map.at("label"), R"(compressed.npz: entry "label": holds strings)");
  CHECK_ERROR((map.get_converted<float, 1>("narrow")), "get<bfloat16, Rank>");
  CHECK(static_cast<float>(map.get<bfloat16, 1>("narrow")(1)) == -12);
}

TEST_CASE("entries that claim more than they hold are refused", "[core]") {
  const std::string too_much = "more than the archive holds";
  check_refused(claiming(read_file(stored), unpacked_size, 153), too_much);
  check_refused(claiming(read_file(compressed), unpacked_size, 4'000'000'000), too_much);
  check_refused(claiming(read_file(compressed), packed_size, 4'000'000'000), too_much);
  // It fits the file, but only by taking the bytes of the other entries.
  const auto whole_file = static_cast<std::uint32_t>(fs::file_size(compressed));
  check_refused(claiming(read_file(compressed), packed_size, whole_file), too_much);
  check_refused(claiming(read_file(compressed), unpacked_size, 50'000), "is too long");
  check_refused(replacing(read_file(stored), "(2, 3), }          ", "(2, 30000000000), }"),
                "needs 240000000000 bytes of data, but 24");
}

TEST_CASE("an archive over the limit is refused") {
  // Five headers of 128 bytes, and 24 + 12 + 8 + 12 + 4 bytes of elements.
  CHECK(load_npz(compressed, {.max_bytes = 700}).size() == 3);
  CHECK_ERROR(load_npz(compressed, {.max_bytes = 699}), "over the limit of 699", "max_bytes");
}

TEST_CASE("load_npz names the file and the cause") {
  const std::string archive = read_file(stored);
  check_refused("", "is empty");
  check_refused("\x93NUMPY\x01\x00"s + std::string(120, ' '), "not a zip archive");
  check_refused(replacing(archive, bytes_of({5.0F}), bytes_of({6.0F})), "\"rows\": is damaged");
  check_refused(replacing(archive, "step.npy", "rows.npy"), "\"rows\" appears twice");
  for (std::size_t size = 1; size < archive.size(); size += 13) {
    check_refused(archive.substr(0, size), "cut short");
  }
  const scratch_directory directory;
  CHECK_ERROR(load_npz(directory / "absent.npz"), "absent.npz: cannot open");
  CHECK_ERROR(load_npz(directory / "."), "is a directory");
}

TEST_CASE("save_npz stores the .npy files that NumPy stores", "[core]") {
  const scratch_directory directory;
  const std::string path = directory / "out.npz";
  save_npz(path, {{"rows", tensor<float, 2>({2, 3}, {0, 1, 2, 3, 4, 5})},
                  {"none", tensor<int, 1>({0})},
                  {"\xC3\xA9", tensor<bfloat16, 1>({1}, {1.5})}});
  const std::string numpys = read_file(stored);
  CHECK(read_file(path).find(numpys.substr(numpys.find("\x93NUMPY"), 152)) != std::string::npos);
  CHECK(load_npz(path).get<float, 1>("\xC3\xA9")(0) == 1.5);
  CHECK(load_npz(path).at("none").size() == 0);
  save_npz(path, {});
  CHECK(load_npz(path).empty());
}

TEST_CASE("save_npz keeps permissions and links, and the old file if it fails") {
  const scratch_directory directory;
  const std::string path = directory.write("kept.npz", "old contents");
  const any_tensor values = tensor<float, 1>({10'000});
  for (const std::string& name : {"\xFF"s, "a\0b"s, std::string(70'000, 'n')}) {
    CHECK_ERROR(save_npz(path, {{name, values}}), "kept.npz: the name");
  }
  CHECK_ERROR(save_npz(path, load_npz(stored)), "unreadable entry \"label\"");
  const std::string message = error_of([&] {
    const file_size_limit full_disk(1000);
    save_npz(path, {{"w", values}});
  });
  CHECK(message.starts_with(path + ": cannot write"));
  CHECK(read_file(path) == "old contents");

  fs::permissions(path, fs::perms{0660});
  fs::create_symlink("kept.npz", directory / "link.npz");
  save_npz(directory / "link.npz", {{"w", values}});
  CHECK(fs::status(path).permissions() == fs::perms{0660});
  CHECK(load_npz(path).at("w").size() == 10'000);
  CHECK(directory.file_count() == 2);
}
