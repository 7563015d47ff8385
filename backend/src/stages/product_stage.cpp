// What all products have in common: their ports, their tiles, and the matrices of a task.
#include "stages/product_stage.hpp"

#include "kernels/walk.hpp"
#include "stages/copy.hpp"

namespace weft::detail {

index_t rows_per_matrix(const operand& b) {
  index_t rows = 1;
  for (int axis = 0; axis < b.rank() - 2; ++axis) {
    if (b.map[axis].axis < 0) rows *= b.shape[axis];
  }
  return rows;
}

bool can_pack_ahead(const builder& into, const operand& b) {
  return b.constant && into[b.value].from == origin::input && into.packs_constants();
}

product_stage::product_stage(std::pmr::memory_resource* arena, const operand& a, const operand& b,
                             std::span<const limit> padding, const product_terms& what)
    : stage(arena, "gemm2", a.shape), terms(what), m_(domain.rank() - 3), n_(m_ + 1), k_(m_ + 2) {
  kind = role::product;
  inputs.reserve(2 + padding.size());
  inputs.emplace_back(a);
  inputs.emplace_back(b);
  per_axis<axis_map>& map = outputs.emplace_back().map;
  for (int axis = 0; axis < k_; ++axis)
    map.push_back(is_summed(axis) ? axis_map{} : axis_map{axis + (what.has_cells ? 1 : 0), 1});
  map.push_back(what.has_cells ? axis_map{0, 1, cell_depth} : axis_map{});
  for (const limit& end : padding) pad(end);
  cost.flops = what.is_empty ? 0 : 2;

  matrices_ = dims(m_, 1);
  for (int axis = 0; axis < m_; ++axis) {
    if (b.map[axis].axis >= 0) matrices_[axis] = domain[axis];
  }
  matrix_strides_ = dense_strides(matrices_);
  for (int axis = 0; axis < m_; ++axis) {
    if (matrices_[axis] == 1) matrix_strides_[axis] = 0;
  }
}

void product_stage::ask_for_tiles(const blocking& best) {
  wishes.granule[k_] = terms.has_cells ? cell_depth : domain[k_];
  if (!terms.has_cells && terms.summed_batch == 0 &&
      std::ranges::count(paddings, k_, &limit::batch_axis) == 0) {
    wishes.summed_axis = k_;
    wishes.summed_granule = best.depth;
  }
  wishes.preferred[k_] = 1;
  wishes.least[n_] = wishes.granule[n_] = best.panel_columns;
  wishes.preferred[n_] = best.columns;
  index_t least_rows = best.least_rows, rows = best.rows;
  for (int axis = m_; axis >= 0; --axis) {
    const bool shares_b = axis == m_ || matrices_[axis] == 1;
    wishes.least[axis] = shares_b ? least_rows : 1;
    wishes.preferred[axis] = shares_b ? rows : 1;
    if (is_summed(axis)) wishes.granule[axis] = domain[axis];
    if (!shares_b) continue;
    if (best.is_firm) wishes.firm_axes |= 1U << axis;
    least_rows = ceil_div(least_rows, std::max<index_t>(domain[axis], 1));
    rows = ceil_div(rows, std::max<index_t>(domain[axis], 1));
  }
}

void product_stage::pack_ahead(index_t matrix_bytes) {
  packed_matrix_bytes_ = matrix_bytes;
  needs.packed = volume(matrices_) * matrix_bytes;
}

void product_stage::pack(const task& work) const {
  const dims& strides = work.strides(inputs[1]);
  walk each = walk::over(matrices_, strides, matrix_strides_);
  each.for_each([&] {
    pack_matrix(work.packed + each.offset(matrix_strides_) * packed_matrix_bytes_,
                {work.address(inputs[1]) + each.offset(strides), strides[k_], strides[n_]},
                work.workspace);
  });
}

void product_stage::run(const task& work) const {
  if (terms.summed_batch != 0) return run_samples(work, 0, work.first[k_] == 0);
  if (!terms.has_cells) return run_piece(work, work.first[k_] == 0);
  task cell = work;
  for (index_t done = 0; done < work.extent[k_]; done += cell_depth) {
    cell.first[k_] = work.first[k_] + done;
    cell.extent[k_] = std::min(cell_depth, work.extent[k_] - done);
    cell.live[k_] = std::clamp<index_t>(work.live[k_] - done, 0, cell.extent[k_]);
    run_piece(cell, true);
  }
}

/// Takes the summed batch axes from `axis` on one index at a time.
void product_stage::run_samples(const task& work, int axis, bool is_first) const {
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
void product_stage::run_piece(task work, bool is_first) const {
  if (work.steps != nullptr) work.live[k_] = (*work.steps)[std::max<index_t>(work.live[m_] - 1, 0)];
  const bool has_terms = !terms.is_empty && volume(work.live) > 0;
  if (is_first && (!has_terms || work.live != work.extent)) {
    task padding = work;
    if (!has_terms) padding.live[m_] = 0;
    static constexpr double zero = 0;  // Its bits are those of a float's, too.
    fill_padding(padding, k_, outputs[0], &zero);
  }
  if (has_terms && !(is_first && multiply_at_once(work))) multiply_live(work, !is_first);
}

void product_stage::multiply_live(const task& work, bool add) const {
  const port& a = inputs[0];
  const port& b = inputs[1];
  // Batch axes that share one b are just more rows.
  const dims outer_extent(shape_span(work.live).first(static_cast<std::size_t>(n_)));
  dims stepped;  // Under a diagonal, these strides keep M from merging with the batch.
  stepped[m_] = work.steps != nullptr ? 1 : 0;
  walk outer = walk::over(outer_extent, work.strides(a), work.strides(outputs[0]), work.strides(b),
                          matrix_strides_, stepped);
  const walk_axis rows = outer.take_best([&](walk_axis along) {
    return matrix_strides_[along.axis] == 0 && stepped[along.axis] == stepped[m_] ? along.extent
                                                                                  : 0;
  });

  index_t first_matrix = 0;
  for (int axis = 0; axis < m_; ++axis) first_matrix += work.first[axis] * matrix_strides_[axis];
  const block a_rows{work.address(a), work.strides(a)[rows.axis], work.strides(a)[k_]};
  const block b_rows{work.address(b), work.strides(b)[k_], work.strides(b)[n_]};
  const block c_rows{work.address(outputs[0]), work.strides(outputs[0])[rows.axis],
                     outputs[0].element_bytes};
  product_request product{.rows = rows.extent,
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
    if (needs.packed > 0) product.packed_b = work.packed + matrix * packed_matrix_bytes_;
    multiply(product);
  });
}

}  // namespace weft::detail
