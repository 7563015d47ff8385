// Keeps registers as a sorted vector, and finds the names that a misspelt one may have meant.
#include <weft/tensor/registers.hpp>

#include <numeric>
#include <ostream>

namespace weft {
namespace {

using detail::in_quotes;

constexpr std::size_t most_suggestions = 3;

/// Comparing names takes quadratic time, and a file may hold a name of any length.
constexpr std::size_t longest_compared = 256;

/// The fewest insertions, deletions and replacements that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string nearest_names(const registers& map, std::string_view wanted) {
  std::vector<std::pair<std::size_t, std::string_view>> ranked;
  for (const auto& [name, value] : map) {
    const std::string_view start = std::string_view(name).substr(0, longest_compared);
    ranked.emplace_back(edit_distance(wanted.substr(0, longest_compared), start), name);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), most_suggestions));
  std::string list;
  for (const auto& [distance, name] : ranked) list += (list.empty() ? "" : ", ") + in_quotes(name);
  return list;
}

std::string label(std::string_view name) { return "register " + in_quotes(name); }

}  // namespace

registers::registers(std::initializer_list<value_type> entries)
    : registers(std::vector<value_type>(entries)) {}

registers::registers(std::vector<value_type> entries) : registers(std::move(entries), {}) {}

registers::registers(std::vector<value_type> entries, detail::unreadable_entries unreadable) {
  if (!std::ranges::is_sorted(entries, {}, &value_type::first)) {
    std::ranges::sort(entries, {}, &value_type::first);
  }
  const auto repeated = std::ranges::adjacent_find(entries, {}, &value_type::first);
  if (repeated != entries.end()) detail::fail(label(repeated->first), "is given twice");
  contents_ = std::make_shared<const contents>(contents{std::move(entries), std::move(unreadable)});
}

registers registers::with(std::string name, any_tensor value) const {
  auto [entries, unreadable] = all_but(name);
  const auto place = entries.begin() + (lower_bound(name) - begin());
  entries.emplace(place, std::move(name), std::move(value));
  return {std::move(entries), std::move(unreadable)};
}

registers registers::without(std::string_view name) const {
  if (!held().unreadable.contains(name)) at(name);
  auto [entries, unreadable] = all_but(name);
  return {std::move(entries), std::move(unreadable)};
}

const registers::value_type* registers::find(std::string_view name) const {
  const value_type* place = lower_bound(name);
  return place != end() && place->first == name ? place : end();
}

const any_tensor& registers::at(std::string_view name) const {
  if (const value_type* entry = find(name); entry != end()) return entry->second;
  if (const auto entry = held().unreadable.find(name); entry != held().unreadable.end()) {
    throw error(entry->second.cause);
  }
  if (empty()) detail::fail(label(name), "not found; there are no registers");
  detail::fail(label(name), "not found; nearest: ", nearest_names(*this, name));
}

std::vector<std::string> registers::unreadable() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : held().unreadable) names.push_back(name);
  return names;
}

const registers::contents& registers::held() const {
  // Never destroyed, so that a map still works while the program exits.
  static const contents& nothing = *new contents;
  return contents_ ? *contents_ : nothing;
}

registers::contents registers::all_but(std::string_view name) const {
  contents rest = held();
  if (contains(name)) rest.entries.erase(rest.entries.begin() + (find(name) - begin()));
  rest.unreadable.erase(std::string(name));
  return rest;
}

const any_tensor& registers::asked_for(std::string_view name, dtype type) const {
  if (const auto entry = held().unreadable.find(name); entry != held().unreadable.end()) {
    const std::optional<any_tensor>& untyped = entry->second.if_asked_for;
    if (untyped && untyped->dtype() == type) return *untyped;
  }
  return at(name);
}

const registers::value_type* registers::lower_bound(std::string_view name) const {
  return std::partition_point(begin(), end(), [&](const auto& item) { return item.first < name; });
}

const any_tensor& registers::checked(std::string_view name, dtype type, std::size_t rank) const {
  const any_tensor& value = asked_for(name, type);
  value.check_is(label(name), type, rank);
  return value;
}

any_tensor registers::converted(std::string_view name, dtype type, std::size_t rank) const {
  const any_tensor& value = asked_for(name, type);
  // A wrong rank is reported before the copy is paid for.
  if (value.rank() != rank) value.check_is(label(name), type, rank);
  return value.converted(label(name), type);
}

std::ostream& operator<<(std::ostream& stream, const registers& map) {
  for (const auto& [name, value] : map) {
    stream << detail::text(name, ": ", name_of(value.dtype()), " ", value.shape(), "\n");
  }
  for (const std::string& name : map.unreadable()) stream << name << ": unreadable\n";
  return stream;
}

}  // namespace weft
