// Named tensors: an immutable map from names to tensors of run-time type and rank.
#pragma once

#include <weft/tensor/any_tensor.hpp>

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

/// Neither the map nor its tensors ever change, so a copy costs one pointer and threads may share
/// it freely. It is a range of (name, tensor) pairs, sorted by name.
class registers {
 public:
  using value_type = std::pair<std::string, any_tensor>;

  registers() = default;

  /// Throws if a name is given twice.
  registers(std::initializer_list<value_type> entries);
  explicit registers(std::vector<value_type> entries);

  /// A new map in which `name` holds `value`: a tensor, a view or an expression, taken as
  /// `any_tensor` describes. It replaces an earlier value. Other tensors are shared, not copied.
  [[nodiscard]] registers with(std::string name, any_tensor value) const;

  /// A new map that lacks `name`. Throws as `at` does.
  [[nodiscard]] registers without(std::string_view name) const;

  bool contains(std::string_view name) const { return find(name) != end(); }

  /// The entry with this name, or `end()`.
  const value_type* find(std::string_view name) const;

  /// Throws for a missing name, and suggests the nearest ones.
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

  std::size_t size() const { return entries_ ? entries_->size() : 0; }
  bool empty() const { return size() == 0; }
  const value_type* begin() const { return entries_ ? entries_->data() : nullptr; }
  const value_type* end() const { return begin() + size(); }

  /// One line for each register: its name, type and shape.
  friend std::ostream& operator<<(std::ostream& stream, const registers& map);

 private:
  const value_type* lower_bound(std::string_view name) const;
  const any_tensor& checked(std::string_view name, dtype type, std::size_t rank) const;
  any_tensor converted(std::string_view name, dtype type, std::size_t rank) const;

  std::shared_ptr<const std::vector<value_type>> entries_;
};

}  // namespace weft
