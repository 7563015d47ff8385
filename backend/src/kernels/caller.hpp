// The one way in which a stage touches the elements of its values.
//
// A stage works out its kernel calls from shapes, addresses and lengths alone, and hands each to a
// caller. So a run with the lengths of the last one may simply repeat that run's calls.
#pragma once

#include "kernels/copy/copy.hpp"
#include "kernels/recording.hpp"

namespace weft::detail {

/// A kernel spends about as long on so many elements as on being called.
inline constexpr index_t elements_worth_a_call = 128;

/// How many rows of this length stay in L1 together, with the rest of their cache lines.
constexpr index_t band_for(index_t columns) { return std::max<index_t>(1024 / columns, 64); }

class caller {
 public:
  caller() = default;
  explicit caller(target_id target) : kernels_(&copy_kernels_for(target)) {}

  caller noting_in(recording* notes) const {
    caller noting = *this;
    noting.notes_ = notes;
    return noting;
  }

  bool is_recording() const { return notes_ != nullptr; }
  const copy_kernels& copying() const { return *kernels_; }

  /// `call` may be repeated after the stage has returned, so it captures by value.
  template <std::invocable Call>
  void operator()(const Call& call) const {
    call();
    if (notes_ != nullptr) notes_->add(call);
  }

  /// Source strides of zero repeat an element.
  void copy(const block& to, const block& from, index_t rows, index_t columns,
            index_t element_bytes) const {
    (*this)([=, kernel = kernels_->copy] { kernel(to, from, rows, columns, element_bytes); });
  }

  /// Copies a box of any rank.
  void copy_box(const dims& extent, std::byte* to, const dims& to_strides, std::byte* from,
                const dims& from_strides, index_t element_bytes) const;

  void loop(loop_function kernel, const loop_call& arguments, std::size_t operands) const {
    kernel(arguments);
    if (notes_ == nullptr) return;
    loop_call kept = arguments;
    kept.operands = notes_->keep(std::span(arguments.operands, operands));
    notes_->add([=] { kernel(kept); });
  }

  /// Stores a length. If it differs from the last run's, so do the calls that follow.
  void update(index_t& held, index_t length) const {
    if (notes_ != nullptr && held != length) notes_->discard();
    held = length;
  }

 private:
  const copy_kernels* kernels_ = nullptr;
  recording* notes_ = nullptr;
};

}  // namespace weft::detail
