// An immutable tensor whose element type and rank are known only at run time.
#pragma once

#include <weft/tensor/stored_array.hpp>
#include <weft/tensor/tensor.hpp>

#include <functional>
#include <iosfwd>
#include <span>
#include <string_view>

namespace weft {
namespace detail {

/// Row-major elements that `fill` writes when they are first read. It must not throw.
struct deferred_array {
  dtype type;
  dims shape;
  std::function<void(std::byte* elements)> fill;
};

}  // namespace detail

/// Row-major elements that never change, so copies share them.
class any_tensor {
 public:
  /// Copies the elements.
  template <class T, std::size_t Rank>
  any_tensor(const tensor_view<T, Rank>& values)
      : any_tensor(detail::stored_array{detail::erase(values)}) {}

  template <class T, std::size_t Rank>
  any_tensor(const tensor<T, Rank>& values) : any_tensor(values.share()) {}

  /// Takes the storage, unless a view, an expression or a plan shares it. Then it copies.
  template <class T, std::size_t Rank>
  any_tensor(tensor<T, Rank>&& values) : any_tensor(take(std::move(values))) {}

  /// Evaluates a lazy expression.
  template <expression E, class Build = detail::build_tag>
  any_tensor(const E& source) : any_tensor(tensor<element_of<E>, rank_of<E>>(source)) {}

  /// For readers of files. Shares the elements if `source` has an owner and they are usable in
  /// place; the caller vouches that they will not change.
  explicit any_tensor(const detail::stored_array& source);
  explicit any_tensor(detail::deferred_array source);

  weft::dtype dtype() const { return layout_.type; }
  std::size_t rank() const { return shape().size(); }
  std::span<const index_t> shape() const { return layout_.shape; }
  index_t size() const { return detail::volume(shape()); }
  const void* data() const { return layout().data; }

  template <element T, std::size_t Rank>
  bool is() const {
    return dtype() == dtype_of<T> && rank() == Rank;
  }

  /// A view that keeps the elements alive. Throws unless the type and the rank are these.
  template <element T, std::size_t Rank>
  tensor_view<const T, Rank> as() const {
    check_is("any_tensor", dtype_of<T>, Rank);
    return {static_cast<const T*>(data()), detail::to_array<Rank>(shape()), owner_};
  }

  /// The values in another type, converted as by `cast`; shared if the type is the same.
  /// Throws for an integer that does not fit.
  any_tensor converted(weft::dtype type) const { return converted("any_tensor", type); }

  /// The same elements in another shape. Throws unless it has as many.
  any_tensor reshaped(std::span<const index_t> shape) const;

  const detail::array_ref& layout() const;

  friend std::ostream& operator<<(std::ostream& stream, const any_tensor& values) {
    return stream << values.layout();
  }

 private:
  friend class registers;
  struct pending_fill;

  template <class T, std::size_t Rank>
  static detail::stored_array take(tensor<T, Rank>&& values) {
    const tensor_view<T, Rank> elements = values.share();
    constexpr long tensor_and_this_view = 2;
    if (elements.owner().use_count() != tensor_and_this_view) return {detail::erase(elements)};
    const tensor<T, Rank> emptied = std::move(values);
    return {detail::erase(elements), elements.owner()};
  }

  void check_is(std::string_view who, weft::dtype type, std::size_t rank) const;
  any_tensor converted(std::string_view who, weft::dtype type) const;

  detail::array_ref layout_;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<pending_fill> pending_;  ///< Null unless the elements were deferred
};

}  // namespace weft
