// Asks for the tiles that suit a product, and hands their matrices to the kernels.
#include "stages/product_stage.hpp"

#include "kernels/gemm/matrix_product.hpp"
#include "kernels/gemm/small_products.hpp"
#include "kernels/walk.hpp"
#include "stages/copy.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// Rows that a tile needs to pay for bringing a b from beyond L2, and for packing one again.
constexpr index_t rows_to_stream_b = 96;
constexpr index_t rows_to_pack_b = 1020;

// Shorter dot products would not fill a vector.
constexpr index_t least_dot_depth = 16;

/// The rows of a, over the whole batch, that each matrix of b meets.
index_t rows_per_matrix(const operand& b) {
  index_t rows = 1;
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (b.map[axis].axis < 0) rows *= b.shape[axis];
  }
  return rows;
}

template <class T>
class product_stage final : public any_product_stage {
 public:
  product_stage(std::pmr::memory_resource* arena, const builder& into, const operand& a,
                const operand& b, std::span<const limit> padding, const product_terms& what)
      : any_product_stage(arena, a.shape, what),
        m_(domain.rank() - 3),
        n_(m_ + 1),
        k_(m_ + 2),
        multiply_(target_of(into), a.type, b.type, static_cast<T>(what.alpha), rows_per_matrix(b),
                  domain[n_], domain[k_], reads_by_columns(into, b)) {
    kind = role::product;
    cost.can_fetch = is_on(mechanism::product_prefetch);
    inputs.reserve(2);
    inputs.emplace_back(a);
    inputs.emplace_back(b);
    per_axis<axis_map>& map = outputs.emplace_back().map;
    for (int axis = 0; axis < k_; ++axis)
      map.push_back(is_summed(axis) ? axis_map{} : axis_map{axis + (what.has_cells ? 1 : 0), 1});
    map.push_back(what.has_cells ? axis_map{0, 1, cell_depth} : axis_map{});
    for (const limit& end : padding) pad(end);
    takes_steps = !paddings.empty() && paddings.back().rising_run > 0 &&
                  paddings.back().batch_axis == m_ && paddings.back().axis == k_ &&
                  !multiply_.by_dots();
    cost.flops = what.is_empty ? 0 : 2;

    matrices_ = dims(m_, 1);
    for (int axis = 0; axis < m_; ++axis) {
      if (b.map[axis].axis >= 0) matrices_[axis] = domain[axis];
    }
    matrix_strides_ = dense_strides(matrices_);
    for (int axis = 0; axis < m_; ++axis) {
      if (matrices_[axis] == 1) matrix_strides_[axis] = 0;
    }
    // With few rows, the time goes into reading b.
    const auto rows = static_cast<double>(std::max<index_t>(rows_per_matrix(b), 1));
    cost.cycles = (1 + 4 / rows) / static_cast<double>(multiply_.lanes());

    const bool is_tiny =
        small_products<T>{multiply_.kernels(), domain[m_], domain[n_], domain[k_], 1}.fit() &&
        volume(matrices_) > 1;
    const bool packs_ahead = b.constant && !is_tiny && into[b.value].from == origin::input &&
                             into.packs_constants() && !what.is_empty;
    if (packs_ahead) {
      needs.packed = volume(matrices_) * multiply_.packed_elements() * index_t{sizeof(T)};
    } else {
      needs.memo = multiply_.memo_bytes();
      needs.zeroed = std::min(needs.memo, multiply_.keys_bytes());
    }
    needs.workspace = std::max(multiply_.workspace_bytes(), small_products<T>::workspace_bytes);
    is_plain_ =
        a.type == dtype_of<T> && b.type == dtype_of<T> && !packs_ahead && !multiply_.by_dots();
    ask_for_tiles(packs_ahead, rows_per_matrix(b));
  }

  void pack(const task& work) const override {
    T* const packed = reinterpret_cast<T*>(work.packed);
    const port& b = inputs[1];
    walk each = walk::over(matrices_, work.strides(b), matrix_strides_);
    each.for_each([&] {
      multiply_.pack_whole(packed + each.offset(matrix_strides_) * multiply_.packed_elements(),
                           {work.address(b) + each.offset(work.strides(b)), work.strides(b)[k_],
                            work.strides(b)[n_]},
                           work.workspace);
    });
  }

  void run(const task& work) const override {
    if (terms.summed_batch != 0) return run_samples(work, 0, true);
    if (!terms.has_cells) return run_piece(work, work.first[k_] == 0);
    task cell = work;
    for (index_t done = 0; done < work.extent[k_]; done += cell_depth) {
      cell.first[k_] = work.first[k_] + done;
      cell.extent[k_] = std::min(cell_depth, work.extent[k_] - done);
      cell.live[k_] = std::clamp<index_t>(work.live[k_] - done, 0, cell.extent[k_]);
      run_piece(cell, true);
    }
  }

 private:
  bool is_summed(int axis) const { return ((terms.summed_batch >> axis) & 1U) != 0; }

  /// Takes the summed batch axes from `axis` on one index at a time.
  void run_samples(const task& work, int axis, bool is_first) const {
    if (axis == m_) return run_piece(work, is_first);
    if (!is_summed(axis)) return run_samples(work, axis + 1, is_first);
    task sample = work;
    for (index_t done = 0; done < work.extent[axis]; ++done) {
      sample.first[axis] = work.first[axis] + done;
      sample.extent[axis] = 1;
      sample.live[axis] = done < work.live[axis] ? 1 : 0;
      run_samples(sample, axis + 1, is_first && sample.first[axis] == 0);
    }
  }

  /// K may come in pieces: from the schedule, or because lengths differ along it.
  void run_piece(task work, bool is_first) const {
    if (work.steps != nullptr)
      work.live[k_] = (*work.steps)[std::max<index_t>(work.live[m_] - 1, 0)];
    const bool has_terms = !terms.is_empty && volume(work.live) > 0;
    if (is_first && (!has_terms || work.live != work.extent)) {
      task padding = work;
      if (!has_terms) padding.live[m_] = 0;
      static constexpr T zero = 0;
      fill_padding(padding, k_, outputs[0], &zero);
    }
    if (has_terms && !(is_first && multiply_small(work))) multiply_live(work, !is_first);
  }

  /// Declines unless the matrices are tiny and many.
  bool multiply_small(const task& work) const {
    const small_products<T> multiply{multiply_.kernels(), work.live[m_], work.live[n_],
                                     work.live[k_], static_cast<T>(terms.alpha)};
    if (!is_plain_ || work.steps != nullptr || !multiply.fit() ||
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
      multiply(work.call, batch.extent, matrices(inputs[0], m_, k_), matrices(inputs[1], k_, n_),
               matrices(outputs[0], m_, n_), work.workspace);
    });
    return true;
  }

  static bool reads_by_columns(const builder& into, const operand& b) {
    return !b.constant && b.type == dtype_of<T> && into[b.value].from == origin::input &&
           rows_per_matrix(b) <= most_dot_rows && b.shape[b.rank() - 2] > 1 &&
           b.shape.back() >= least_dot_depth &&
           into.memory_of(b).strides.back() == index_t{sizeof(T)};
  }

  void ask_for_tiles(bool packs_ahead, index_t rows_per_matrix) {
    wishes.granule[k_] = terms.has_cells ? cell_depth : domain[k_];
    if (!terms.has_cells && terms.summed_batch == 0 &&
        std::ranges::count(paddings, k_, &limit::batch_axis) == 0) {
      wishes.summed_axis = k_;
      wishes.summed_granule = multiply_.block_depth();
    }
    wishes.preferred[k_] = 1;
    wishes.granule[n_] = multiply_.panel_columns();
    wishes.least[n_] = wishes.granule[n_];
    // A b that is read only once streams best in long rows.
    wishes.preferred[n_] = rows_per_matrix <= multiply_.panel_rows() && !packs_ahead
                               ? domain[n_]
                               : multiply_.block_columns();
    // Every tile of a summed batch goes through all the matrices of b.
    const bool stays_in_cache = multiply_.fits_one_block() && terms.summed_batch == 0;
    const bool packs_again = terms.summed_batch != 0 || (!packs_ahead && !multiply_.keeps_all());
    index_t least_rows = stays_in_cache ? multiply_.panel_rows() : rows_to_stream_b / 2;
    index_t rows = packs_again ? rows_to_pack_b : 2 * least_rows;
    for (int axis = m_; axis >= 0; --axis) {
      const bool shares_b = axis == m_ || matrices_[axis] == 1;
      wishes.least[axis] = shares_b ? least_rows : 1;
      wishes.preferred[axis] = shares_b ? rows : 1;
      if (is_summed(axis)) wishes.granule[axis] = domain[axis];
      if (!shares_b) continue;
      if (packs_again) wishes.firm_axes |= 1U << axis;
      least_rows = ceil_div(least_rows, std::max<index_t>(domain[axis], 1));
      rows = ceil_div(rows, std::max<index_t>(domain[axis], 1));
    }
  }

  void multiply_live(const task& work, bool add) const {
    const port& a = inputs[0];
    const port& b = inputs[1];
    // Batch axes that share one b are just more rows.
    const dims outer_extent(shape_span(work.live).first(static_cast<std::size_t>(n_)));
    dims stepped;  // Under a diagonal, these strides keep M from merging with the batch.
    stepped[m_] = work.steps != nullptr ? 1 : 0;
    walk outer = walk::over(outer_extent, work.strides(a), work.strides(outputs[0]),
                            work.strides(b), matrix_strides_, stepped);
    const walk_axis rows = outer.take_best([&](walk_axis along) {
      return matrix_strides_[along.axis] == 0 && stepped[along.axis] == stepped[m_] ? along.extent
                                                                                    : 0;
    });

    index_t first_matrix = 0;
    for (int axis = 0; axis < m_; ++axis) first_matrix += work.first[axis] * matrix_strides_[axis];
    const block a_rows{work.address(a), work.strides(a)[rows.axis], work.strides(a)[k_]};
    const block b_rows{work.address(b), work.strides(b)[k_], work.strides(b)[n_]};
    const block c_rows{work.address(outputs[0]), work.strides(outputs[0])[rows.axis], sizeof(T)};
    typename matrix_product<T>::request product{.rows = rows.extent,
                                                .columns = work.live[n_],
                                                .depth = work.live[k_],
                                                .a = a_rows,
                                                .b = b_rows,
                                                .c = c_rows,
                                                .add = add,
                                                .workspace = work.workspace,
                                                .memo = work.memo,
                                                .ahead = work.ahead,
                                                .call = work.call};
    if (work.steps != nullptr) product.first_depth = work.steps->first_length();
    outer.for_each([&] {
      const index_t matrix = first_matrix + outer.offset(matrix_strides_);
      product.a.data = a_rows.data + outer.offset(work.strides(a));
      product.b.data = b_rows.data + outer.offset(work.strides(b));
      product.c.data = c_rows.data + outer.offset(work.strides(outputs[0]));
      product.b_position = {matrix, work.first[k_], work.first[n_]};
      if (needs.packed > 0) {
        product.packed_b = reinterpret_cast<const T*>(work.packed) +
                           matrix * multiply_.packed_elements() +
                           multiply_.packed_offset(work.first[k_], work.first[n_]);
      }
      multiply_(product);
    });
  }

  int m_;
  int n_;
  int k_;
  bool is_plain_ = false;  ///< It sums in the usual order, and its operands need no conversion
  matrix_product<T> multiply_;
  dims matrices_;        ///< The batch extents of b
  dims matrix_strides_;  ///< Number the matrices of b; zero on axes that share one
};

}  // namespace

stage& make_product(builder& into, dtype type, const operand& a, const operand& b,
                    std::span<const limit> padding, const product_terms& terms) {
  if (type == dtype::float64) return into.make<product_stage<double>>(into, a, b, padding, terms);
  return into.make<product_stage<float>>(into, a, b, padding, terms);
}

}  // namespace weft::detail
