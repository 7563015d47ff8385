// Reads the "weight_map" of an index, and merges the shards that it names.
#include "io/safetensors_index.hpp"

#include "io/json.hpp"

#include <set>

namespace weft::detail {
namespace {

/// For each tensor its shard, relative to the index's folder.
using weight_map = std::map<std::string, std::filesystem::path>;

json::value parse_index(std::string_view who, std::string_view source) {
  if (source.size() > max_safetensors_index_bytes) {
    fail(who, "its ", source.size(), " bytes are over the limit of ", max_safetensors_index_bytes,
         " for an index");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (source.starts_with(byte_order_mark)) source.remove_prefix(byte_order_mark.size());
  boost::system::error_code problem;
  json::value document = json::parse(json::string_view(source.data(), source.size()), problem);
  if (problem) fail(who, "is not valid JSON in UTF-8: ", problem.message());
  return document;
}

// By its spelling alone: in Hugging Face's cache, every shard is a link to another folder.
std::filesystem::path checked_shard(std::string_view who, std::string_view name) {
  constexpr std::size_t longest_name = 255;  // That of most file systems
  if (name.empty() || name.size() > longest_name || name.find('\0') != std::string_view::npos) {
    fail(who, "shard ", in_quotes(name), " is not the name of a file");
  }
  std::filesystem::path shard = std::filesystem::path(name).lexically_normal();
  if (shard.is_absolute() || *shard.begin() == "..") {
    fail(who, "shard ", in_quotes(name), " is outside the index's folder");
  }
  return shard;
}

weight_map read_weight_map(std::string_view who, const json::value& document) {
  const json::value* members =
      document.is_object() ? document.get_object().if_contains("weight_map") : nullptr;
  if (members == nullptr || !members->is_object()) {
    fail(who, "is not an index of shards: it has no \"weight_map\" object");
  }
  weight_map homes;
  for (const auto& member : members->get_object()) {
    const std::string name(member.key());
    const json::string* shard = member.value().if_string();
    if (shard == nullptr) fail(who, "tensor ", in_quotes(name), " needs a string as its shard");
    homes[name] = checked_shard(who, {shard->data(), shard->size()});
  }
  return homes;
}

safetensors_contents read_shard(const std::filesystem::path& index,
                                const std::filesystem::path& shard) try {
  const std::string path = index.parent_path() / shard;
  return read_safetensors(path, map_file(path));
} catch (const error& failure) {
  fail(index.string(), "shard ", failure.what());
}

}  // namespace

safetensors_contents read_shards(const std::filesystem::path& index, std::string_view source) {
  const std::string who = index.string();
  const weight_map homes = read_weight_map(who, parse_index(who, source));
  std::set<std::filesystem::path> shards;
  for (const auto& [name, shard] : homes) shards.insert(shard);

  safetensors_contents all;
  std::set<std::string> taken;
  for (const std::filesystem::path& shard : shards) {
    // A tensor that several shards hold comes from the one that the index names.
    const auto take = [&](const std::string& name) {
      if (const auto home = homes.find(name); home != homes.end() && home->second != shard) {
        return false;
      }
      if (!taken.insert(name).second) {
        fail(who, "tensor ", in_quotes(name), " is in several shards, and not in the index");
      }
      return true;
    };
    safetensors_contents part = read_shard(index, shard);
    for (auto& entry : part.tensors) {
      if (take(entry.first)) all.tensors.push_back(std::move(entry));
    }
    for (auto& entry : part.unreadable) {
      if (take(entry.first)) all.unreadable.insert(std::move(entry));
    }
    all.metadata.merge(part.metadata);
  }
  for (const auto& [name, shard] : homes) {
    if (taken.contains(name)) continue;
    fail(who, "tensor ", in_quotes(name), " is not in its shard ", in_quotes(shard.string()));
  }
  return all;
}

}  // namespace weft::detail
