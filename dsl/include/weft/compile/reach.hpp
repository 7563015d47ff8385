// Keeps NaN in padding out of the rules that multiply in a kernel, where 0 times NaN is NaN.
//
// While a gradient carries its padding, products skip it. Where it cannot, as after a reshape that
// merges the samples, or only roughly, as after a `conv`, only its zeros still tell what the result
// does not depend on. The reach of an operand broadcasts with it, and is 0 where all of the
// gradient that it meets is.
#pragma once

#include <weft/compile/tape.hpp>
#include <weft/ops/product/gemm2.hpp>
#include <weft/ops/statistics/scan.hpp>
#include <weft/ops/windows/conv.hpp>

namespace weft::detail {

/// For each operand of an op. One that is left out needs no screening.
using reaches = std::array<std::optional<operand>, 2>;

reaches reaches_of(builder& into, const gemm2_op& op, const arrival& g, const operand& a,
                   const operand& b);
reaches reaches_of(builder& into, const conv_op& op, const arrival& g, const operand& x,
                   const operand& w);
reaches reaches_of(builder& into, const cumprod_op& op, const arrival& g, const operand& x);
reaches reaches_of(builder& into, const linear_scan_op& op, const arrival& g, const operand& terms,
                   const operand& factors);

}  // namespace weft::detail
