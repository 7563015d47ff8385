// The stages that check lengths and indices before anything is written.
#include "stages/check.hpp"

#include "ir/limits.hpp"
#include "kernels/walk.hpp"

#include <weft/backend/abi/positions.hpp>

#include <cstring>

namespace weft::detail {
namespace {

// Longer than any axis, and far enough from overflow to be scaled.
constexpr index_t longest = index_t{1} << 58;

template <class T>
T number_at(const index_run& numbers, index_t position) {
  T number;
  std::memcpy(&number, numbers.data + position * numbers.stride, sizeof number);
  return number;
}

class check_stage : public stage {
 public:
  check_stage(std::pmr::memory_resource* arena, std::string_view title, std::string_view who,
              const operand& x)
      : stage(arena, title, x.shape), type_(x.type), who_(who) {
    kind = role::check;
    wishes.granule = domain;  // One task, so that the error always names the first fault.
    inputs.emplace_back(x);
  }

 protected:
  auto culprit() const {
    return [this] { return label.empty() ? text(who_) : text(label, ": ", who_); };
  }

  dtype type_;

 private:
  std::string_view who_;
};

/// Turns numbers of any type into int64.
class lengths_stage final : public check_stage {
 public:
  lengths_stage(std::pmr::memory_resource* arena, std::string_view who, const operand& x,
                bool is_offset)
      : check_stage(arena, "check lengths", who, x), is_offset_(is_offset) {}

  bool equals(const stage& other) const override {
    return static_cast<const lengths_stage&>(other).is_offset_ == is_offset_;
  }

  void run(const task& work) const override {
    const index_run numbers{work.address(inputs[0]), work.strides(inputs[0])[0], 0};
    auto* results = reinterpret_cast<index_t*>(work.address(outputs[0]));
    visit_dtype(type_, [&]<class T>(T) {
      work.call([=, this, call = work.call] { store<T>(numbers, results, call); });
    });
  }

 private:
  template <class T>
  void store(const index_run numbers, index_t* results, const caller call) const {
    for (index_t k = 0, count = domain[0]; k < count; ++k)
      call.update(results[k],
                  checked_length(culprit(), number_at<T>(numbers, k), k, is_offset_, longest));
  }

  bool is_offset_;
};

/// For each sample, where the later of two paddings starts. It runs with the checks, as all that
/// makes lengths must.
class longer_stage final : public check_stage {
 public:
  longer_stage(std::pmr::memory_resource* arena, const builder& into, const limit& a,
               const limit& b)
      : check_stage(arena, "longer lengths", {}, into.whole(a.lengths)), ends_{a, b} {
    inputs.emplace_back(into.whole(b.lengths));
  }

  bool equals(const stage& other) const override {
    return static_cast<const longer_stage&>(other).ends_ == ends_;
  }

  void run(const task& work) const override {
    const auto* const a = reinterpret_cast<const index_t*>(work.address(inputs[0]));
    const auto* const b = reinterpret_cast<const index_t*>(work.address(inputs[1]));
    auto* const results = reinterpret_cast<index_t*>(work.address(outputs[0]));
    work.call([=, this, call = work.call] {
      for (index_t k = 0; k < domain[0]; ++k) {
        const index_t start = std::max(start_of(ends_[0], a[k]), start_of(ends_[1], b[k]));
        call.update(results[k], std::min(start, longest));
      }
    });
  }

 private:
  std::array<limit, 2> ends_;
};

/// Turns an integer into an int64.
class position_stage final : public check_stage {
 public:
  position_stage(std::pmr::memory_resource* arena, std::string_view who, const operand& x,
                 index_t count, index_t extent)
      : check_stage(arena, "check position", who, x), count_(count), extent_(extent) {}

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const position_stage&>(other);
    return twin.count_ == count_ && twin.extent_ == extent_;
  }

  void run(const task& work) const override {
    const index_run number{work.address(inputs[0]), 0, 0};
    auto* result = reinterpret_cast<index_t*>(work.address(outputs[0]));
    visit_dtype(type_, [&]<class T>(T) {
      work.call([=, this, call = work.call] {
        call.update(*result, checked(static_cast<double>(number_at<T>(number, 0))));
      });
    });
  }

 private:
  index_t checked(double position) const {
    if (position < 0 || position > static_cast<double>(extent_ - count_)) {
      fail(culprit()(), "the position is ", position, "; a slice of ", count_, " in an extent of ",
           extent_, " must start at 0 to ", extent_ - count_);
    }
    return static_cast<index_t>(position);
  }

  index_t count_;
  index_t extent_;
};

/// Its output is never written; it only puts the reader of the indices after the check.
class indices_stage final : public check_stage {
 public:
  indices_stage(std::pmr::memory_resource* arena, std::string_view who, const operand& x,
                index_t bound)
      : check_stage(arena, "check indices", who, x), bound_(bound) {
    outputs.emplace_back().map = per_axis<axis_map>(domain.rank(), {});
  }

  bool equals(const stage& other) const override {
    return static_cast<const indices_stage&>(other).bound_ == bound_;
  }

  void run(const task& work) const override {
    const dims& strides = work.strides(inputs[0]);
    walk outer = walk::over(domain, strides);
    const walk_axis inner = outer.take_innermost();
    index_t first = 0;
    outer.for_each([&] {
      const index_run row{work.address(inputs[0]) + outer.offset(strides), strides[inner.axis],
                          size_of(type_)};
      work.call([=, this, largest = work.call.copying().largest] {
        const bool is_wide = row.element_bytes >= 4 && type_ != dtype::uint32;
        if (!is_wide || std::cmp_greater_equal(largest(row, inner.extent), bound_))
          visit_dtype(type_, [&]<class T>(T) { check_each<T>(row, inner.extent, first); });
      });
      first += inner.extent;
    });
  }

 private:
  template <class T>
  void check_each(const index_run& row, index_t count, index_t first) const {
    for (index_t k = 0; k < count; ++k)
      checked_index(culprit(), number_at<T>(row, k), first + k, bound_);
  }

  index_t bound_;
};

}  // namespace

checked_indices add_index_check(builder& into, std::string_view who, const operand& indices,
                                index_t bound) {
  const dtype type = compute_type(indices.type == dtype::boolean ? dtype::int32 : indices.type);
  return {add_conversion(into, indices, type),
          into.add(into.make<indices_stage>(who, indices, bound), dtype::boolean, {})};
}

operand add_position_check(builder& into, std::string_view who, const operand& position,
                           index_t count, index_t extent) {
  return into.add(into.make<position_stage>(who, position, count, extent), dtype::int64, {});
}

limit add_longer(builder& into, const limit& a, const limit& b) {
  auto& added = into.make<longer_stage>(into, a, b);
  return {into.add(added, dtype::int64, added.domain).value, a.batch_axis, a.axis};
}

padded_operand add_padding(builder& into, std::string_view who, padded_operand x,
                           const operand& lengths, int axis) {
  const bool rises = lengths.rank() == 0;
  const operand given = rises ? with_axis(lengths, 0, 1) : lengths;
  const operand checked =
      into.add(into.make<lengths_stage>(who, given, rises), dtype::int64, given.shape);
  x.padding.push_back(limit_of(x, checked.value, axis, rises));
  return x;
}

}  // namespace weft::detail
