// weft: lazy tensor expressions, fused at compile time.
// Files, range views, the reference evaluator and benchmarking have headers of their own.
#pragma once

#include <weft/eval.hpp>
#include <weft/explain.hpp>
#include <weft/ops/batch_norm.hpp>
#include <weft/ops/custom.hpp>
#include <weft/ops/elementwise.hpp>
#include <weft/ops/gemm2.hpp>
#include <weft/ops/group_norm.hpp>
#include <weft/ops/indexing.hpp>
#include <weft/ops/layer_norm.hpp>
#include <weft/ops/padding.hpp>
#include <weft/ops/reductions.hpp>
#include <weft/ops/softmax.hpp>
#include <weft/ops/totals.hpp>
#include <weft/ops/views.hpp>
#include <weft/plan.hpp>
#include <weft/register_ops.hpp>
#include <weft/stage_types.hpp>
#include <weft/tree.hpp>
#include <weft/version.hpp>
#include <weft/view.hpp>
