// What is done to gradients between the rules, for any rank: fitting, adding and screening.
#pragma once

#include <weft/backend/abi/builder.hpp>

namespace weft::detail {

/// Zeros with the shape of `x`, in the type that `x` is computed in.
operand zeros_for(builder& into, const operand& x);

/// `g`, summed over the axes along which `x` broadcasts and stretched along those of its own, in
/// the type that `x` is computed in, and as any stage can read it.
padded_operand fitted(builder& into, padded_operand g, const operand& x);

/// The sum of two gradients of one type and shape. It has padding where both have.
padded_operand summed(builder& into, const padded_operand& a, const padded_operand& b);

operand magnitudes(builder& into, const operand& g);

/// `x`, with 0 for each NaN and infinity where `reach`, which broadcasts with it, is 0.
padded_operand finite_beyond(builder& into, padded_operand x, const operand& reach);

}  // namespace weft::detail
