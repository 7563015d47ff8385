// Two arrays overlap if some multiples of their strides add up to the gap between them: a bounded
// integer equation. Trying the largest strides first solves it at once for ordinary layouts.
#include "support/overlap.hpp"

#include <numeric>

namespace weft::detail {
namespace {

/// Asks whether `sum(stride[i] * count[i])`, with each count from 0 to `most[i]`, can hit a range.
class stride_equation {
 public:
  void add(index_t stride, index_t most) {
    stride = std::abs(stride);
    if (stride == 0 || most == 0) return;
    std::size_t at = 0;
    while (at < size_ && terms_[at].stride > stride) ++at;
    if (at == size_ || terms_[at].stride != stride) {
      for (std::size_t later = size_++; later > at; --later) terms_[later] = terms_[later - 1];
      terms_[at] = {stride, 0};
    }
    terms_[at].most += most;
  }

  bool can_hit(index_t low, index_t high, std::size_t first = 0) {
    index_t reach = 0;
    index_t divisor = 0;
    for (std::size_t k = first; k < size_; ++k) {
      reach += terms_[k].stride * terms_[k].most;
      divisor = std::gcd(divisor, terms_[k].stride);
    }
    if (high < 0 || low > reach) return false;
    if (low <= 0) return true;
    if (high / divisor * divisor < low) return false;
    const auto [stride, most] = terms_[first];
    const index_t fewest = ceil_div(std::max<index_t>(low - (reach - stride * most), 0), stride);
    for (index_t count = std::min(most, high / stride); count >= fewest; --count) {
      if (--steps_left_ < 0) return true;
      if (can_hit(low - count * stride, high - count * stride, first + 1)) return true;
    }
    return false;
  }

 private:
  struct term {
    index_t stride;
    index_t most;
  };

  std::array<term, 2 * std::size_t{max_axes}> terms_{};
  std::size_t size_ = 0;
  index_t steps_left_ = 1'000'000;
};

bool is_nested(const array_ref& array) {
  index_t inner = size_of(array.type);
  for (int axis = array.shape.rank() - 1; axis >= 0; --axis) {
    if (array.shape[axis] == 1) continue;
    if (std::abs(array.strides[axis]) < inner) return false;
    inner += std::abs(array.strides[axis]) * (array.shape[axis] - 1);
  }
  return true;
}

}  // namespace

bool overlap(const array_ref& a, const array_ref& b) {
  const address_range in_a = range_of(a);
  const address_range in_b = range_of(b);
  if (!in_a.meets(in_b)) return false;
  // Count up from a's lowest element and down from b's highest byte.
  stride_equation equation;
  for (const array_ref* array : {&a, &b}) {
    for (int axis = 0; axis < array->shape.rank(); ++axis) {
      equation.add(array->strides[axis], array->shape[axis] - 1);
    }
  }
  const auto gap = static_cast<index_t>(in_b.end - 1 - in_a.begin);
  return equation.can_hit(gap - (size_of(a.type) - 1) - (size_of(b.type) - 1), gap);
}

bool is_part_of(const array_ref& part, const array_ref& whole) {
  // The axes of `whole`, from the finest to the coarsest, with those that run on merged.
  using axis = std::pair<index_t, index_t>;  // Its stride and its extent
  per_axis<axis> sorted;
  for (int k = 0; k < whole.shape.rank(); ++k) {
    if (whole.strides[k] != 0) sorted.push_back({std::abs(whole.strides[k]), whole.shape[k]});
  }
  std::ranges::sort(sorted);
  per_axis<axis> axes(1, {1, size_of(whole.type)});
  for (const auto& [stride, extent] : sorted) {
    auto& [inner_stride, inner_extent] = axes.back();
    if (stride % inner_stride == 0 && stride <= inner_stride * inner_extent) {
      inner_extent += (extent - 1) * (stride / inner_stride);
    } else {
      axes.push_back({stride, extent});
    }
  }
  // Each move within `part` is so many steps on each of them, and together they must stay inside.
  const auto spend = [&](index_t bytes, index_t times) {
    for (int k = axes.rank() - 1; k >= 0; bytes %= axes[k--].first)
      axes[k].second -= bytes / axes[k].first * times;
  };
  if (range_of(part).begin < range_of(whole).begin) return false;
  spend(static_cast<index_t>(range_of(part).begin - range_of(whole).begin), 1);
  spend(1, size_of(part.type) - 1);
  for (int k = 0; k < part.shape.rank(); ++k) spend(std::abs(part.strides[k]), part.shape[k] - 1);
  return part == whole ||
         std::ranges::all_of(axes, [](const axis& each) { return each.second > 0; });
}

bool overlaps_itself(const array_ref& array) {
  if (is_nested(array) || volume(array.shape) == 0) return false;
  // Two elements at one address first differ on some axis, and only their distance on it matters.
  array_ref first = array;
  for (int axis = 0; axis < array.shape.rank(); ++axis) {
    array_ref rest = first;
    first.shape[axis] = 1;
    rest.shape[axis] -= 1;
    rest.data += array.strides[axis];
    if (overlap(first, rest)) return true;
  }
  return false;
}

}  // namespace weft::detail
