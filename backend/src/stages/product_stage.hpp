// The contraction stage. Its domain is [batch..., M, N, K].
#pragma once

#include "ir/builder.hpp"

namespace weft::detail {

inline constexpr index_t cell_depth = 8192;

/// What a product is, whatever its type.
struct product_terms {
  bool operator==(const product_terms&) const = default;

  double alpha;
  bool is_empty;  ///< Its K of 1 stands for 0
  bool is_constant;
  bool has_cells;  ///< Its output has a first axis, with a sum for each `cell_depth` terms
  unsigned summed_batch = 0;  ///< A bit for each batch axis whose products are added up, in order
};

class any_product_stage : public stage {
 public:
  any_product_stage(std::pmr::memory_resource* arena, const dims& space, const product_terms& what)
      : stage(arena, "gemm2", space), terms(what) {}

  bool equals(const stage& other) const override {
    return static_cast<const any_product_stage&>(other).terms == terms;
  }

  const product_terms terms;
};

/// `a` and `b` are broadcast to the domain. The caller adds the stage to the graph.
stage& make_product(builder& into, dtype type, const operand& a, const operand& b,
                    std::span<const limit> padding, const product_terms& terms);

}  // namespace weft::detail
