// The contract between a statistic's arithmetic and the stage that walks its groups.
#pragma once

#include <weft/element.hpp>

namespace weft::detail {

/// What a built-in statistic makes of a group.
enum class summary {
  sum,
  mean,
  inverse_sum,
  log_sum,
  max,
  min,
  finite,       ///< 1 or 0
  norm,         ///< The root of the sum of squares, as a double
  inverse_rms,  ///< 1 / sqrt(mean square + epsilon)
  variance,
  normalizer,  ///< The first four `field`s
  moments,     ///< All six
};

/// `(x - centre) * scale + offset` standardizes x. `centre` is the mean, rounded to the element
/// type; `offset` makes up for that rounding, which matters when the mean dwarfs the spread.
/// Where the spread is so wide that `x - mean` could overflow, `centre` is 0.
enum class field { centre, scale, offset, mean, variance, count };

struct finishing {
  summary kind = summary::sum;
  double epsilon = 0;
};

/// Works on a batch: the running states of up to `capacity` groups, in a layout of its own.
/// Strides are in bytes. A state depends only on its elements and their order.
class reducer {
 public:
  /// Enough groups to hide the cost of a call, and few enough to stay in L1.
  static constexpr index_t capacity = 256;

  /// Sets `count` states, from `first` on, each from one row of `length` contiguous elements.
  virtual void reduce_rows(std::byte* batch, index_t first, index_t count, const std::byte* data,
                           index_t stride, index_t length) const = 0;

  /// Sets `count` states, from `first` on, each from one column of `length` rows.
  virtual void reduce_columns(std::byte* batch, index_t first, index_t count, const std::byte* data,
                              index_t stride, index_t length) const = 0;

  /// Writes one state as `state_bytes()` bytes.
  virtual void save(const std::byte* batch, index_t state, std::byte* saved) const = 0;

  /// Extends one state by a saved one, whose elements come after its own.
  virtual void merge(std::byte* batch, index_t state, const std::byte* saved) const = 0;

  /// Writes the results of the first `count` states. Each field has room for `capacity`.
  virtual void finish(std::byte* batch, index_t count, const finishing& how,
                      std::byte* results) const = 0;

  /// A batch takes `capacity` times as many.
  virtual index_t state_bytes() const = 0;

 protected:
  ~reducer() = default;
};

}  // namespace weft::detail
