// The stage that checks lengths and indices before anything is written.
#include "stages/check.hpp"

#include "kernels/walk.hpp"

#include <cmath>
#include <cstring>

namespace weft::detail {
namespace {

// Longer than any axis, and far enough from overflow to be scaled.
constexpr index_t longest = index_t{1} << 58;

/// Turns numbers of any type into int64, and throws at the first that is out of range.
class check_stage final : public stage {
 public:
  check_stage(std::pmr::memory_resource* arena, std::string_view who, const operand& x,
              index_t bound)
      : stage(arena, bound == unbounded ? "check lengths" : "check indices", x.shape),
        who_(who),
        type_(x.type),
        bound_(bound) {
    kind = role::check;
    wishes.granule = domain;  // One task, so that the error always names the first fault.
    inputs.emplace_back(x);
  }

  bool equals(const stage& other) const override {
    return static_cast<const check_stage&>(other).bound_ == bound_;
  }

  void run(const task& work) const override {
    const port& input = inputs[0];
    walk outer = walk::over(domain, work.strides(input));
    const walk_axis inner = outer.take_innermost();
    numbers row{nullptr, work.strides(input)[inner.axis], 0, inner.extent};
    auto* results = reinterpret_cast<index_t*>(work.address(outputs[0]));
    visit_dtype(type_, [&]<class T>(T) {
      outer.for_each([&] {
        row.data = work.address(input) + outer.offset(work.strides(input));
        work.call([=, this, call = work.call] { check<T>(results, row, call); });
        row.first += row.count;
      });
    });
  }

 private:
  struct numbers {
    const std::byte* data;
    index_t stride;
    index_t first;
    index_t count;
  };

  template <class T>
  void check(index_t* results, const numbers& row, const caller& call) const {
    for (index_t k = 0; k < row.count; ++k) {
      T number;
      std::memcpy(&number, row.data + k * row.stride, sizeof number);
      call.update(results[row.first + k], checked(static_cast<double>(number), row.first + k));
    }
  }

  index_t checked(double number, index_t position) const {
    if (bound_ == unbounded) {
      if (number < 0 || !std::isfinite(number)) {
        fail(culprit(), "the length at index ", position, " is ", number,
             "; lengths must be finite and not negative");
      }
    } else if (number < 0 || number >= static_cast<double>(bound_)) {
      fail(culprit(), "index ", number, " at position ", position, " is outside [0, ", bound_, ")");
    }
    return static_cast<index_t>(std::min(number, static_cast<double>(longest)));
  }

  std::string culprit() const { return label.empty() ? text(who_) : text(label, ": ", who_); }

  std::string_view who_;
  dtype type_;
  index_t bound_;
};

}  // namespace

operand add_check(builder& into, std::string_view who, const operand& x, index_t bound) {
  return into.add(into.make<check_stage>(who, x, bound), dtype::int64, x.shape);
}

padded_operand add_padding(builder& into, std::string_view who, padded_operand x,
                           const operand& lengths, int axis) {
  const operand checked = add_check(into, who, lengths, unbounded);
  const int batch_axis = axis == 0 ? 1 : 0;
  x.padding.push_back({.lengths = checked.value,
                       .batch_axis = x.shape[batch_axis] == 1 ? -1 : batch_axis,
                       .axis = axis});
  return x;
}

}  // namespace weft::detail
