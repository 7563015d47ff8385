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

registers::registers(std::vector<value_type> entries) {
  if (!std::ranges::is_sorted(entries, {}, &value_type::first)) {
    std::ranges::sort(entries, {}, &value_type::first);
  }
  const auto repeated = std::ranges::adjacent_find(entries, {}, &value_type::first);
  if (repeated != entries.end()) detail::fail(label(repeated->first), "is given twice");
  entries_ = std::make_shared<const std::vector<value_type>>(std::move(entries));
}

registers registers::with(std::string name, any_tensor value) const {
  const value_type* place = lower_bound(name);
  const value_type* rest = contains(name) ? place + 1 : place;
  std::vector<value_type> entries;
  entries.reserve(size() + 1);
  entries.insert(entries.end(), begin(), place);
  entries.emplace_back(std::move(name), std::move(value));
  entries.insert(entries.end(), rest, end());
  return registers(std::move(entries));
}

registers registers::without(std::string_view name) const {
  at(name);
  std::vector<value_type> entries(begin(), end());
  entries.erase(entries.begin() + (find(name) - begin()));
  return registers(std::move(entries));
}

const registers::value_type* registers::find(std::string_view name) const {
  const value_type* place = lower_bound(name);
  return place != end() && place->first == name ? place : end();
}

const any_tensor& registers::at(std::string_view name) const {
  if (const value_type* entry = find(name); entry != end()) return entry->second;
  if (empty()) detail::fail(label(name), "not found; there are no registers");
  detail::fail(label(name), "not found; nearest: ", nearest_names(*this, name));
}

const registers::value_type* registers::lower_bound(std::string_view name) const {
  return std::partition_point(begin(), end(), [&](const auto& item) { return item.first < name; });
}

const any_tensor& registers::checked(std::string_view name, dtype type, std::size_t rank) const {
  const any_tensor& value = at(name);
  value.check_is(label(name), type, rank);
  return value;
}

any_tensor registers::converted(std::string_view name, dtype type, std::size_t rank) const {
  const any_tensor& value = at(name);
  // A wrong rank is reported before the copy is paid for.
  if (value.rank() != rank) value.check_is(label(name), type, rank);
  return value.converted(label(name), type);
}

std::ostream& operator<<(std::ostream& stream, const registers& map) {
  for (const auto& [name, value] : map) {
    stream << detail::text(name, ": ", name_of(value.dtype()), " ", value.shape(), "\n");
  }
  return stream;
}

}  // namespace weft
