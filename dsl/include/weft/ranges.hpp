// Rows and batches of a tensor, as views that range-v3 and the standard ranges both accept.
#pragma once

#include <weft/tensor/view.hpp>

#include <range/v3/view/facade.hpp>

#include <algorithm>
#include <optional>
#include <ranges>

namespace weft {
namespace detail {

/// Cuts a tensor into single rows, which lose axis 0.
template <class T, std::size_t Rank>
struct row_cutter {
  tensor_view<T, Rank> whole;

  index_t count() const { return whole.shape()[0]; }

  tensor_view<T, Rank - 1> operator()(index_t row) const {
    return {whole.data() + (whole.size() > 0 ? row * whole.strides()[0] : 0),
            to_array<Rank - 1>(shape_span(whole.shape()).subspan(1)),
            to_array<Rank - 1>(shape_span(whole.strides()).subspan(1)), whole.owner()};
  }
};

/// Cuts a tensor into runs of `size` rows.
template <class T, std::size_t Rank>
struct batch_cutter {
  tensor_view<T, Rank> whole;
  index_t size;

  index_t count() const { return whole.shape()[0] / size + (whole.shape()[0] % size > 0 ? 1 : 0); }

  tensor_view<T, Rank> operator()(index_t batch) const {
    const index_t first = batch * size;
    shape_t<Rank> shape = whole.shape();
    shape[0] = std::min(size, shape[0] - first);
    return {whole.data() + (whole.size() > 0 ? first * whole.strides()[0] : 0), shape,
            whole.strides(), whole.owner()};
  }
};

/// The pieces that `Cutter` makes. range-v3's `iota | transform` would do, but over 64-bit indices
/// its difference type is one that the standard ranges reject.
template <class Cutter>
class pieces : public ranges::view_facade<pieces<Cutter>, ranges::finite> {
 public:
  pieces() = default;
  explicit pieces(Cutter cutter) : cutter_(std::move(cutter)) {}

 private:
  friend ranges::range_access;

  /// Holds its own cutter, so that an iterator can outlive the range.
  struct cursor {
    std::optional<Cutter> cutter;
    index_t position = 0;

    auto read() const { return (*cutter)(position); }
    void next() { ++position; }
    void prev() { --position; }
    void advance(std::ptrdiff_t steps) { position += steps; }
    bool equal(const cursor& other) const { return position == other.position; }
    std::ptrdiff_t distance_to(const cursor& other) const { return other.position - position; }
  };

  cursor begin_cursor() const { return {cutter_, 0}; }
  cursor end_cursor() const { return {cutter_, cutter_ ? cutter_->count() : 0}; }

  std::optional<Cutter> cutter_;
};

/// A tensor or a `tensor_view` with at least one axis.
template <class X>
concept with_rows = rank_of<X> > 0 && requires(X& x) { x.data(); };

template <class T, std::size_t Rank>
auto rows_of(const tensor_view<T, Rank>& whole) {
  return pieces(row_cutter<T, Rank>{whole});
}

template <class T, std::size_t Rank>
auto batches_of(const tensor_view<T, Rank>& whole, index_t size) {
  if (size < 1) fail("batches", "the batch size is ", size, "; it must be at least 1");
  return pieces(batch_cutter<T, Rank>{whole, size});
}

}  // namespace detail

/// `x[0]`, `x[1]`, ...: a random-access range of views of one rank less. They share the storage of
/// a tensor and keep it alive, and can be written unless `x` is const.
template <detail::with_rows X>
auto rows(X&& x) {
  return detail::rows_of(weft::view(x));
}

/// `x[0:size]`, `x[size:2 * size]`, ...: the same for views of equal rank. The last may be shorter.
/// Throws unless `size` is positive.
template <detail::with_rows X>
auto batches(X&& x, extent size) {
  return detail::batches_of(weft::view(x), size.value);
}

}  // namespace weft

template <class Cutter>
inline constexpr bool ranges::enable_borrowed_range<weft::detail::pieces<Cutter>> = true;
template <class Cutter>
inline constexpr bool std::ranges::enable_borrowed_range<weft::detail::pieces<Cutter>> = true;
template <class Cutter>
inline constexpr bool std::ranges::enable_view<weft::detail::pieces<Cutter>> = true;
