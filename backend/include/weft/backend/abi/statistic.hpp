// The contract between a statistic's arithmetic and the stages that walk its groups.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

/// Which elements a statistic pools.
struct grouping {
  /// For each axis: 1 to keep it, `whole` to pool it, or the width of its consecutive groups.
  dims widths;
  static constexpr index_t whole = 0;

  bool operator==(const grouping&) const = default;
};

/// Names a built-in statistic. They are defined beside the ops.
enum class summary : std::uint8_t;

/// Groups are handled in batches: enough to hide the cost of a call, and few enough to stay in L1.
inline constexpr index_t batch_capacity = 256;

/// The type in which the built-in statistics keep a total of `T`s.
template <class T>
using total_t =
    std::conditional_t<real_element<T>, double,
                       std::conditional_t<std::same_as<T, std::uint64_t>, T, std::int64_t>>;

/// Whether lanes of this type are totals as they stand. A loop can then pool down columns.
template <class Lane>
inline constexpr bool keeps_totals = std::same_as<Lane, total_t<Lane>>;

/// The running states of a batch of groups, for a built-in statistic.
template <class Total>
struct state_batch {
  Total total[batch_capacity];   ///< For moments, the mean
  Total spread[batch_capacity];  ///< For moments, the sum of squared distances from the mean
  double count[batch_capacity];
};

/// Where the results of a batch go: one contiguous array for each field.
struct batch_results {
  std::byte* data;
  index_t field_stride;
};

/// The elements of a window come in `runs`, which start `run_stride` bytes apart.
struct window_steps {
  index_t runs = 0;
  index_t run_stride = 0;
  bool skips = false;  ///< Windows start at every other element, and those between may be read too
};

/// So many fill the widest vector of a statistic.
inline constexpr index_t least_window_columns = 16;

/// `count` rows or columns of `length` elements. Rows are contiguous, and `stride` bytes apart.
struct strips {
  const std::byte* data;
  index_t stride;
  index_t length;
  index_t count;
  /// If set, how many elements of each count. Never set for a `scalar` statistic or one that
  /// `sums_in_float`.
  const index_t* lengths = nullptr;
  /// Columns may be windows instead, under the same condition. Then there are no `lengths`, and
  /// at least `least_window_columns` columns.
  window_steps windows = {};
};

/// Works on a batch of running states. A state depends only on its elements and their order.
class accumulator {
 public:
  /// Sets the states from `first` on, each from one row.
  virtual void take_rows(std::byte* batch, index_t first, const strips& rows) const = 0;

  /// Sets the states from `first` on, each from one column.
  virtual void take_columns(std::byte* batch, index_t first, const strips& columns) const = 0;

  /// Writes the first `count` states, as `state_bytes()` bytes each and `stride` apart.
  virtual void save(const std::byte* batch, index_t count, std::byte* saved,
                    index_t stride) const = 0;

  /// Extends `count` states, from `first` on, each by a saved one whose elements come after its
  /// own.
  virtual void merge(std::byte* batch, index_t first, index_t count, const std::byte* saved,
                     index_t stride) const = 0;

  /// Writes the results of the first `count` states.
  virtual void finish(std::byte* batch, index_t count, double epsilon, batch_results to) const = 0;

  /// A batch takes `batch_capacity` times as many.
  virtual index_t state_bytes() const = 0;

 protected:
  ~accumulator() = default;
};

/// A statistic, compiled for one target and one type of element.
struct statistic {
  std::string_view name;
  const accumulator* arithmetic = nullptr;
  dtype reads = dtype::float32;
  dtype result = dtype::float32;
  int fields = 1;  ///< Above 1, the results lie along a new first axis
  double epsilon = 0;
  bool scalar = false;  ///< A user's code, which must see a group's elements in row-major order
  bool sums_in_float = false;  ///< It has kernels of its own for short rows
  bool keeps_totals = false;   ///< As its lanes do

  bool operator==(const statistic&) const = default;
};

}  // namespace weft::detail
