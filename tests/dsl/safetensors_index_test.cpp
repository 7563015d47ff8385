// Models in several safetensors files.
#include <weft/io.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

namespace {

using namespace weft;
using namespace weft::test;
namespace fs = std::filesystem;

any_tensor holding(float value) { return tensor<float, 1>({1}, {value}); }

struct two_shards : scratch_directory {
  two_shards() {
    save_safetensors(*this / "one", {{"a", holding(1)}, {"tied", holding(2)}}, {{"format", "pt"}});
    save_safetensors(*this / "two", {{"b", holding(3)}, {"tied", holding(4)}});
  }

  std::string index(const std::string& members, const std::string& start = "") const {
    return write(
        "model.safetensors.index.json",
        start + R"({"metadata": {"total_size": 16}, "weight_map": {)" + members + "}}\r\n");
  }
};

}  // namespace

TEST_CASE("an index gives all its shards as one set of registers", "[core]") {
  const two_shards model;
  const std::string byte_order_mark = GENERATE("", "\xEF\xBB\xBF");
  const std::string path = model.index(R"("a": "one", "tied": "./two")", byte_order_mark);
  const registers map = load_safetensors(path);
  CHECK(map.size() == 3);
  CHECK(map.get<float, 1>("a")(0) == 1);
  CHECK(map.get<float, 1>("b")(0) == 3);
  CHECK(map.get<float, 1>("tied")(0) == 4);
  CHECK(load_safetensors_metadata(path) == std::map<std::string, std::string>{{"format", "pt"}});
}

TEST_CASE("the index and its shards may be links, as in Hugging Face's cache") {
  const two_shards blobs;
  const scratch_directory snapshot;
  fs::create_symlink(blobs.index(R"("a": "shard")"), snapshot / "model.safetensors.index.json");
  fs::create_symlink(blobs / "one", snapshot / "shard");
  CHECK(load_safetensors(snapshot / "model.safetensors.index.json").get<float, 1>("a")(0) == 1);
}

TEST_CASE("a bad index is refused, with the shard or the tensor at fault") {
  const two_shards model;
  const auto check = [&](const std::string& members, const std::string& cause) {
    CHECK_ERROR(load_safetensors(model.index(members)), "index.json: ", cause);
  };
  check(R"("a": "one", "c": "three")", "three: cannot open");
  check(R"("a": "../one")", R"(shard "../one" is outside the index's folder)");
  check(R"("a": "sub/../../one")", "outside the index's folder");
  check(R"("a": ")" + model / "one" + '"', "outside the index's folder");
  check(R"("a": "one\u0000")", "not the name of a file");
  check(R"("a": "")", "not the name of a file");
  check(R"("a": 1)", R"(tensor "a" needs a string)");
  check(R"("b": "one")", R"(tensor "b" is not in its shard "one")");
  check(R"("a": "one", "b": "two")", R"("tied" is in several shards)");
  check(R"("a": "model.safetensors.index.json")", "is not a safetensors file");
  check(R"("a": )", "not valid JSON");
  CHECK_ERROR(load_safetensors(model.write("config.json", "{}")), "no \"weight_map\"");
}
