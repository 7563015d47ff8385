// The stage that walks the cells of a statistic in batches, and hands them to its accumulator.
//
// A cell's elements always reach the accumulator in row-major order, through a buffer if their
// strides demand it. So results do not depend on layout, tiles or threads.
#include "kernels/row_fetcher.hpp"
#include "kernels/walk.hpp"
#include "stages/cells.hpp"
#include "support/mechanisms.hpp"

#include <numeric>

namespace weft::detail {
namespace {

constexpr index_t cells_worth_a_call = 32;

// A run of cells with fewer elements is copied together with the next ones.
constexpr index_t elements_worth_a_run = 64;

// Setting up a batch costs about as much as copying so many elements into a buffer. With more,
// even a few columns are read where they lie.
constexpr index_t elements_worth_a_batch = 256;
constexpr index_t least_columns_in_place = 4;

/// Cells that all have the same extents.
struct cell_grid {
  dims first;  ///< In cells, from the task's first
  dims counts;
  dims extent;
};

/// At most a batch of cells: runs of them along `inner`, one for each step on `outer`.
struct cell_run {
  index_t count() const { return inner.extent * outer.extent; }

  walk_axis inner;
  walk_axis outer;
  std::byte* from;
  const dims& steps;  ///< The bytes from cell to cell, on each axis
  const index_t* lengths;
};

/// The cells of this width that are read by columns at a time; whole cache lines of them if it can.
index_t cells_across(index_t width) {
  constexpr index_t floats_in_a_line = 16;
  const index_t most = batch_capacity / width;
  const index_t unit = floats_in_a_line / std::gcd(floats_in_a_line, width);
  return most < unit ? most : most / unit * unit;
}

/// So many cells, each so many samples and places on the padded axis further on.
struct padded_run {
  index_t count;
  index_t samples;
  index_t places;
};

/// Counts the live elements of cells that span `extent` places, with so many `within` each. The
/// first cell belongs to `sample`, and begins at the place `start`.
void write_lengths(index_t* to, const staircase steps, index_t sample, index_t start,
                   index_t extent, index_t within, const padded_run outer, const padded_run inner) {
  for (index_t j = 0; j < outer.count; ++j, sample += outer.samples, start += outer.places) {
    staircase live{steps.lengths, steps.rises, steps.start + start,
                   std::min(extent, steps.most - start)};
    if (inner.samples == 0 && inner.places == 0) {
      to = std::fill_n(to, inner.count, live[sample] * within);
      continue;
    }
    for (index_t i = 0; i < inner.count; ++i, live.start += inner.places)
      *to++ = live[sample + i * inner.samples] * within;
  }
}

class statistic_stage final : public stage {
 public:
  statistic_stage(std::pmr::memory_resource* arena, const operand& x, const cell_layout& cells,
                  const cell_output& output, bool merges)
      : stage(arena, merges ? "merge" : output.what().name, cells.domain),
        cells_(cells),
        output_(output),
        arithmetic_(*output.what().arithmetic),
        merges_(merges),
        buffer_elements_(merges ? 0 : std::min(max_cell_elements, volume(domain))) {
    const bool is_scalar = output.what().scalar;
    kind = role::statistic;
    inputs.emplace_back(x);
    outputs.emplace_back().map = output.map(cells.cell);
    wishes.granule = cells.cell;
    cost = {
        .flops = merges ? 0 : 1, .cycles = merges || is_scalar ? 4 : 0.25, .is_scalar = is_scalar};
    needs.workspace = 3 * output.batch_bytes() + output.spare_bytes() + lengths_bytes +
                      buffer_elements_ * size_of(x.type);
    if (cells.by_columns && volume(cells.cell) < volume(domain)) prefer_runs_of_cells();
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const statistic_stage&>(other);
    return twin.cells_ == cells_ && twin.output_ == output_ && twin.merges_ == merges_;
  }

  void run(const task& work) const override {
    cell_grid all{work.extent, work.extent, work.extent};
    split(work, all, 0);
  }

 private:
  static constexpr index_t lengths_bytes = batch_capacity * sizeof(index_t);

  std::byte* batch(const task& work) const { return work.workspace; }
  std::byte* column_batch(const task& work) const { return batch(work) + output_.batch_bytes(); }
  std::byte* saved(const task& work) const { return column_batch(work) + output_.batch_bytes(); }
  std::byte* spare(const task& work) const { return saved(work) + output_.batch_bytes(); }
  std::byte* lengths(const task& work) const { return spare(work) + output_.spare_bytes(); }
  std::byte* buffer(const task& work) const { return lengths(work) + lengths_bytes; }

  void prefer_runs_of_cells() {
    const tile_wishes for_elements = wishes;
    dims counts = domain;
    for (int axis = 0; axis < domain.rank(); ++axis)
      counts[axis] = ceil_div(domain[axis], cells_.cell[axis]);
    prefer_rows_of(counts);
    wishes.least = for_elements.least;
  }

  /// Sorts the cells on each axis into full ones, one that an edge cuts short, and empty ones.
  void split(const task& work, cell_grid& grid, int axis) const {
    if (axis == domain.rank()) return take(work, grid);
    const index_t cell = cells_.cell[axis];
    const index_t live = work.live[axis];
    const index_t full = cell == 1 ? live : live / cell;
    const index_t started = full + (full * cell < live ? 1 : 0);
    const auto part = [&](index_t first, index_t end, index_t extent) {
      if (first == end) return;
      grid.first[axis] = first;
      grid.counts[axis] = end - first;
      grid.extent[axis] = cells_.empty ? 0 : extent;
      split(work, grid, axis + 1);
    };
    part(0, full, cell);
    part(full, started, live - full * cell);
    if (live < work.extent[axis]) part(started, ceil_div(work.extent[axis], cell), 0);
  }

  /// Takes from `others` the axes of a batch: the inner one and, if that leaves room, one more.
  std::pair<walk_axis, walk_axis> batch_axes(walk& others, const dims& steps,
                                             const dims& to_strides, index_t length) const {
    const auto continuing = [&](walk& from, walk_axis inner) {
      return from.take_best([&](walk_axis each) {
        return 2 * inner.extent <= batch_capacity && walk::joins(to_strides, each.axis, inner) ? 1
                                                                                               : 0;
      });
    };
    walk_axis inner = others.take_best([&](walk_axis each) {
      const bool is_enough =
          each.extent >= cells_worth_a_call ||
          (each.extent >= least_columns_in_place && each.extent * length >= elements_worth_a_batch);
      return cells_.by_columns && steps[each.axis] == inputs[0].element_bytes && is_enough ? 1 : 0;
    });
    if (inner.extent == 1) {
      walk trial = others;
      const walk_axis last = trial.take_innermost();
      const index_t cells = last.extent * continuing(trial, last).extent;
      const bool is_enough =
          cells >= cells_worth_a_call && cells * length >= elements_worth_a_batch;
      inner = is_enough ? others.take_innermost()
                        : others.take_best([](walk_axis each) { return each.extent; });
    }
    return {inner, continuing(others, inner)};
  }

  void take(const task& work, const cell_grid& grid) const {
    const int last = domain.rank() - 1;
    const bool is_empty = volume(grid.extent) == 0;
    const bool is_wide = cells_.width > 1 && !is_empty;
    const bool is_uneven = work.steps != nullptr && !is_empty;
    const bound_port& results = work.bound(outputs[0]);
    dims steps = work.strides(inputs[0]);
    std::byte* from = work.address(inputs[0]);
    std::byte* to = work.address(outputs[0]);
    for (int axis = 0; axis <= last; ++axis) {
      from += grid.first[axis] * (steps[axis] *= cells_.cell[axis]);
      to += grid.first[axis] * results.strides[axis];
    }
    // As strides, these count a cell's sample and its place on the padded axis.
    dims samples, places;
    if (is_uneven) samples[paddings.back().batch_axis] = places[paddings.back().axis] = 1;
    dims counts = grid.counts;
    if (is_wide) counts[last] = 1;
    walk others = walk::over(counts, steps, results.strides, samples, places);
    walk_axis inner, outer;
    if (is_wide) {
      inner = {last, grid.counts[last]};
    } else {
      std::tie(inner, outer) =
          batch_axes(others, steps, results.strides, std::max<index_t>(volume(grid.extent), 1));
    }
    const index_t across =
        std::min(inner.extent, is_wide ? cells_across(grid.extent[last]) : batch_capacity);
    const index_t down = batch_capacity / across;
    walk outside = others.take_slower(steps, outer.extent > 1 ? outer : inner);
    const auto take_batch = [&](index_t i, index_t j) {
      const auto offset = [&](const dims& strides) {
        return outside.offset(strides) + others.offset(strides) + i * strides[inner.axis] +
               j * strides[outer.axis];
      };
      cell_run cells{{inner.axis, std::min(across, inner.extent - i)},
                     {outer.axis, std::min(down, outer.extent - j)},
                     from + offset(steps),
                     steps,
                     nullptr};
      if (is_uneven) cells.lengths = measure(work, grid, cells, offset(samples), offset(places));
      set_states(work, grid.extent, cells);
      output_.write(
          work.call, batch(work), cells.count(),
          {to + offset(results.strides), results.field_stride, results.strides[inner.axis]},
          spare(work));
    };
    outside.for_each([&] {
      for (index_t j = 0; j < outer.extent; j += down) {
        for (index_t i = 0; i < inner.extent; i += across)
          others.for_each([&] { take_batch(i, j); });
      }
    });
  }

  void set_states(const task& work, const dims& extent, const cell_run& cells) const {
    if (volume(extent) == 0) return start(work, cells.count());
    if (merges_) return merge_states(work, extent, cells);
    if (cells_.width > 1) return take_wide_columns(work, extent, cells);
    take_cells(work, batch(work), extent, cells);
  }

  bool changes_length(walk_axis along) const {
    return along.axis == paddings.back().batch_axis || along.axis == paddings.back().axis;
  }

  /// How many elements of each cell come before its sample's padding.
  const index_t* measure(const task& work, const cell_grid& grid, const cell_run& cells,
                         index_t sample, index_t place) const {
    const auto [batch_axis, axis] = std::pair(paddings.back().batch_axis, paddings.back().axis);
    auto* const first = reinterpret_cast<index_t*>(lengths(work));
    const index_t extent = grid.extent[axis], within = volume(grid.extent) / extent;
    const auto run_along = [&](walk_axis each) {
      return padded_run{each.extent, each.axis == batch_axis ? 1 : 0,
                        each.axis == axis ? cells_.cell[axis] : 0};
    };
    work.call([=, steps = *work.steps, own = grid.first[batch_axis] + sample,
               start = (grid.first[axis] + place) * cells_.cell[axis],
               outer = run_along(cells.outer), inner = run_along(cells.inner)] {
      write_lengths(first, steps, own, start, extent, within, outer, inner);
    });
    return first;
  }

  /// Hands each cell over as one row or one column: where it lies if it can, or else from a buffer.
  void take_cells(const task& work, std::byte* states, const dims& extent,
                  const cell_run& cells) const {
    const dims& strides = work.strides(inputs[0]);
    const index_t size = inputs[0].element_bytes, length = volume(extent),
                  count = cells.inner.extent;
    const index_t between = cells.steps[cells.inner.axis];
    const bool by_columns = cells_.by_columns;
    const bool runs_are_even = cells.lengths != nullptr && !changes_length(cells.inner);
    // Gives the accumulator `held` cells for each step on `runs`.
    const auto hand_over = [&](index_t first, const std::byte* from, index_t stride, index_t held,
                               walk_axis runs = {}, window_steps windows = {}) {
      const bool share_a_length = runs_are_even && held <= count;
      // The strips are made inside, since a copy of fresh ones would wait for their stores.
      work.call([=, &arithmetic = arithmetic_, lengths = cells.lengths,
                 run_stride = cells.steps[runs.axis]] {
        for (index_t j = 0, at = first; j < runs.extent; ++j, at += held) {
          const index_t most = share_a_length ? lengths[at] : length;
          const index_t* const each = share_a_length || lengths == nullptr ? nullptr : lengths + at;
          const strips part{from + j * run_stride, stride, most, held, each, windows};
          if (by_columns && most > 0) {
            arithmetic.take_columns(states, at, part);
          } else {
            arithmetic.take_rows(states, at, part);  // Only rows may be empty.
          }
        }
      });
    };
    walk inside = walk::over(extent, strides);
    const index_t within = strides[inside.take_innermost().axis];
    const bool is_readable =
        by_columns ? between == size || count == 1 : within == size || length == 1;
    const bool is_brief = count * length < elements_worth_a_run && cells.outer.extent > 1;
    const bool is_plain = inside.rank() == 0 && is_readable;
    const window_steps windows =
        is_plain ? window_steps{} : as_windows(inside, strides, within, cells);
    if ((is_plain || windows.runs > 0) && !is_brief)
      return hand_over(0, cells.from, by_columns ? within : between, count, cells.outer, windows);
    const index_t across = std::min(buffer_elements_ / length, count);
    const index_t down = across < count ? 1 : buffer_elements_ / length / count;
    for (index_t j = 0; j < cells.outer.extent; j += down) {
      for (index_t i = 0; i < count; i += across) {
        const walk_axis inner{cells.inner.axis, std::min(across, count - i)},
            outer{cells.outer.axis, std::min(down, cells.outer.extent - j)};
        fill_buffer(work, extent,
                    {inner, outer, cells.from + i * between + j * cells.steps[outer.axis],
                     cells.steps, nullptr});
        const index_t held = inner.extent * outer.extent;
        hand_over(j * count + i, buffer(work), (by_columns ? held : length) * size, held);
      }
    }
  }

  /// How to read cells where they lie, as windows, if they can be. Their innermost elements are
  /// `within` bytes apart, and `runs` walks the rest.
  window_steps as_windows(walk runs, const dims& strides, index_t within,
                          const cell_run& cells) const {
    const index_t size = inputs[0].element_bytes, between = cells.steps[cells.inner.axis];
    // What lies between the starts of windows must be theirs, or another thread may be writing it.
    const bool skips = between == 2 * size && within == size;
    if (!cells_.by_columns || output_.what().scalar || output_.what().sums_in_float ||
        cells.lengths != nullptr || cells.inner.extent < least_window_columns || runs.rank() > 1 ||
        (between != size && !skips))
      return {};
    const walk_axis outer = runs.take_innermost();
    return {outer.extent, strides[outer.axis], skips};
  }

  void fill_buffer(const task& work, const dims& extent, const cell_run& cells) const {
    dims box, strides;
    const auto add = [&](index_t count, index_t stride) {
      if (count > 1) box.push_back(count), strides.push_back(stride);
    };
    const auto add_cells = [&] {
      for (const walk_axis each : {cells.outer, cells.inner})
        add(each.extent, cells.steps[each.axis]);
    };
    if (!cells_.by_columns) add_cells();
    for (int axis = 0; axis < extent.rank(); ++axis)
      add(extent[axis], work.strides(inputs[0])[axis]);
    if (cells_.by_columns) add_cells();
    // The copy goes back and forth, from which the hardware cannot tell where the next batch lies.
    constexpr index_t longest_fetch = 8 << 10;
    const index_t advance = cells.outer.extent * cells.steps[cells.outer.axis];
    if (advance <= longest_fetch && is_on(mechanism::column_prefetch))
      row_fetcher(cells.from + 2 * advance, 0, advance).fetch(advance);
    const index_t size = inputs[0].element_bytes;
    work.call.copy_box(box, buffer(work), dense_strides(box, size), cells.from, strides, size);
  }

  /// Takes each column by itself, and then merges those of each cell.
  void take_wide_columns(const task& work, dims extent, const cell_run& cells) const {
    const index_t width = std::exchange(extent.back(), 1);
    const index_t columns = cells.count() * width;
    std::byte* const states = column_batch(work);
    take_cells(work, states, extent,
               {{cells.inner.axis, columns}, {}, cells.from, work.strides(inputs[0]), nullptr});
    start(work, cells.count());
    work.call([=, this, groups = batch(work), held = saved(work), count = cells.count()] {
      const index_t size = arithmetic_.state_bytes();
      arithmetic_.save(states, columns, held, size);
      for (index_t k = 0; k < width; ++k)
        arithmetic_.merge(groups, 0, count, held + k * size, width * size);
    });
  }

  void merge_states(const task& work, const dims& extent, const cell_run& cells) const {
    start(work, cells.count());
    const dims& strides = work.strides(inputs[0]);
    walk inside = walk::over(extent, strides);
    const walk_axis parts = inside.take_innermost();
    inside.for_each([&] {
      for (index_t j = 0; j < cells.outer.extent; ++j) {
        const block states{cells.from + inside.offset(strides) + j * cells.steps[cells.outer.axis],
                           strides[parts.axis], cells.steps[cells.inner.axis]};
        work.call([=, this, groups = batch(work), count = cells.inner.extent] {
          for (index_t part = 0; part < parts.extent; ++part)
            arithmetic_.merge(groups, j * count, count, states.at(part, 0).data,
                              states.column_stride);
        });
      }
    });
  }

  /// Sets states to those of empty groups.
  void start(const task& work, index_t count) const {
    work.call([=, this, states = batch(work)] {
      arithmetic_.take_rows(states, 0, {states, 0, 0, count});
    });
  }

  cell_layout cells_;
  cell_output output_;
  const accumulator& arithmetic_;
  bool merges_;
  index_t buffer_elements_;
};

}  // namespace

operand add_cells(builder& into, const padded_operand& x, const cell_layout& cells,
                  const cell_output& output, bool merges) {
  stage& added = into.make<statistic_stage>(x, cells, output, merges);
  // An empty batch still has a cell, but no length to read.
  for (const limit& padding : cells.empty ? per_axis<limit>{} : x.padding) added.pad(padding);
  if (added.has_short_steps() && cells.width == 1 && !output.what().scalar &&
      !output.what().sums_in_float) {
    // What is live of a cell must be the start of it.
    const int axis = added.paddings.back().axis;
    added.takes_steps = cells.cell[axis] == 1 ||
                        volume(shape_span(cells.cell).first(static_cast<std::size_t>(axis))) == 1;
  }
  return into.add(added, output.type(), output.shape(cells), output.element_bytes());
}

}  // namespace weft::detail
