// The stage that walks the cells of a statistic in batches, and hands them to its accumulator.
//
// A cell's elements always reach the accumulator in row-major order, through a buffer if their
// strides demand it. So results do not depend on layout, tiles or threads.
#include "kernels/walk.hpp"
#include "stages/cells.hpp"

#include <numeric>

namespace weft::detail {
namespace {

/// Cells that all have the same extents.
struct cell_grid {
  dims counts;
  dims extent;
  std::byte* from;
  std::byte* to;
};

/// Cells at even distances, at most a batch of them.
struct cell_run {
  index_t count;
  std::byte* from;
  index_t stride;
};

/// The cells of this width that are read by columns at a time; whole cache lines of them if it can.
index_t cells_across(index_t width) {
  constexpr index_t floats_in_a_line = 16;
  const index_t most = batch_capacity / width;
  const index_t unit = floats_in_a_line / std::gcd(floats_in_a_line, width);
  return most < unit ? most : most / unit * unit;
}

class statistic_stage final : public stage {
 public:
  /// With `merges`, the elements of `x` are saved states.
  statistic_stage(std::pmr::memory_resource* arena, const operand& x, const cell_layout& cells,
                  const cell_output& output, bool merges)
      : stage(arena, merges ? "merge" : output.what().name, cells.domain),
        cells_(cells),
        output_(output),
        arithmetic_(*output.what().arithmetic),
        merges_(merges),
        buffer_elements_(merges ? 0 : std::min(max_cell_elements, volume(domain))) {
    const bool is_scalar = output.what().scalar;
    inputs.emplace_back(x);
    outputs.emplace_back().map = output.map(cells.cell);
    wishes.granule = cells.cell;
    cost = {
        .flops = merges ? 0 : 1, .cycles = merges || is_scalar ? 4 : 0.25, .is_scalar = is_scalar};
    needs.workspace =
        3 * output.batch_bytes() + output.spare_bytes() + buffer_elements_ * size_of(x.type);
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const statistic_stage&>(other);
    return twin.cells_ == cells_ && twin.output_ == output_ && twin.merges_ == merges_;
  }

  void run(const task& work) const override {
    cell_grid all{work.extent, work.extent, work.address(inputs[0]), work.address(outputs[0])};
    split(work, all, 0);
  }

 private:
  std::byte* batch(const task& work) const { return work.workspace; }
  std::byte* column_batch(const task& work) const { return batch(work) + output_.batch_bytes(); }
  std::byte* saved(const task& work) const { return column_batch(work) + output_.batch_bytes(); }
  std::byte* spare(const task& work) const { return saved(work) + output_.batch_bytes(); }
  std::byte* buffer(const task& work) const { return spare(work) + output_.spare_bytes(); }

  /// Sorts the cells on each axis into full ones, one that an edge cuts short, and empty ones.
  void split(const task& work, cell_grid& grid, int axis) const {
    if (axis == domain.rank()) return take(work, grid);
    const index_t cell = cells_.cell[axis];
    const index_t live = work.live[axis];
    const index_t full = cell == 1 ? live : live / cell;
    const index_t started = full + (full * cell < live ? 1 : 0);
    std::byte* const from = grid.from;
    std::byte* const to = grid.to;
    const auto part = [&](index_t first, index_t end, index_t extent) {
      if (first == end) return;
      grid.counts[axis] = end - first;
      grid.extent[axis] = cells_.empty ? 0 : extent;
      grid.from = from + first * cell * work.strides(inputs[0])[axis];
      grid.to = to + first * work.strides(outputs[0])[axis];
      split(work, grid, axis + 1);
    };
    part(0, full, cell);
    part(full, started, live - full * cell);
    if (live < work.extent[axis]) part(started, ceil_div(work.extent[axis], cell), 0);
  }

  void take(const task& work, const cell_grid& grid) const {
    // A run of so many cells is long enough that a longer one would gain nothing.
    constexpr index_t enough_cells = 16;
    const int last = domain.rank() - 1;
    const bool by_columns = cells_.by_columns && volume(grid.extent) > 0;
    const bound_port& results = work.ports[outputs[0].slot];
    dims steps = work.strides(inputs[0]);
    for (int axis = 0; axis <= last; ++axis) steps[axis] *= cells_.cell[axis];

    dims counts = grid.counts;
    if (by_columns) counts[last] = 1;
    walk outer = walk::over(counts, steps, results.strides);
    const walk_axis along =
        by_columns
            ? walk_axis{last, grid.counts[last]}
            : outer.take_best([&](walk_axis each) { return std::min(each.extent, +enough_cells); });
    const index_t most = by_columns ? cells_across(grid.extent[last]) : batch_capacity;
    outer.for_each([&] {
      const block to{grid.to + outer.offset(results.strides), results.field_stride,
                     results.strides[along.axis]};
      for (index_t done = 0; done < along.extent; done += most) {
        const cell_run cells{std::min(most, along.extent - done),
                             grid.from + outer.offset(steps) + done * steps[along.axis],
                             steps[along.axis]};
        if (merges_) {
          merge_states(work, grid.extent, cells);
        } else if (by_columns) {
          take_by_columns(work, grid.extent, cells);
        } else {
          take_by_rows(work, grid.extent, cells);
        }
        output_.write(work.call, batch(work), cells.count, to.at(0, done), spare(work));
      }
    });
  }

  void take_by_rows(const task& work, const dims& extent, const cell_run& cells) const {
    dims strides = work.strides(inputs[0]);
    const index_t size = inputs[0].element_bytes;
    const index_t length = volume(extent);
    walk inside = walk::over(extent, strides);
    if (length <= 1 || (inside.rank() == 1 && strides[inside.take_innermost().axis] == size)) {
      return take_rows(work, 0, cells, length);
    }
    dims box = extent;
    box.insert(0, 0);
    strides.insert(0, cells.stride);
    for (index_t done = 0; done < cells.count; done += box[0]) {
      box[0] = std::min(buffer_elements_ / length, cells.count - done);
      work.call.copy_box(box, buffer(work), dense_strides(box, size),
                         cells.from + done * cells.stride, strides, size);
      take_rows(work, done, {box[0], buffer(work), length * size}, length);
    }
  }

  void take_by_columns(const task& work, dims extent, const cell_run& cells) const {
    const dims& strides = work.strides(inputs[0]);
    const index_t size = inputs[0].element_bytes;
    const int last = domain.rank() - 1;
    const index_t width = std::exchange(extent[last], 1);
    const index_t columns = cells.count * width;
    const index_t rows = volume(extent);
    std::byte* states = width == 1 ? batch(work) : column_batch(work);
    const auto take_columns = [&](index_t first, index_t count, std::byte* data, index_t stride) {
      work.call([=, this] { arithmetic_.take_columns(states, first, count, data, stride, rows); });
    };

    walk inside = walk::over(extent, strides);
    if (inside.rank() <= 1 && strides[last] == size) {
      take_columns(0, columns, cells.from, strides[inside.take_innermost().axis]);
    } else {
      for (index_t done = 0; done < columns; done += extent[last]) {
        extent[last] = std::min(buffer_elements_ / rows, columns - done);
        work.call.copy_box(extent, buffer(work), dense_strides(extent, size),
                           cells.from + done * strides[last], strides, size);
        take_columns(done, extent[last], buffer(work), extent[last] * size);
      }
    }
    if (width == 1) return;
    start(work, cells.count);
    work.call([=, this, groups = batch(work), one = saved(work)] {
      for (index_t group = 0, column = 0; column < columns; ++group) {
        for (const index_t end = column + width; column < end; ++column) {
          arithmetic_.save(states, column, one);
          arithmetic_.merge(groups, group, one);
        }
      }
    });
  }

  void merge_states(const task& work, const dims& extent, const cell_run& cells) const {
    start(work, cells.count);
    if (volume(extent) == 0) return;
    const dims& strides = work.strides(inputs[0]);
    walk inside = walk::over(extent, strides);
    const walk_axis parts = inside.take_innermost();
    inside.for_each([&] {
      const block states{cells.from + inside.offset(strides), strides[parts.axis], cells.stride};
      work.call([=, this, groups = batch(work)] {
        for (index_t part = 0; part < parts.extent; ++part) {
          for (index_t cell = 0; cell < cells.count; ++cell)
            arithmetic_.merge(groups, cell, states.at(part, cell).data);
        }
      });
    });
  }

  void take_rows(const task& work, index_t first, cell_run rows, index_t length) const {
    work.call([=, &arithmetic = arithmetic_, states = batch(work)] {
      arithmetic.take_rows(states, first, rows.count, rows.from, rows.stride, length);
    });
  }

  /// Sets states to those of empty groups.
  void start(const task& work, index_t count) const {
    take_rows(work, 0, {count, work.workspace, 0}, 0);
  }

  cell_layout cells_;
  cell_output output_;
  const accumulator& arithmetic_;
  bool merges_;
  index_t buffer_elements_;
};

operand add_cells(builder& into, const padded_operand& x, const cell_layout& cells,
                  const cell_output& output, bool merges = false) {
  stage& added = into.make<statistic_stage>(x, cells, output, merges);
  // An empty batch still has a cell, but no length to read.
  for (const limit& padding : cells.empty ? per_axis<limit>{} : x.padding) added.pad(padding);
  return into.add(added, output.type(), output.shape(cells), output.element_bytes());
}

}  // namespace

operand add_merge(builder& into, const operand& states, const cell_layout& cells,
                  const statistic& what) {
  cell_layout merged = cells;
  merged.domain = states.shape;
  merged.by_columns = false;
  for (int axis = 0; axis < states.rank(); ++axis) {
    merged.group[axis] = merged.cell[axis] = ceil_div(cells.group[axis], cells.cell[axis]);
  }
  return add_cells(into, states, merged, {what, false}, true);
}

operand add_statistic(builder& into, const padded_operand& x, const grouping& groups,
                      const statistic& what) {
  const cell_layout cells(x.shape, groups, x.padding, what.scalar);
  const bool needs_merge = cells.cell != cells.group;
  const operand results =
      add_cells(into, add_conversion(into, x, what.reads), cells, {what, needs_merge});
  return needs_merge ? add_merge(into, results, cells, what) : results;
}

operand add_total(builder& into, std::span<const operand> arrays, summary kind,
                  statistic_source what) {
  // All real types have states of one form, so those of doubles merge them all.
  const statistic merging = what(target_of(into), kind, dtype::float64, 0);
  if (arrays.empty()) {
    constexpr double unread = 0;
    const operand none = with_axis(add_scalar(into, dtype::float64, &unread), 0, 0);
    return picked(add_statistic(into, none, {dims(1, grouping::whole)}, merging), 0, 0);
  }
  std::pmr::vector<operand> parts(arena_of(into));
  parts.reserve(arrays.size());
  for (const operand& array : arrays) {
    const statistic own = what(target_of(into), kind, array.type, 0);
    const cell_layout cells(array.shape, {dims(array.rank(), grouping::whole)});
    const operand states =
        add_cells(into, add_conversion(into, array, own.reads), cells, {own, true});
    parts.push_back(add_reshape(into, states, dims(1, volume(states.shape))));
  }
  const operand states = add_concat(into, parts, 0);
  cell_layout all(states.shape, {dims(1, grouping::whole)});
  all.cell = dims(1, 1);
  return picked(add_merge(into, states, all, merging), 0, 0);
}

}  // namespace weft::detail
