// The one way in which a stage touches the elements of its values.
//
// A stage works out its kernel calls from shapes, addresses and lengths alone, and hands each to a
// caller. So a run with the lengths of the last one may simply repeat that run's calls.
#pragma once

#include "kernels/copy/copy.hpp"
#include "kernels/recording.hpp"

namespace weft::detail {

class caller {
 public:
  caller() = default;
  explicit caller(target_id target) : copy_(block_copier_for(target)) {}

  caller noting_in(recording* notes) const {
    caller noting = *this;
    noting.notes_ = notes;
    return noting;
  }

  /// `call` may be repeated after the stage has returned, so it captures by value.
  template <std::invocable Call>
  void operator()(const Call& call) const {
    call();
    if (notes_ != nullptr) notes_->add(call);
  }

  /// Source strides of zero repeat an element.
  void copy(const block& to, const block& from, index_t rows, index_t columns,
            index_t element_bytes) const {
    (*this)([=, kernel = copy_] { kernel(to, from, rows, columns, element_bytes); });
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

  /// Stores a length or an index. If it differs from the last run's, so do the calls that follow.
  void update(index_t& held, index_t number) const {
    if (notes_ != nullptr && held != number) notes_->discard();
    held = number;
  }

 private:
  block_copier copy_ = nullptr;
  recording* notes_ = nullptr;
};

}  // namespace weft::detail
