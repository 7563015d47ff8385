// The contraction stage. Its domain is [batch..., M, N, K].
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"
#include "kernels/gemm/request.hpp"

#include <weft/backend/abi/packed.hpp>

namespace weft::detail {

inline constexpr index_t cell_depth = 8192;

/// What a product is, whatever its type.
struct product_terms {
  bool operator==(const product_terms&) const = default;

  double alpha;
  precision allowed;
  bool is_empty;  ///< Its K of 1 stands for 0
  bool is_constant;
  bool has_cells = false;  ///< Its output has a first axis, with a sum for each `cell_depth` terms
  unsigned summed_batch = 0;  ///< A bit for each batch axis whose products are added up, in order
  bool reads_packed = false;  ///< Its second port is the bytes of a packed matrix
};

/// Cuts a task into matrix products, which a derived class computes.
class product_stage : public stage {
 public:
  bool equals(const stage& other) const override {
    return static_cast<const product_stage&>(other).terms == terms;
  }

  void pack(const task& work) const final;
  void run(const task& work) const final;

  const product_terms terms;

 protected:
  /// `a` and `b` are broadcast to the domain.
  product_stage(std::pmr::memory_resource* arena, const operand& a, const operand& b,
                std::span<const limit> padding, const product_terms& what);
  ~product_stage() = default;

  /// What suits the kernels.
  struct blocking {
    index_t depth;
    index_t panel_columns;
    index_t columns;
    index_t least_rows;
    index_t rows;
    bool is_firm;  ///< Each tile of rows packs b again
  };
  void ask_for_tiles(const blocking& best);

  /// Has each matrix of b packed once, in so many bytes.
  void pack_ahead(index_t matrix_bytes);

  virtual void pack_matrix(std::byte* to, const block& b, std::byte* workspace) const = 0;
  virtual void multiply(const product_request& product) const = 0;

  /// May compute a whole task, with nothing to add to, in a better way.
  virtual bool multiply_at_once(const task& /*work*/) const { return false; }

  const int m_, n_, k_;
  dims matrices_;  ///< The batch extents of b

 private:
  bool is_summed(int axis) const { return ((terms.summed_batch >> axis) & 1U) != 0; }
  void run_samples(const task& work, int axis, bool is_first) const;
  void run_piece(task work, bool is_first) const;
  void multiply_live(const task& work, bool add) const;

  dims matrix_strides_;  ///< Number the matrices of b; zero on axes that share one
  index_t packed_matrix_bytes_ = 0;
};

/// The rows of a, over the whole batch, that each matrix of b meets.
index_t rows_per_matrix(const operand& b);

/// Whether a plan may pack `b` once for all its runs.
bool can_pack_ahead(const builder& into, const operand& b);

// These take operands that are broadcast to the domain. The caller adds the stage to the graph.

stage& make_plain_product(builder& into, dtype type, const operand& a, const operand& b,
                          std::span<const limit> padding, const product_terms& terms);

/// Null unless b is packed, or gains by being packed narrow.
stage* make_packed_product(builder& into, dtype type, const operand& a, const operand& b,
                           std::span<const limit> padding, product_terms terms);

}  // namespace weft::detail
