// Walks the cells of a reduction in batches, hands them to its arithmetic and writes the results.
//
// A cell's elements always reach the arithmetic in row-major order, through a buffer if their
// strides demand it. So results do not depend on layout, tiles or threads.
#include "stages/reduction.hpp"

#include "kernels/walk.hpp"

#include <numeric>

namespace weft::detail {
namespace {

constexpr index_t capacity = reducer::capacity;
constexpr index_t max_fields = 6;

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
  index_t from_stride;
  std::byte* to;
  index_t to_stride;
};

/// The cells of this width that are read by columns at a time; whole cache lines of them if it can.
index_t cells_across(index_t width) {
  const index_t most = capacity / width;
  const index_t unit = 16 / std::gcd<index_t>(16, width);
  return most < unit ? most : most / unit * unit;
}

class reduction_stage final : public stage {
 public:
  reduction_stage(std::pmr::memory_resource* arena, const operand& x, const reduction& spec,
                  index_t element_bytes)
      : stage(arena, spec.name, x.shape),
        spec_(spec),
        reducer_(*spec.arithmetic),
        batch_bytes_(round_up(capacity * reducer_.state_bytes(), 64)) {
    inputs.emplace_back(x);
    granule = spec.cell;
    scalar = spec.scalar;
    flops_per_index = spec.reads_states ? 0 : 1;
    cycles_per_index = spec.reads_states || spec.scalar ? 4 : 0.25;
    const int first = spec.fields > 1 ? 1 : 0;
    for (int axis = 0; axis < domain.rank(); ++axis) {
      output.map.push_back({first + axis, spec.repeats[axis], spec.cell[axis]});
      if (spec.repeats[axis] > 1) repeating_axis = axis;
    }
    identify(spec.arithmetic, spec.how.epsilon,
             static_cast<index_t>(spec.how.kind) << 3 | index_t{spec.writes_states} << 2 |
                 index_t{spec.by_columns} << 1 | index_t{spec.empty});
    buffer_elements_ = spec.reads_states ? 0 : std::min(max_cell_elements, volume(domain));
    workspace_bytes = 3 * batch_bytes_ + results_bytes + buffer_elements_ * element_bytes;
  }

  void run(const task& work) const override {
    cell_grid all{work.extent, work.extent, work.address(inputs[0]), work.address(output)};
    split(work, all, 0);
  }

 private:
  static constexpr index_t results_bytes = max_fields * capacity * 8;

  std::byte* batch(const task& work) const { return work.workspace; }
  std::byte* column_batch(const task& work) const { return work.workspace + batch_bytes_; }
  std::byte* saved(const task& work) const { return work.workspace + 2 * batch_bytes_; }
  std::byte* results(const task& work) const { return work.workspace + 3 * batch_bytes_; }
  std::byte* buffer(const task& work) const { return results(work) + results_bytes; }

  /// Sorts the cells on each axis into full ones, one that an edge cuts short, and empty ones.
  void split(const task& work, cell_grid& grid, int axis) const {
    if (axis == domain.rank()) return reduce(work, grid);
    const index_t cell = spec_.cell[axis];
    const index_t live = work.live[axis];
    const index_t full = cell == 1 ? live : live / cell;
    const index_t started = full + (full * cell < live ? 1 : 0);
    std::byte* const from = grid.from;
    std::byte* const to = grid.to;
    const auto part = [&](index_t first, index_t end, index_t extent) {
      if (first == end) return;
      grid.counts[axis] = end - first;
      grid.extent[axis] = spec_.empty ? 0 : extent;
      grid.from = from + first * cell * inputs[0].strides[axis];
      grid.to = to + first * output.strides[axis];
      split(work, grid, axis + 1);
    };
    part(0, full, cell);
    part(full, started, live - full * cell);
    if (live < work.extent[axis]) part(started, ceil_div(work.extent[axis], cell), 0);
  }

  void reduce(const task& work, const cell_grid& grid) const {
    const int last = domain.rank() - 1;
    const bool by_columns = spec_.by_columns && volume(grid.extent) > 0;
    dims steps = inputs[0].strides;
    for (int axis = 0; axis <= last; ++axis) steps[axis] *= spec_.cell[axis];

    dims counts = grid.counts;
    if (by_columns) counts[last] = 1;
    walk outer = walk::over(counts, steps, output.strides);
    const walk_axis along =
        by_columns
            ? walk_axis{last, grid.counts[last]}
            : outer.take_best([](walk_axis each) { return std::min(each.extent, capacity / 16); });
    const index_t most = by_columns ? cells_across(grid.extent[last]) : capacity;
    outer.for_each([&] {
      for (index_t done = 0; done < along.extent; done += most) {
        const cell_run cells{
            std::min(most, along.extent - done),
            grid.from + outer.offset(steps) + done * steps[along.axis], steps[along.axis],
            grid.to + outer.offset(output.strides) + done * output.strides[along.axis],
            output.strides[along.axis]};
        if (spec_.reads_states) {
          merge_states(work, grid.extent, cells);
        } else if (by_columns) {
          reduce_columns(work, grid.extent, cells);
        } else {
          reduce_rows(work, grid.extent, cells);
        }
        write(work, cells);
      }
    });
  }

  void reduce_rows(const task& work, const dims& extent, const cell_run& cells) const {
    const port& input = inputs[0];
    const index_t size = input.element_bytes;
    const index_t length = volume(extent);
    walk inside = walk::over(extent, input.strides);
    if (length <= 1 ||
        (inside.rank() == 1 && input.strides[inside.take_innermost().axis] == size)) {
      return take_rows(work, 0, cells.count, cells.from, cells.from_stride, length);
    }
    dims box = extent;
    dims strides = input.strides;
    box.insert(0, 0);
    strides.insert(0, cells.from_stride);
    for (index_t done = 0; done < cells.count; done += box[0]) {
      box[0] = std::min(buffer_elements_ / length, cells.count - done);
      work.call.copy_box(box, buffer(work), dense_strides(box, size),
                         cells.from + done * cells.from_stride, strides, size);
      take_rows(work, done, box[0], buffer(work), length * size, length);
    }
  }

  void reduce_columns(const task& work, dims extent, const cell_run& cells) const {
    const port& input = inputs[0];
    const index_t size = input.element_bytes;
    const int last = domain.rank() - 1;
    const index_t width = std::exchange(extent[last], 1);
    const index_t columns = cells.count * width;
    const index_t rows = volume(extent);
    std::byte* states = width == 1 ? batch(work) : column_batch(work);
    const auto take_columns = [&](index_t first, index_t count, std::byte* data, index_t stride) {
      work.call([=, this] { reducer_.reduce_columns(states, first, count, data, stride, rows); });
    };

    walk inside = walk::over(extent, input.strides);
    if (inside.rank() <= 1 && input.strides[last] == size) {
      take_columns(0, columns, cells.from, input.strides[inside.take_innermost().axis]);
    } else {
      for (index_t done = 0; done < columns; done += extent[last]) {
        extent[last] = std::min(buffer_elements_ / rows, columns - done);
        work.call.copy_box(extent, buffer(work), dense_strides(extent, size),
                           cells.from + done * input.strides[last], input.strides, size);
        take_columns(done, extent[last], buffer(work), extent[last] * size);
      }
    }
    if (width == 1) return;
    start(work, cells.count);
    work.call([=, this, groups = batch(work), one = saved(work)] {
      for (index_t group = 0, column = 0; column < columns; ++group) {
        for (const index_t end = column + width; column < end; ++column) {
          reducer_.save(states, column, one);
          reducer_.merge(groups, group, one);
        }
      }
    });
  }

  void merge_states(const task& work, const dims& extent, const cell_run& cells) const {
    start(work, cells.count);
    if (volume(extent) == 0) return;
    walk inside = walk::over(extent, inputs[0].strides);
    const walk_axis parts = inside.take_innermost();
    const index_t stride = inputs[0].strides[parts.axis];
    inside.for_each([&] {
      const std::byte* first = cells.from + inside.offset(inputs[0].strides);
      work.call([=, this, states = batch(work)] {
        for (index_t part = 0; part < parts.extent; ++part) {
          for (index_t cell = 0; cell < cells.count; ++cell) {
            reducer_.merge(states, cell, first + part * stride + cell * cells.from_stride);
          }
        }
      });
    });
  }

  void take_rows(const task& work, index_t first, index_t count, const std::byte* data,
                 index_t stride, index_t length) const {
    work.call([=, &arithmetic = reducer_, states = batch(work)] {
      arithmetic.reduce_rows(states, first, count, data, stride, length);
    });
  }

  /// Sets states to those of empty groups.
  void start(const task& work, index_t count) const {
    take_rows(work, 0, count, work.workspace, 0, 0);
  }

  void write(const task& work, const cell_run& cells) const {
    std::byte* states = batch(work);
    if (spec_.writes_states) {
      return work.call([=, this] {
        for (index_t cell = 0; cell < cells.count; ++cell) {
          reducer_.save(states, cell, cells.to + cell * cells.to_stride);
        }
      });
    }
    work.call([=, this, count = cells.count, to = results(work)] {
      reducer_.finish(states, count, spec_.how, to);
    });
    const index_t size = output.element_bytes;
    for (index_t part = 0; part < spec_.fields; ++part) {
      std::byte* to = cells.to + part * output.leading_stride;
      std::byte* from = results(work) + part * capacity * size;
      if (repeating_axis < 0) {
        work.call.copy({to, 0, cells.to_stride}, {from, 0, size}, 1, cells.count, size);
      } else {
        const index_t repeats = spec_.repeats[repeating_axis];
        work.call.copy({to, cells.to_stride, output.strides[repeating_axis] / repeats},
                       {from, size, 0}, cells.count, repeats, size);
      }
    }
  }

  reduction spec_;
  const reducer& reducer_;
  index_t batch_bytes_;
  index_t buffer_elements_ = 0;
};

}  // namespace

operand add_reduction(graph& stages, const padded_operand& x, const reduction& spec) {
  stage& reducing = stages.make<reduction_stage>(x, spec, stages[x.value].element_bytes);
  for (const limit& padding : x.padding) reducing.pad(padding);
  dims shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = ceil_div(shape[axis], spec.cell[axis]) * spec.repeats[axis];
  }
  if (spec.writes_states) {
    return stages.add(reducing, dtype::uint8, shape, spec.arithmetic->state_bytes());
  }
  if (spec.fields > 1) shape.insert(0, spec.fields);
  return stages.add(reducing, spec.result, shape);
}

}  // namespace weft::detail
