// safetensors files, against bytes that are spelt out from the format's description.
#include <weft/io.hpp>
#include <weft/tensor/view.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

#include <unistd.h>

#include <cmath>
#include <thread>

namespace {

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;

/// Pads the header so that the data starts `misalignment` bytes after a multiple of 8.
std::string framed(std::string header, const std::string& data, std::size_t misalignment = 0) {
  while (header.size() % 8 != misalignment) header += ' ';
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

std::string object(const std::string& members) { return "{" + members + "}"; }

registers load(const std::string& bytes) {
  const scratch_directory directory;
  return load_safetensors(directory.write("input.safetensors", bytes));
}

void check_refused(const std::string& bytes, const std::string& cause) {
  CHECK_ERROR(load(bytes), "input.safetensors: ", cause);
}

const std::string two_floats = bytes_of<float>({1.5, -2});
const std::string pair_entry = entry("w", "F32", "[2]", "[0,8]");

}  // namespace

TEST_CASE("load_safetensors reads tensors in any order", "[core]") {
  const registers map = load(framed(
      object(entry("step", "I32", "[]", "[8,12]") + "," + entry("none", "F64", "[0,3]", "[8,8]") +
             R"(, "w": {"data_offsets": [0, 8], "shape": [1, 2], "dtype": "F32"})"),
      two_floats + bytes_of({7})));
  CHECK(map.size() == 3);
  CHECK(map.get<int, 0>("step")() == 7);
  CHECK(map.get<double, 2>("none").shape() == shape_t<2>{0, 3});
  CHECK(values_of(map.get<float, 2>("w")) == std::vector<float>{1.5, -2});
  CHECK(load(framed("{}", "")).empty());
}

TEST_CASE("load_safetensors knows every element type", "[core]") {
  const auto check = [](const std::string& type, dtype expected, const std::string& bytes,
                        double value) {
    const std::string offsets = "[0," + std::to_string(bytes.size()) + "]";
    const registers map = load(framed(object(entry("x", type, "[]", offsets)), bytes));
    CAPTURE(type);
    CHECK(map.at("x").dtype() == expected);
    CHECK(map.get_converted<double, 0>("x")() == value);
  };
  check("BOOL", dtype::boolean, "\x01", 1);
  check("I8", dtype::int8, "\xFF", -1);
  check("U8", dtype::uint8, "\xFF", 255);
  check("I16", dtype::int16, "\xFF\xFF", -1);
  check("U16", dtype::uint16, "\xFF\xFF", 65535);
  check("I32", dtype::int32, bytes_of({-1}), -1);
  check("U32", dtype::uint32, bytes_of({-1}), 4294967295.0);
  check("I64", dtype::int64, bytes_of({-1LL}), -1);
  check("U64", dtype::uint64, bytes_of({1ULL << 63}), 0x1p63);
  check("F16", dtype::float16, "\x40\xC1", -2.625);
  check("BF16", dtype::bfloat16, "\x40\xC1", -12);
  check("F32", dtype::float32, bytes_of({0.375F}), 0.375);
  check("F64", dtype::float64, bytes_of({0.1}), 0.1);
}

// The values are those of the table in "FP8 Formats for Deep Learning".
TEST_CASE("8-bit floats become float16", "[core]") {
  const auto decoded = [](const std::string& type, const std::string& bytes) {
    const registers map = load(framed(object(entry("x", type, "[7]", "[0,7]")), bytes));
    CHECK(map.at("x").dtype() == dtype::float16);
    std::vector<float> values = values_of(map.get_converted<float, 1>("x"));
    CHECK(std::isnan(values.back()));
    values.pop_back();
    return values;
  };
  CHECK(decoded("F8_E4M3", "\x00\x01\x07\x08\x7E\xB8\x7F"s) ==
        std::vector<float>{0, 0x1p-9, 0.875 * 0x1p-6, 0x1p-6, 448, -1});
  CHECK(decoded("F8_E5M2", "\x00\x01\x03\x04\x7B\xFC\x7D"s) ==
        std::vector<float>{0, 0x1p-16, 0.75 * 0x1p-14, 0x1p-14, 57344, -HUGE_VALF});
}

TEST_CASE("an odd tensor is an error only when it is asked for", "[core]") {
  const registers map =
      load(framed(object(pair_entry + "," + entry("z", "C64", "[1]", "[8,16]") + "," +
                         entry("deep", "F32", "[1,1,1,1,1,1,1,1,1,2]", "[16,24]")),
                  two_floats + two_floats + two_floats));
  CHECK(map.size() == 1);
  CHECK(map.get<float, 1>("w")(1) == -2);
  CHECK(map.unreadable() == std::vector<std::string>{"deep", "z"});
  CHECK_ERROR(map.at("z"), R"(input.safetensors: tensor "z" has the unsupported dtype "C64")");
  CHECK_ERROR((map.without("w").get<float, 8>("deep")), "rank above 8");

  const scratch_directory directory;
  CHECK_ERROR(save_safetensors(directory / "out", map), "unreadable entry \"deep\"");
  CHECK(directory.file_count() == 0);
  save_safetensors(directory / "out", map.without("deep").with("z", map.at("w")));
  CHECK(load_safetensors(directory / "out").size() == 2);
}

TEST_CASE("metadata is read and written", "[core]") {
  using strings = std::map<std::string, std::string>;
  const scratch_directory directory;
  const std::string path = directory.write(
      "model",
      framed(R"({"__metadata__": {"n": 1, "format": "pt", "list": ["x"], "\u00e9": ""}})", ""));
  CHECK(load_safetensors_metadata(path) == strings{{"format", "pt"}, {"\xC3\xA9", ""}});

  save_safetensors(path, {}, {{"format", "pt"}, {"note", "a\"\n"}});
  CHECK(
      read_file(path).substr(8).starts_with(R"({"__metadata__":{"format":"pt","note":"a\"\n"}} )"));
  CHECK_ERROR(save_safetensors(path, {}, {{"note", "\xFF"}}), "UTF-8");
  save_safetensors(path, {});
  CHECK(load_safetensors_metadata(path).empty());
}

TEST_CASE("load_safetensors skips metadata and unknown fields, and decodes escapes") {
  const registers map = load(framed(
      R"({"__metadata__": {"format": "pt", "dtype": "x", "shape": [{"a": [-1.5, null]}]},
          "a\"\u00e9b": {"note": {"shape": [9]}, "dtype": "F\u00332", "shape": [2],
                         "more": [1, "x"], "data_offsets": [0, 8]}})",
      two_floats));
  CHECK(map.size() == 1);
  CHECK(values_of(map.get<float, 1>("a\"\xC3\xA9"
                                    "b")) == std::vector<float>{1.5, -2});
  CHECK(load(framed(R"({"__metadata__": null})", "")).empty());
}

TEST_CASE("tensors are mapped, and a view keeps the mapping alive", "[core]") {
  const std::string file = framed(object(pair_entry + "," + entry("next", "F32", "[2]", "[8,16]")),
                                  two_floats + two_floats);
  const registers map = load(file);
  CHECK(map.get<float, 1>("next").data() == map.get<float, 1>("w").data() + 2);
  const auto survivor = load(file).get<float, 1>("next");
  CHECK(survivor(1) == -2);
}

TEST_CASE("misaligned tensors and invalid bools are mended in a copy", "[core]") {
  const auto values = load(framed(object(pair_entry), two_floats, 3)).get<float, 1>("w");
  CHECK(reinterpret_cast<std::uintptr_t>(values.data()) % alignof(float) == 0);
  CHECK(values(1) == -2);

  const registers map = load(framed(object(entry("b", "BOOL", "[3]", "[0,3]")), "\x00\x02\xFF"s));
  CHECK(std::string(static_cast<const char*>(map.at("b").data()), 3) == "\x00\x01\x01"s);
}

TEST_CASE("threads may be the first to read a mended tensor together") {
  const registers map = load(framed(object(pair_entry), two_floats, 3));
  std::array<float, 4> seen{};
  std::vector<std::thread> readers;
  for (float& each : seen) readers.emplace_back([&] { each = map.get<float, 1>("w")(1); });
  for (std::thread& reader : readers) reader.join();
  CHECK(seen == std::array<float, 4>{-2, -2, -2, -2});
}

#ifdef __linux__
struct resident_bytes {
  long all;
  long of_files;
};

resident_bytes resident() {
  long mapped = 0, all = 0, of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> all >> of_files;
  return {all * ::sysconf(_SC_PAGESIZE), of_files * ::sysconf(_SC_PAGESIZE)};
}

std::string integers_entry(const std::string& name, long begin, long size) {
  return entry(name, "I32", detail::text("[", size / 4, "]"),
               detail::text("[", begin, ",", begin + size, "]"));
}

TEST_CASE("a tensor is resident once, from its first read until its last copy goes") {
  constexpr long size = 32 << 20, slack = size / 4;
  const std::size_t misalignment = GENERATE(0U, 2U);
  const scratch_directory directory;
  const std::string header =
      object(integers_entry("a", 0, size) + "," + integers_entry("b", size, size));
  const std::string path =
      directory.write("model", framed(header, std::string(2 * size, '\1'), misalignment));
  const auto [before, files_before] = resident();
  registers map = load_safetensors(path);
  CHECK(resident().all - before < slack);
  for (const char* name : {"a", "b"}) {
    {
      const auto values = map.get<int, 1>(name);
      map = map.without(name);
      CHECK(std::count(values.data(), values.data() + size / 4, 0x01010101) == size / 4);
      CHECK(std::abs(resident().all - before - size) < slack);
      CHECK((resident().of_files - files_before > size - slack) == (misalignment == 0));
    }
    CHECK(resident().all - before < slack);
  }
}

TEST_CASE("reading a small tensor leaves no pages of the dropped ones around it") {
  constexpr long size = 80 << 10, count = 800;
  const long step = GENERATE(1, 333, 799);  // In order, scattered, and backward
  std::string members = integers_entry("0", 0, size);
  for (long k = 1; k < count; ++k)
    members += "," + integers_entry(std::to_string(k), k * size, size);
  const scratch_directory directory;
  const std::string path = directory.write("model", framed(object(members), ""));
  // Written at once, the file could get huge pages, which leave whole or not at all.
  for (long k = 0; k < count; ++k) std::ofstream(path, std::ios::app) << std::string(size, '\1');
  registers map = load_safetensors(path);
  const long before = resident().of_files;
  for (long k = 1; k < count; ++k) {  // Tensor 0 stays, and with it the mapping.
    const std::string name = std::to_string(k * step % count);
    const auto values = map.get<int, 1>(name);
    map = map.without(name);
    REQUIRE(std::count(values.data(), values.data() + size / 4, 0x01010101) == size / 4);
  }
  CHECK(resident().of_files - before < count * size / 8);
}
#endif

TEST_CASE("load_safetensors refuses a damaged header", "[core]") {
  check_refused("", "is empty");
  check_refused(bytes_of({~0ULL}) + "{}", "over the limit of 100000000");
  check_refused(bytes_of({100'000'001ULL}) + "{}", "over the limit of 100000000");
  check_refused("version https://git-lfs", "it starts with \"version https://git-lfs\"");
  check_refused(bytes_of({3ULL}) + "{}", "cut short");
  check_refused(bytes_of({0ULL}), "not valid JSON");
  check_refused(framed("{" + pair_entry, two_floats), "not valid JSON");
  check_refused(framed("{} x", ""), "not valid JSON");
  check_refused(framed(object(entry("\xFF", "F32", "[2]", "[0,8]")), two_floats), "not valid JSON");
  check_refused(framed("[]", ""), "not a JSON object");
  check_refused(framed("1", ""), "not a JSON object");
  check_refused(framed(R"({"__metadata__":)" + std::string(100'000, '['), ""), "nests deeper");
}

TEST_CASE("load_safetensors refuses a damaged entry", "[core]") {
  const auto check = [](const std::string& members, const std::string& cause) {
    CHECK_ERROR(load(framed(object(members), two_floats)), "input.safetensors: tensor \"w\"",
                cause);
  };
  check(R"("w": 1)", "not described by a JSON object");
  check(R"("w": [])", "not described by a JSON object");
  check(R"("w": {"dtype": "F32", "shape": [2]})", "has no \"data_offsets\"");
  check(R"("w": {"shape": [2], "shape": [2]})", "repeats \"shape\"");
  check(R"("w": {"dtype": ["F32"]})", "needs a string");
  check(entry("w", "F8_E4M3", "[4]", "[0,8]"), "needs 4 bytes");
  check(entry("w", "C64", "[2]", "[0,16]"), "outside the file");
  for (const char* shape : {"2", "[-2]", "[2.0]", "[[2]]", "[\"2\"]", "{}", "[null]"}) {
    check(entry("w", "F32", shape, "[0,8]"), "as its \"shape\"");
  }
  for (const char* offsets : {"[]", "[8]", "[0,8,8]", "[-8,0]", "[0,18446744073709551615]"}) {
    check(entry("w", "F32", "[2]", offsets), "as its \"data_offsets\"");
  }
  check(entry("w", "F32", "[4611686018427387906]", "[0,8]"), "too many elements");
  check(entry("w", "F32", "[3]", "[0,8]"), "needs 12 bytes, but offsets [0, 8] give 8");
  check(entry("w", "F32", "[2]", "[8,0]"), "backwards");
  check(entry("w", "F32", "[2]", "[4,12]"), "outside the file");
  check(entry("w", "F32", "[1]", "[0,4]") + "," + entry("w", "F32", "[1]", "[4,8]"), "twice");
}

TEST_CASE("every byte of data must belong to exactly one tensor") {
  check_refused(framed(object(pair_entry + "," + entry("v", "F32", "[1]", "[4,8]")), two_floats),
                R"(tensors "w" and "v" overlap)");
  check_refused(framed(object(entry("v", "F32", "[1]", "[4,8]")), two_floats), "bytes 0 to 4");
  check_refused(framed(object(pair_entry), two_floats + "x"), "bytes 8 to 9");
}

TEST_CASE("load_safetensors refuses a file cut at any byte") {
  const std::string file = framed(object(pair_entry), two_floats);
  for (std::size_t size = 1; size < file.size(); ++size) {
    check_refused(file.substr(0, size), "cut short");
  }
}

TEST_CASE("a name from a file cannot flood or garble a message") {
  const std::string name = "\\u001b\\u0000" + std::string(100'000, 'n');
  const std::string message = error_of([&] { load(framed(object('"' + name + "\":1"), "")); });
  CHECK(message.find("\"??nnn") != std::string::npos);
  CHECK(message.size() < 1000);
}

TEST_CASE("save_safetensors writes the widest type first, after a padded header", "[core]") {
  const scratch_directory directory;
  save_safetensors(directory / "out", {{"a", tensor<bool, 1>({1}, {true})},
                                       {"b\n", tensor<float, 2>({1, 2}, {1.5, -2})}});
  std::string header =
      object(entry("b\\n", "F32", "[1, 2]", "[0,8]") + "," + entry("a", "BOOL", "[1]", "[8,9]"));
  header.resize(120, ' ');
  CHECK(read_file(directory / "out") == framed(header, two_floats + "\x01"));
}

TEST_CASE("registers can be saved over the file that they map") {
  const scratch_directory directory;
  const std::string path = directory.write("model", framed(object(pair_entry), two_floats));
  const registers before = load_safetensors(path);
  save_safetensors(path, before.with("a", tensor<double, 1>({1000})));
  CHECK(before.get<float, 1>("w")(1) == -2);
  CHECK(load_safetensors(path).get<float, 1>("w")(1) == -2);
  CHECK(load_safetensors(path).at("a").size() == 1000);
}

TEST_CASE("a failed save_safetensors leaves the old file whole and nothing else") {
  const scratch_directory directory;
  const std::string path = directory.write("kept", "old contents");
  const any_tensor values = tensor<float, 1>({1000});
  CHECK_ERROR(save_safetensors(path, {{"__metadata__", values}}), "kept", "reserves");
  CHECK_ERROR(save_safetensors(path, {{"\xFF", values}}), "kept", "UTF-8");
  const std::string message = error_of([&] {
    const file_size_limit full_disk(1000);
    save_safetensors(path, {{"w", values}});
  });
  CHECK(message.starts_with(path + ": cannot write"));
  CHECK(read_file(path) == "old contents");
  CHECK(directory.file_count() == 1);
}
