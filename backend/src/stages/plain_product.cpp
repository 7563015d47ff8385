// The product of operands as they lie in memory, or of a constant packed in full precision.
#include "kernels/gemm/matrix_product.hpp"
#include "kernels/gemm/small_products.hpp"
#include "kernels/walk.hpp"
#include "stages/packed.hpp"
#include "stages/product_stage.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// Rows that a tile needs to pay for bringing a b from beyond L2, and for packing one again.
constexpr index_t rows_to_stream_b = 96;
constexpr index_t rows_to_pack_b = 1020;

// Blocks of columns that a tile needs to pay for packing a.
constexpr index_t blocks_to_pack_a = 8;

// Shorter dot products would not fill a vector.
constexpr index_t least_dot_depth = 16;

bool reads_by_columns(const builder& into, const operand& b) {
  if (rows_per_matrix(b) > most_dot_rows || b.shape[b.rank() - 2] <= 1 ||
      b.shape.back() < least_dot_depth)
    return false;
  if (unpacked_from(into, b) != nullptr) return b.map.back() == axis_map{1, 1};
  return !b.constant && into[b.value].from == origin::input &&
         into.memory_of(b).strides.back() == size_of(b.type);
}

template <class T>
class plain_product_stage final : public product_stage {
 public:
  plain_product_stage(std::pmr::memory_resource* arena, const builder& into, const operand& a,
                      const operand& b, std::span<const limit> padding, const product_terms& what)
      : product_stage(arena, a, b, padding, what),
        multiply_(target_of(into), a.type, b.type, static_cast<T>(what.alpha), rows_per_matrix(b),
                  domain[n_], domain[k_], reads_by_columns(into, b)) {
    cost.can_fetch = is_on(mechanism::product_prefetch);
    takes_steps = !paddings.empty() && paddings.back().rising_run > 0 &&
                  paddings.back().batch_axis == m_ && paddings.back().axis == k_ &&
                  !multiply_.by_dots();
    // With few rows, the time goes into reading b.
    const auto rows = static_cast<double>(std::max<index_t>(rows_per_matrix(b), 1));
    cost.cycles = (1 + 4 / rows) / static_cast<double>(multiply_.lanes());

    if (a.type != dtype_of<T> || std::abs(likely_strides(into, a, domain)[k_]) > size_of(a.type))
      multiply_.keep_a(rows_per_matrix(b));

    const bool is_tiny =
        small_products<T>{multiply_.kernels(), domain[m_], domain[n_], domain[k_], 1}.fit() &&
        volume(matrices_) > 1;
    const bool packs_ahead = can_pack_ahead(into, b) && !is_tiny && !what.is_empty;
    if (packs_ahead) {
      pack_ahead(multiply_.packed_elements() * index_t{sizeof(T)});
    } else {
      needs.memo = multiply_.memo_bytes();
      needs.zeroed = std::min(needs.memo, multiply_.keys_bytes());
    }
    needs.workspace = std::max(multiply_.workspace_bytes(), small_products<T>::workspace_bytes);
    is_plain_ =
        a.type == dtype_of<T> && b.type == dtype_of<T> && !packs_ahead && !multiply_.by_dots();
    ask_for_tiles(blocking_for(packs_ahead, rows_per_matrix(b)));
  }

 private:
  blocking blocking_for(bool packs_ahead, index_t rows) const {
    // A b that is read only once streams best in long rows.
    const bool streams = rows <= multiply_.panel_rows() && !packs_ahead;
    // Every tile of a summed batch goes through all the matrices of b.
    const bool stays_in_cache = multiply_.fits_one_block() && terms.summed_batch == 0;
    const bool packs_again = terms.summed_batch != 0 || (!packs_ahead && !multiply_.keeps_all());
    const index_t least_rows = stays_in_cache ? multiply_.panel_rows() : rows_to_stream_b / 2;
    return {.depth = multiply_.block_depth(),
            .panel_columns = multiply_.panel_columns(),
            .columns =
                streams ? domain[n_]
                        : multiply_.block_columns() * (multiply_.keeps_a() ? blocks_to_pack_a : 1),
            .least_rows = least_rows,
            .rows = packs_again ? rows_to_pack_b : 2 * least_rows,
            .is_firm = packs_again};
  }

  void pack_matrix(std::byte* to, const block& b, std::byte* workspace) const override {
    multiply_.pack_whole(reinterpret_cast<T*>(to), b, workspace);
  }

  void multiply(const product_request& product) const override { multiply_(product); }

  /// Declines unless the matrices are tiny and many.
  bool multiply_at_once(const task& work) const override {
    const small_products<T> together{multiply_.kernels(), work.live[m_], work.live[n_],
                                     work.live[k_], static_cast<T>(terms.alpha)};
    if (!is_plain_ || work.steps != nullptr || !together.fit() ||
        work.live[k_] > multiply_.block_depth())
      return false;
    const dims &a = work.strides(inputs[0]), &b = work.strides(inputs[1]),
               &c = work.strides(outputs[0]);
    walk outer = walk::over(shape_span(work.live).first(static_cast<std::size_t>(m_)), a, b, c);
    const walk_axis batch = outer.take_best([](walk_axis along) { return along.extent; });
    const bool are_rows = b[batch.axis] == 0 &&
                          (work.live[m_] == 1 || walk::joins(a, batch.axis, {m_, work.live[m_]}));
    if (2 * batch.extent < multiply_.lanes() || batch.extent == 1 || are_rows) return false;
    outer.for_each([&] {
      const auto matrices = [&](const port& through, int rows, int columns) {
        const dims& strides = work.strides(through);
        return matrix_run{
            {work.address(through) + outer.offset(strides), strides[rows], strides[columns]},
            strides[batch.axis]};
      };
      together(work.call, batch.extent, matrices(inputs[0], m_, k_), matrices(inputs[1], k_, n_),
               matrices(outputs[0], m_, n_), work.workspace);
    });
    return true;
  }

  bool is_plain_ = false;  ///< It sums in the usual order, and its operands need no conversion
  matrix_product<T> multiply_;
};

}  // namespace

stage& make_plain_product(builder& into, dtype type, const operand& a, const operand& b,
                          std::span<const limit> padding, const product_terms& terms) {
  if (type == dtype::float64)
    return into.make<plain_product_stage<double>>(into, a, b, padding, terms);
  return into.make<plain_product_stage<float>>(into, a, b, padding, terms);
}

}  // namespace weft::detail
