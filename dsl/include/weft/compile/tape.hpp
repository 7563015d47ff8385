// The values of a graph that gradients pass through, and how each was computed from others.
#pragma once

#include <weft/backend/abi/builder.hpp>
#include <weft/expr/variable.hpp>

#include <optional>

namespace weft::detail {

/// The gradient by a value, as that value's rule gets it.
struct arrival {
  const taped& gradient;
  bool has_lost_padding;  ///< Some padding that it had on the way is now only zeros
};

/// One use of `input` in computing another value.
struct dependence {
  /// The gradient by `input`, given that by `result`, or null. It need only broadcast with `input`.
  using rule = const taped*(builder& into, const dependence& use, const taped& result,
                            const arrival& g);

  const taped* input;
  rule* pull = nullptr;  ///< Null if the input is only read
  const void* state = nullptr;
  std::string_view who = {};   ///< The op
  bool has_parameters = true;  ///< If not, its rule and its inputs tell it from any other use
};

/// Adds a value, unless an equal one is there. One that `is_memory` is a tensor, or a view of its
/// first input, and so something that a gradient can be asked for by.
const taped& add_to_tape(builder& into, const padded_operand& value,
                         std::span<const dependence> inputs = {}, bool is_memory = false);

/// A gradient whose padding has become zeros that count.
const taped& as_dense(builder& into, const taped& g);

/// `x`, with 0 for each NaN and infinity where `reach`, if there is one, is 0.
const taped& screened(builder& into, const taped& x, const std::optional<operand>& reach);

/// `g`, which counts as reading all that `result` and `seed` do. So where it is constant, its own
/// gradient is 0 and not an error.
const taped& also_reading(builder& into, const taped& g, const taped& result, const taped& seed);

/// What a shared node was recorded as for gradients of this `order`; null until it is set.
const taped*& recorded_as(builder& into, const std::shared_ptr<const void>& identity, int order);

/// The gradient by `target`, given that by `result`. All that are asked for share their work.
/// Throws if `result` does not read `target`, or reads part of its memory by another way too.
const taped& gradient_by(builder& into, const operand& target, const taped& result,
                         const taped& seed);

}  // namespace weft::detail
