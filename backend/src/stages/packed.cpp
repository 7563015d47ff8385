// The stages that write a packed matrix, and that read all of it or chosen parts.
#include "stages/packed.hpp"

#include "kernels/gemm/packed.hpp"
#include "stages/check.hpp"
#include "stages/copy.hpp"

#include <cmath>

namespace weft::detail {
namespace {

class packed_matrix_stage : public stage {
 public:
  packed_matrix_stage(std::pmr::memory_resource* arena, std::string_view title, const dims& space,
                      target_id target, const packed_matrix& weights)
      : stage(arena, title, space),
        matrix(weights),
        kernels_(packed_kernels_for(target, weights.format)) {}

  const packed_matrix matrix;

 protected:
  ~packed_matrix_stage() = default;

  /// Widens a box of the matrix into rows that are contiguous, unless there is one column.
  void widen(const block& to, index_t row, index_t rows, index_t column, index_t columns) const {
    for (index_t done = 0, count = 0; done < columns; done += count) {
      count = std::min(packed_columns - (column + done) % packed_columns, columns - done);
      kernels_.widen(to.at(0, done), {matrix.panel(column + done), row, rows, count});
    }
  }

  packed_kernels kernels_;
};

/// Its domain is the matrix, and each task takes whole panels.
class packing_stage final : public packed_matrix_stage {
 public:
  packing_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
                const packed_matrix& to)
      : packed_matrix_stage(arena, "pack", x.shape, target, to) {
    inputs.emplace_back(x);
    outputs.emplace_back().map =
        per_axis<axis_map>(std::array{axis_map{}, axis_map{0, 1, packed_columns}});
    wishes.granule = wishes.least = wishes.preferred = dims(std::array{to.depth, packed_columns});
    cost.cycles = 1;
  }

  void run(const task& work) const override {
    const dims& strides = work.strides(inputs[0]);
    const block from{work.address(inputs[0]), strides[0], strides[1]};
    auto* fault = reinterpret_cast<index_t*>(work.address(outputs[0]));
    for (index_t done = 0; done < work.extent[1]; done += packed_columns, ++fault) {
      const index_t column = work.first[1] + done;
      const panel_part to{matrix.panel(column), 0, matrix.depth,
                          std::min(packed_columns, work.extent[1] - done)};
      work.call([=, this, terms = from.at(0, done)] {
        *fault =
            kernels_.encode(to, terms) ? volume(domain) : first_fault(terms, to.columns) + column;
      });
    }
  }

 private:
  index_t first_fault(const block& terms, index_t columns) const {
    index_t seen = 0;
    while (std::isfinite(*typed<float>(terms.at(seen / columns, seen % columns)))) ++seen;
    return seen / columns * matrix.columns + seen % columns;
  }
};

class unpacking_stage final : public packed_matrix_stage {
 public:
  unpacking_stage(std::pmr::memory_resource* arena, target_id target, const packed_matrix& from)
      : packed_matrix_stage(arena, "unpack", dims(std::array{from.depth, from.columns}), target,
                            from) {}

  bool equals(const stage& other) const override {
    return static_cast<const unpacking_stage&>(other).matrix == matrix;
  }

  void run(const task& work) const override {
    const dims& strides = work.strides(outputs[0]);
    const block to{work.address(outputs[0]), strides[0], strides[1]};
    work.call([=, this, row = work.first[0], rows = work.extent[0], column = work.first[1],
               columns = work.extent[1]] { widen(to, row, rows, column, columns); });
  }
};

/// Its domain is the indices, in one row, and then the terms of an entry.
class packed_gather_stage final : public packed_matrix_stage {
 public:
  packed_gather_stage(std::pmr::memory_resource* arena, const dims& space, target_id target,
                      const packed_matrix& table, const checked_indices& indices, bool takes_rows)
      : packed_matrix_stage(arena, "gather", space, target, table), takes_rows_(takes_rows) {
    inputs.emplace_back(with_axis(indices.positions, 1, domain[1]));
    inputs.emplace_back(broadcast(indices.check, domain));
    if (!takes_rows) cost.cycles = 8;
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const packed_gather_stage&>(other);
    return twin.matrix == matrix && twin.takes_rows_ == takes_rows_;
  }

  void run(const task& work) const override {
    const index_t size = outputs[0].element_bytes;
    const block to{work.address(outputs[0]), work.strides(outputs[0])[0], size};
    const block indices{work.address(inputs[0]), work.strides(inputs[0])[0], 0};
    work.call([=, this, entries = work.extent[0], first = work.first[1], count = work.extent[1]] {
      for (index_t k = 0; k < entries; ++k) {
        const index_t chosen = inputs[0].element_bytes == 4 ? *typed<std::int32_t>(indices.at(k, 0))
                                                            : *typed<index_t>(indices.at(k, 0));
        takes_rows_ ? widen(to.at(k, 0), chosen, 1, first, count)
                    : widen(to.at(k, 0).transposed(), first, count, chosen, 1);
      }
    });
  }

 private:
  bool takes_rows_;
};

}  // namespace

operand add_packing(builder& into, const operand& x, const packed_matrix& to) {
  // Even with nothing to convert, the copy gives each panel contiguous rows.
  const operand terms = into.add(make_copy(into, "cast", x, to.type()), to.type(), x.shape);
  return into.add(into.make<packing_stage>(target_of(into), terms, to), dtype::int64,
                  dims(1, ceil_div(to.columns, packed_columns)));
}

operand add_unpacking(builder& into, const packed_matrix& from) {
  stage& added = into.make<unpacking_stage>(target_of(into), from);
  return into.add(added, from.type(), added.domain);
}

const packed_matrix* unpacked_from(const builder& into, const operand& x) {
  const auto* const producer = dynamic_cast<const unpacking_stage*>(into[x.value].producer);
  return producer != nullptr ? &producer->matrix : nullptr;
}

std::optional<operand> add_packed_gather(builder& into, const operand& table,
                                         const operand& indices, int axis) {
  const packed_matrix* const weights = unpacked_from(into, table);
  if (weights == nullptr || table.rank() != 2) return std::nullopt;
  const operand entries = with_axis_moved(table, axis, 0), whole = into.whole(table.value);
  const auto is = [&](const operand& view) {
    return entries.shape == view.shape && entries.map == view.map && entries.offset == view.offset;
  };
  if (!is(whole) && !is(moved_last(whole, 0))) return std::nullopt;

  const dims space(std::array{volume(indices.shape), entries.shape[1]});
  const checked_indices checked = add_index_check(
      into, "gather", add_reshape(into, indices, dims(1, space[0])), entries.shape[0]);
  stage& added =
      into.make<packed_gather_stage>(space, target_of(into), *weights, checked, is(whole));
  dims shape = indices.shape;
  shape.push_back(space[1]);
  const operand chosen = add_reshape(into, into.add(added, table.type, space), shape);
  return axis == 0 ? chosen : with_axis_moved(chosen, chosen.rank() - 1, 0);
}

}  // namespace weft::detail
