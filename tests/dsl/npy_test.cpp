// .npy files, against bytes that are spelt out from the format's description.
#include <weft/io.hpp>
#include <weft/tensor/view.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

#include <sys/stat.h>

#include <cmath>
#include <limits>
#include <numeric>

namespace {

using namespace weft;
using namespace weft::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

std::string framed(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = bytes_of({header.size()}).substr(0, version == 1 ? 2 : 4);
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string dict(const std::string& descr, const std::string& shape, bool fortran = false) {
  return "{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data) {
  return framed(dict(descr, shape) + "\n", data);
}

/// What NumPy writes for a small array: the header is padded to 128 bytes in all.
std::string padded_npy(const std::string& descr, const std::string& shape,
                       const std::string& data) {
  std::string header = dict(descr, shape);
  header.resize(117, ' ');
  return framed(header + "\n", data);
}

template <class T, std::size_t Rank = 1>
tensor<T, Rank> load(const std::string& bytes) {
  const scratch_directory directory;
  return load_npy<T, Rank>(directory.write("input.npy", bytes));
}

template <class To, class From>
std::vector<To> load_as(const std::string& descr, std::initializer_list<From> values) {
  const std::string shape = "(" + std::to_string(values.size()) + ",)";
  return values_of(load<To>(npy(descr, shape, bytes_of(values))));
}

template <class Values>
std::string saved(const Values& values) {
  const scratch_directory directory;
  save_npy(directory / "output.npy", values);
  return read_file(directory / "output.npy");
}

const std::string six_floats = bytes_of<float>({1, 2, 3, 4, 5, 6});

}  // namespace

TEST_CASE("load_npy reads versions 1 to 3", "[core]") {
  const char version = static_cast<char>(GENERATE(1, 2, 3));
  const auto values = load<float, 2>(framed(dict("<f4", "(2, 3)") + "\n", six_floats, version));
  CHECK(values.shape() == shape_t<2>{2, 3});
  CHECK(values_of(values) == std::vector<float>{1, 2, 3, 4, 5, 6});
}

TEST_CASE("load_npy reads headers from other and older writers") {
  const std::string header =
      GENERATE(R"({"shape":(2,3),"fortran_order":False,"descr":"<f4"})"s, dict("<f4", "(2L, 3L)"),
               dict("=f4", "( 2 , 3 , )"), dict("f4", "(2, 3)") + std::string(70'000, ' ') + "\n");
  CHECK(load<float, 2>(framed(header, six_floats, 2))(1, 2) == 6);
}

TEST_CASE("load_npy reads every element type in either byte order", "[core]") {
  const auto check = [](const std::string& code, const std::string& bytes, double expected) {
    CAPTURE(code);
    CHECK(load<double, 0>(npy("<" + code, "()", bytes))() == expected);
    CHECK(load<double, 0>(npy(">" + code, "()", {bytes.rbegin(), bytes.rend()}))() == expected);
  };
  check("b1", "\x01", 1);
  check("i1", "\xFE", -2);
  check("u1", "\xFE", 254);
  check("i2", bytes_of<std::int16_t>({-300}), -300);
  check("u2", bytes_of<std::uint16_t>({65000}), 65000);
  check("i4", bytes_of<std::int32_t>({-70000}), -70000);
  check("u4", bytes_of<std::uint32_t>({4'000'000'000}), 4e9);
  check("i8", bytes_of<std::int64_t>({-5'000'000'000}), -5e9);
  check("u8", bytes_of<std::uint64_t>({10'000'000'000'000'000'000U}), 1e19);
  check("f2", "\x40\xC1", -2.625);
  check("f4", bytes_of({0.375F}), 0.375);
  check("f8", bytes_of({0.1}), 0.1);
  check("f" + std::to_string(sizeof(long double)), bytes_of({-1.25L}), -1.25);
}

TEST_CASE("load_npy knows NumPy's other spellings of a type") {
  const auto type_of = [](const std::string& descr) {
    const scratch_directory directory;
    return load_npy(directory.write("a.npy", npy(descr, "(0,)", ""))).dtype();
  };
  CHECK(type_of("<f") == dtype::float32);
  CHECK(type_of("float32") == dtype::float32);
  CHECK(type_of("float") == dtype::float64);
  CHECK(type_of("?") == dtype::boolean);
  CHECK(type_of("b") == dtype::int8);
  CHECK(type_of("uint16") == dtype::uint16);
  CHECK(load<int, 0>(npy(">h", "()", "\x01\x02"))() == 258);
  CHECK_ERROR(type_of("f float32"), "unsupported type");
}

TEST_CASE("untyped pairs of bytes load only as bfloat16") {
  const std::string file = npy(GENERATE("<V2", "|V2"), "(1,)", "\x40\xC1");
  CHECK(static_cast<float>(load<bfloat16>(file)(0)) == -12);
  CHECK_ERROR(load<float>(file), "input.npy: ", "load_npy<bfloat16, Rank>");
  const scratch_directory directory;
  CHECK_ERROR(load_npy(directory.write("a.npy", file)), "load_npy<bfloat16, Rank>");
  CHECK_ERROR(load<bfloat16>(npy("|V4", "(1,)", "1234")), "unsupported type");
}

TEST_CASE("load_npy puts Fortran order into rows", "[core]") {
  // Longer than a block of the converter, whose edges then fall inside rows.
  std::string data;
  for (int i = 0; i < 7 * 11 * 13; ++i) data += bytes_of({i});
  const std::string file = framed(dict("<i4", "(7, 1, 11, 13)", true), data);
  std::vector<int> expected;
  for (int i = 0; i < 7; ++i) {
    for (int j = 0; j < 11; ++j) {
      for (int k = 0; k < 13; ++k) expected.push_back(i + 7 * j + 77 * k);
    }
  }
  CHECK(values_of(load<int, 4>(file)) == expected);
  CHECK(values_of(load<float, 4>(file)) == std::vector<float>(expected.begin(), expected.end()));
}

TEST_CASE("load_npy reads empty arrays and the highest rank") {
  CHECK(load<float, 3>(npy("<f8", "(2, 0, 3)", "")).shape() == shape_t<3>{2, 0, 3});
  CHECK(load<float, 8>(npy("<f4", "(1, 1, 2, 1, 1, 1, 3, 1)", six_floats)).size() == 6);
}

TEST_CASE("load_npy converts as cast does", "[core]") {
  using limits = std::numeric_limits<std::int64_t>;
  const double nan = std::nan("");
  CHECK(load_as<int>("<f8", {2.9, -2.9, 1e10, -HUGE_VAL, nan}) ==
        std::vector{2, -2, 2147483647, -2147483647 - 1, 0});
  CHECK(load_as<std::int64_t>("<f4", {0x1p63F, -0x1p63F}) ==
        std::vector{limits::max(), limits::min()});
  CHECK(load_as<bool>("<f8", {0.0, -0.0, 1e-300, nan}) == std::vector{false, false, true, true});
  CHECK(load_as<bool>("<i4", {0, 256}) == std::vector{false, true});
  CHECK(load_as<float>("<f8", {1e300}) == std::vector{HUGE_VALF});
  // Just above a tie, which a detour through float would turn into one.
  CHECK(load_as<float16>("<f8", {1 + 0x1p-11 + 0x1p-40})[0].bits() == 0x3C01);
  CHECK(load_as<std::int64_t>("<u8", {(std::uint64_t{1} << 62) + 1})[0] == (1LL << 62) + 1);
}

TEST_CASE("load_npy makes valid bools of any bytes", "[core]") {
  const auto flags = load<bool>(npy("|b1", "(3,)", "\x00\x02\xFF"s));
  CHECK(std::string(reinterpret_cast<const char*>(flags.data()), 3) == "\x00\x01\x01"s);
  CHECK(load<int>(npy("|b1", "(1,)", "\x07"))(0) == 1);
}

TEST_CASE("load_npy refuses an integer that does not fit") {
  CHECK_ERROR((load_as<int, std::int64_t>("<i8", {1, 3'000'000'000})), "input.npy",
              "element 1 is 3000000000", "int32");
  CHECK_ERROR((load_as<std::int64_t>("<u8", {~std::uint64_t{0}})), "18446744073709551615");
}

TEST_CASE("load_npy without template arguments keeps the type and owns its elements") {
  const scratch_directory directory;
  const std::string data = bytes_of<std::uint16_t>({7, 8});
  const any_tensor values = load_npy(directory.write("a.npy", padded_npy("<u2", "(2,)", data)));
  directory.write("a.npy", padded_npy("<u2", "(2,)", "xxxx"));
  CHECK(values_of(values.as<std::uint16_t, 1>()) == std::vector<std::uint16_t>{7, 8});
}

TEST_CASE("load_npy reads the first of several appended arrays") {
  const std::string file = npy("<f4", "(6,)", six_floats) + npy("|u1", "()", "x");
  CHECK(load<float>(file)(5) == 6);
}

TEST_CASE("load_npy names the file and the cause", "[core]") {
  const auto check = [](const std::string& bytes, const std::string& cause) {
    CHECK_ERROR(load<float>(bytes), "input.npy: ", cause);
  };
  check("", "is empty");
  check("1,2,3\n", "not a .npy file");
  check("PK\x03\x04", ".npz");
  check(framed(dict("<f4", "(6,)"), six_floats, 4), "version 4.0");
  check("\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF"s, "over the limit of 1048576");
  check(npy("<f4", "(2, 3)", six_floats), "shape [2, 3] of rank 2, but rank 1");
  check(npy("<f4", "(1, 1, 1, 1, 1, 1, 1, 1, 6)", six_floats), "rank above 8");
  check(npy("<f4", "(7,)", six_floats), "cut short: shape [7] needs 28 bytes of data, but 24");
  check(npy("<f4", "(5,)", six_floats), "too long");
  check(npy("<f4", "(1099511627776,)", six_floats), "cut short");
  check(npy("<f4", "(4611686018427387904,)", ""), "too many elements");
  check(npy("<f4", "(4294967296, 4294967296)", ""), "too many elements");
  check(npy("<f4", "(99999999999999999999,)", ""), "too many elements");
  check(npy("<f4", "(-1,)", ""), "negative");
  check(npy("<c8", "(3,)", six_floats), "complex");
  check(npy("|O", "(3,)", six_floats), "Python objects");
  check(npy("<U2", "(3,)", six_floats), "strings");
  check(npy("<M8[s]", "(3,)", six_floats), "dates");
  check(npy("<f3", "(8,)", six_floats), "unsupported type (\"<f3\")");
  check(npy("", "(6,)", six_floats), "unsupported type");
  check(framed("{'descr': [('a', '<f4')]}", ""), "structured");
  check(framed("{'descr': '<f4', 'shape': (6,)}", six_floats), "no 'fortran_order'");
  check(framed("{'shape': (6,), 'shape': (6,)}", six_floats), "repeated key \"shape\"");
  check(framed("{'descr", ""), "closing quote");
  check(framed(dict("<f4", "(6.0,)"), six_floats), "damaged header");
  check(framed(dict("<f4", "(6,)") + "x", six_floats), "damaged header");
}

TEST_CASE("load_npy refuses a file cut at any byte") {
  const std::string file = npy("<f4", "(6,)", six_floats);
  for (std::size_t size = 1; size < file.size(); ++size) {
    CHECK_ERROR(load<float>(file.substr(0, size)), "cut short");
  }
}

TEST_CASE("only regular files are read or replaced") {
  const scratch_directory directory;
  const tensor<float, 1> values({2});
  REQUIRE(::mkfifo((directory / "pipe").c_str(), 0600) == 0);
  CHECK_ERROR((load_npy<float, 1>(directory / "absent.npy")), "absent.npy", "cannot open");
  CHECK_ERROR((load_npy<float, 1>(directory / ".")), "is a directory");
  CHECK_ERROR((load_npy<float, 1>(directory / "pipe")), "not a regular file");
  CHECK_ERROR(save_npy(directory / "absent/a.npy", values), "absent/a.npy", "cannot write");
  CHECK_ERROR(save_npy(directory / ".", values), "is a directory");
  CHECK_ERROR(save_npy(directory / "pipe", values), "not a regular file");
  CHECK(directory.file_count() == 1);
}

TEST_CASE("save_npy writes the bytes that NumPy writes", "[core]") {
  CHECK(saved(tensor<float, 2>({2, 3}, {1, 2, 3, 4, 5, 6})) ==
        padded_npy("<f4", "(2, 3)", six_floats));
  CHECK(saved(tensor<bool, 1>({2}, {true, false})) == padded_npy("|b1", "(2,)", "\x01\x00"s));
  CHECK(saved(tensor<double, 0>()) == padded_npy("<f8", "()", bytes_of({0.0})));
  CHECK(saved(tensor<std::int64_t, 2>({0, 4})) == padded_npy("<i8", "(0, 4)", ""));
  CHECK(saved(tensor<float16, 1>({1}, {-2.625})) == padded_npy("<f2", "(1,)", "\x40\xC1"));
  CHECK(saved(tensor<bfloat16, 1>({1}, {1.5})) == padded_npy("<f4", "(1,)", bytes_of({1.5F})));
}

TEST_CASE("save_npy follows any strides", "[core]") {
  const std::int16_t data[] = {1, 2, 3, 4, 5, 6};
  const auto expected = [](const std::string& shape, std::initializer_list<std::int16_t> values) {
    return padded_npy("<i2", shape, bytes_of(values));
  };
  CHECK(saved(view(data, {3, 2}, {1, 3})) == expected("(3, 2)", {1, 4, 2, 5, 3, 6}));
  CHECK(saved(view(data + 5, {3}, {-2})) == expected("(3,)", {6, 4, 2}));
  CHECK(saved(view(data, {2, 2}, {0, 1})) == expected("(2, 2)", {1, 2, 1, 2}));
  CHECK(saved(view(data, {2, 2}, {1, 0})) == expected("(2, 2)", {1, 1, 2, 2}));
}

TEST_CASE("a view larger than the write buffer is saved whole") {
  std::vector<int> data(301 * 307);
  std::iota(data.begin(), data.end(), 0);
  std::vector<int> transposed;
  for (int i = 0; i < 307; ++i) {
    for (int j = 0; j < 301; ++j) transposed.push_back(i + 307 * j);
  }
  CHECK(values_of(load<int, 2>(saved(view(data.data(), {307, 301}, {1, 307})))) == transposed);
}

TEST_CASE("a failed save leaves the old file whole and nothing else") {
  const scratch_directory directory;
  const std::string path = directory.write("kept.npy", "old contents");
  const std::string message = error_of([&] {
    const file_size_limit full_disk(1000);
    save_npy(path, tensor<float, 1>({1000}));
  });
  CHECK(message.starts_with(path + ": cannot write"));
  CHECK(read_file(path) == "old contents");
  CHECK(directory.file_count() == 1);
}

TEST_CASE("a save keeps permissions and writes through links") {
  const scratch_directory directory;
  const std::string path = directory.write("real.npy", "old contents");
  fs::permissions(path, fs::perms{0660});
  fs::create_symlink("real.npy", directory / "link.npy");
  save_npy(directory / "link.npy", tensor<float, 1>({1}, {7}));
  CHECK(fs::is_symlink(directory / "link.npy"));
  CHECK(fs::status(path).permissions() == fs::perms{0660});
  CHECK(load_npy<float, 1>(path)(0) == 7);
  CHECK(directory.file_count() == 2);
}
