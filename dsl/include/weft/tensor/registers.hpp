// Named tensors: an immutable map from names to tensors of run-time type and rank.
#pragma once

#include <weft/tensor/any_tensor.hpp>

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {
namespace detail {

/// An entry of a file that is no register, such as an array of strings.
struct unreadable_entry {
  std::string cause;  ///< A whole message, which names the file and the entry

  /// If the file does not state a type: what a caller gets who asks for this tensor's type.
  std::optional<any_tensor> if_asked_for = {};
};

using unreadable_entries = std::map<std::string, unreadable_entry, std::less<>>;

}  // namespace detail

/// Neither the map nor its tensors ever change, so a copy costs one pointer and threads may share
/// it freely. It is a range of (name, tensor) pairs, sorted by name.
class registers {
 public:
  using value_type = std::pair<std::string, any_tensor>;

  registers() = default;

  /// Throws if a name is given twice.
  registers(std::initializer_list<value_type> entries);
  explicit registers(std::vector<value_type> entries);

  /// For readers of files.
  registers(std::vector<value_type> entries, detail::unreadable_entries unreadable);

  /// A new map in which `name` holds `value`: a tensor, a view or an expression, taken as
  /// `any_tensor` describes. It replaces an earlier value. Other tensors are shared, not copied.
  [[nodiscard]] registers with(std::string name, any_tensor value) const;

  /// A new map that lacks `name`, which may be unreadable. Throws for a missing name.
  [[nodiscard]] registers without(std::string_view name) const;

  bool contains(std::string_view name) const { return find(name) != end(); }

  /// The entry with this name, or `end()`.
  const value_type* find(std::string_view name) const;

  /// Throws for a missing name, and suggests the nearest ones. For an unreadable one it says why.
  const any_tensor& at(std::string_view name) const;

  /// A view that keeps the elements alive. Throws for a missing name or another type or rank.
  template <element T, std::size_t Rank>
  tensor_view<const T, Rank> get(std::string_view name) const {
    return checked(name, dtype_of<T>, Rank).template as<T, Rank>();
  }

  /// Like `get`, but another element type is converted into a copy, as `load_npy` converts.
  template <element T, std::size_t Rank>
  tensor_view<const T, Rank> get_converted(std::string_view name) const {
    return converted(name, dtype_of<T>, Rank).template as<T, Rank>();
  }

  /// The names of a file's entries that weft cannot read. They are not in the range or its size.
  std::vector<std::string> unreadable() const;

  std::size_t size() const { return held().entries.size(); }
  bool empty() const { return size() == 0; }
  const value_type* begin() const { return held().entries.data(); }
  const value_type* end() const { return begin() + size(); }

  /// One line for each register: its name, type and shape.
  friend std::ostream& operator<<(std::ostream& stream, const registers& map);

 private:
  struct contents {
    std::vector<value_type> entries;
    detail::unreadable_entries unreadable;
  };

  const contents& held() const;
  contents all_but(std::string_view name) const;
  const any_tensor& asked_for(std::string_view name, dtype type) const;
  const value_type* lower_bound(std::string_view name) const;
  const any_tensor& checked(std::string_view name, dtype type, std::size_t rank) const;
  any_tensor converted(std::string_view name, dtype type, std::size_t rank) const;

  std::shared_ptr<const contents> contents_;
};

}  // namespace weft
