// weft: lazy tensor expressions, fused at compile time.
// Files, range views, the reference evaluator and benchmarking have headers of their own.
#pragma once

// First, since a compile error lists every header on the way to it.
#include <weft/ops/elementwise/elementwise.hpp>

#include <weft/compile/any_expression.hpp>
#include <weft/compile/stage_types.hpp>
#include <weft/eval/eval.hpp>
#include <weft/eval/explain.hpp>
#include <weft/eval/gradient.hpp>
#include <weft/eval/pack.hpp>
#include <weft/eval/plan.hpp>
#include <weft/eval/register_ops.hpp>
#include <weft/expr/tree.hpp>
#include <weft/ops/elementwise/custom.hpp>
#include <weft/ops/norms/batch_norm.hpp>
#include <weft/ops/norms/group_norm.hpp>
#include <weft/ops/norms/layer_norm.hpp>
#include <weft/ops/norms/softmax.hpp>
#include <weft/ops/padding/padding.hpp>
#include <weft/ops/product/einsum.hpp>
#include <weft/ops/product/gemm2.hpp>
#include <weft/ops/random/random.hpp>
#include <weft/ops/statistics/cross_entropy.hpp>
#include <weft/ops/statistics/reductions.hpp>
#include <weft/ops/statistics/scan.hpp>
#include <weft/ops/statistics/spelled.hpp>
#include <weft/ops/statistics/top_k.hpp>
#include <weft/ops/statistics/totals.hpp>
#include <weft/ops/views/indexing.hpp>
#include <weft/ops/views/join.hpp>
#include <weft/ops/views/label.hpp>
#include <weft/ops/views/pad.hpp>
#include <weft/ops/views/slice_at.hpp>
#include <weft/ops/views/static_views.hpp>
#include <weft/ops/views/views.hpp>
#include <weft/ops/windows/conv.hpp>
#include <weft/ops/windows/pool.hpp>
#include <weft/tensor/view.hpp>
#include <weft/version.hpp>
