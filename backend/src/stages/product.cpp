// The contraction stage. Its domain is [batch..., M, N, K].
#include "kernels/gemm/matrix_product.hpp"
#include "kernels/walk.hpp"
#include "stages/copy.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// Rows that a tile needs to pay for bringing a b from beyond L2, and for packing one again.
constexpr index_t rows_to_stream_b = 96;
constexpr index_t rows_to_pack_b = 1020;

/// The rows of a, over the whole batch, that each matrix of b meets.
index_t rows_per_matrix(const operand& b) {
  index_t rows = 1;
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (b.map[axis].axis < 0) rows *= b.shape[axis];
  }
  return rows;
}

template <class T>
class product_stage final : public stage {
 public:
  /// `a` and `b` are broadcast to the domain. With `empty`, its K of 1 stands for 0.
  product_stage(std::pmr::memory_resource* arena, const builder& into, const operand& a,
                const operand& b, double alpha, bool empty)
      : stage(arena, "gemm2", a.shape),
        m_(domain.rank() - 3),
        n_(m_ + 1),
        k_(m_ + 2),
        empty_(empty),
        alpha_(alpha),
        is_constant_(b.constant),
        multiply_(target_of(into), a.type, b.type, static_cast<T>(alpha), rows_per_matrix(b),
                  domain[n_], domain[k_], reads_by_columns(into, b)) {
    kind = role::product;
    cost.can_fetch = is_on(mechanism::product_prefetch);
    inputs.reserve(2);
    inputs.emplace_back(a);
    inputs.emplace_back(b);
    outputs.emplace_back();
    for (int axis = 0; axis < k_; ++axis) outputs[0].map.push_back({.axis = axis, .step = 1});
    outputs[0].map.push_back({});
    cost.flops = empty ? 0 : 2;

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

    const bool packs_ahead = b.constant && into[b.value].from == origin::input &&
                             into.use != purpose::run_once && !empty;
    if (packs_ahead) {
      needs.packed = volume(matrices_) * multiply_.packed_elements() * index_t{sizeof(T)};
    } else {
      needs.memo = memory_needs::memo_header + multiply_.panels_bytes();
    }
    needs.workspace = multiply_.workspace_bytes();
    ask_for_tiles(packs_ahead, rows_per_matrix(b));
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const product_stage&>(other);
    return twin.alpha_ == alpha_ && twin.empty_ == empty_ && twin.is_constant_ == is_constant_;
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
    // Padding whose batch axis is K arrives as several pieces of K. The first one initialises.
    const bool first_piece = work.first[k_] == 0;
    const bool has_terms = !empty_ && volume(work.live) > 0;
    if (first_piece && (!has_terms || work.live != work.extent)) {
      task padding = work;
      if (!has_terms) padding.live[m_] = 0;
      static constexpr T zero = 0;
      fill_padding(padding, k_, outputs[0], &zero);
    }
    if (has_terms) multiply_live(work, !first_piece);
  }

 private:
  static bool reads_by_columns(const builder& into, const operand& b) {
    return !b.constant && b.type == dtype_of<T> && into[b.value].from == origin::input &&
           rows_per_matrix(b) <= most_dot_rows && b.shape[b.rank() - 2] > 1 &&
           into.memory_of(b).strides.back() == index_t{sizeof(T)};
  }

  void ask_for_tiles(bool packs_ahead, index_t rows_per_matrix) {
    wishes.granule[k_] = domain[k_];
    wishes.granule[n_] = multiply_.panel_columns();
    wishes.least[n_] = wishes.granule[n_];
    // A b that is read only once streams best in long rows.
    wishes.preferred[n_] = rows_per_matrix <= multiply_.panel_rows() && !packs_ahead
                               ? domain[n_]
                               : multiply_.block_columns();
    const bool stays_in_cache = multiply_.fits_one_block();
    index_t least_rows = stays_in_cache ? multiply_.panel_rows() : rows_to_stream_b / 2;
    index_t rows = stays_in_cache ? 2 * least_rows
                   : packs_ahead  ? rows_to_stream_b
                                  : rows_to_pack_b;
    for (int axis = m_; axis >= 0; --axis) {
      const bool shares_b = axis == m_ || matrices_[axis] == 1;
      wishes.least[axis] = shares_b ? least_rows : 1;
      wishes.preferred[axis] = shares_b ? rows : 1;
      if (!shares_b) continue;
      least_rows = ceil_div(least_rows, std::max<index_t>(domain[axis], 1));
      rows = ceil_div(rows, std::max<index_t>(domain[axis], 1));
    }
  }

  void multiply_live(const task& work, bool add) const {
    const port& a = inputs[0];
    const port& b = inputs[1];
    // Batch axes that share one b are just more rows.
    const dims outer_extent(shape_span(work.live).first(static_cast<std::size_t>(n_)));
    walk outer = walk::over(outer_extent, work.strides(a), work.strides(outputs[0]),
                            work.strides(b), matrix_strides_);
    const walk_axis rows = outer.take_best(
        [&](walk_axis along) { return matrix_strides_[along.axis] == 0 ? along.extent : 0; });

    index_t first_matrix = 0;
    for (int axis = 0; axis < m_; ++axis) first_matrix += work.first[axis] * matrix_strides_[axis];
    const block a_rows{work.address(a), work.strides(a)[rows.axis], work.strides(a)[k_]};
    const block b_rows{work.address(b), work.strides(b)[k_], work.strides(b)[n_]};
    const block c_rows{work.address(outputs[0]), work.strides(outputs[0])[rows.axis], sizeof(T)};
    typename matrix_product<T>::request product{
        .rows = rows.extent,
        .columns = work.live[n_],
        .depth = work.live[k_],
        .a = a_rows,
        .b = b_rows,
        .c = c_rows,
        .add = add,
        .workspace = work.workspace,
        .key = reinterpret_cast<packing_key*>(work.memo),
        .panels = reinterpret_cast<T*>(work.memo + memory_needs::memo_header),
        .ahead = work.ahead,
        .call = work.call};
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
  bool empty_;
  double alpha_;
  bool is_constant_;
  matrix_product<T> multiply_;
  dims matrices_;        ///< The batch extents of b
  dims matrix_strides_;  ///< Number the matrices of b; zero on axes that share one
};

/// Moves the paddings of an operand, whose last two axes become `rows` and `columns` of the domain.
void pad_product(stage& product, const padded_operand& x, int rows, int columns) {
  const auto moved = [&](int axis) {
    return axis == x.rank() - 1 ? columns : axis == x.rank() - 2 ? rows : axis;
  };
  for (limit padding : x.padding) {
    padding.axis = moved(padding.axis);
    padding.batch_axis = moved(padding.batch_axis);
    product.pad(padding);
  }
}

}  // namespace

operand add_product(builder& into, const padded_operand& a, const padded_operand& b, double alpha) {
  const int m = a.rank() - 2;
  const int n = m + 1;
  const int k = m + 2;
  operand left = with_axis(a, n, b.shape.back());
  operand right = with_axis(b, m, a.shape[m]);
  std::swap(right.shape[n], right.shape[k]);
  std::swap(right.map[n], right.map[k]);
  // Lengths that differ by column would cut the panels of a packed constant.
  if (std::ranges::count(b.padding, n, &limit::batch_axis) > 0) right.constant = false;
  const bool empty = left.shape[k] == 0;
  if (empty) left.shape[k] = right.shape[k] = 1;

  const dtype type = a.type == dtype::float64 ? dtype::float64 : dtype::float32;
  stage& product =
      type == dtype::float64
          ? static_cast<stage&>(into.make<product_stage<double>>(into, left, right, alpha, empty))
          : into.make<product_stage<float>>(into, left, right, alpha, empty);
  if (!empty) {
    pad_product(product, a, m, k);
    pad_product(product, b, k, n);
  }
  left.shape.erase(k);
  return into.add(product, type, left.shape);
}

}  // namespace weft::detail
