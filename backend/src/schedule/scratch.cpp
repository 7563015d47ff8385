// Lays out a plan's one block of scratch, and points every port at its memory.
#include "schedule/schedule.hpp"

#include <limits>

namespace weft::detail {
namespace {

constexpr index_t cache_line = 64;

// Smaller buffers can come in thousands, and are not worth the search for a gap.
constexpr index_t least_reused_bytes = 1024;

/// Returns `total`, and moves it past `bytes` more.
index_t reserve(index_t& total, index_t bytes) {
  return std::exchange(total, total + round_up(bytes, cache_line));
}

struct tenancy {
  value_id id;
  int first_pass;
  int last_pass;
};

/// The passes in which each buffer, or a value that borrows it, is in use.
std::pmr::vector<tenancy> tenancies_of(const graph& stages) {
  std::pmr::vector<tenancy> tenancies(stages.arena);
  std::pmr::vector<int> position(stages.values.size(), -1, stages.arena);
  for (const stage* each : stages.stages) {
    const value_id home = stages.home_of(each->output.value);
    if (stages[home].where != place::buffer) continue;
    int& at = position[static_cast<std::size_t>(home)];
    if (at < 0) {
      at = static_cast<int>(tenancies.size());
      tenancies.push_back({home, each->pass, each->pass});
    }
    tenancy* held = &tenancies[static_cast<std::size_t>(at)];
    // Any stage may consult lengths, port or no port, and the next run compares its own with them.
    if (each->kind == role::check) *held = {home, 0, std::numeric_limits<int>::max()};
    for (const stage* reader : stages[each->output.value].readers) {
      held->last_pass = std::max(held->last_pass, reader->pass);
    }
  }
  return tenancies;
}

/// Puts each buffer in the first gap that is free throughout its passes. Returns the end.
index_t lay_out_buffers(graph& stages, index_t start) {
  std::pmr::vector<tenancy> placed(stages.arena);  // In the order of their offsets
  const std::pmr::vector<tenancy> tenancies = tenancies_of(stages);
  for (const tenancy& next : tenancies) {
    value& buffer = stages[next.id];
    buffer.memory.strides = dense_strides(buffer.memory.shape, buffer.element_bytes);
    if (buffer.bytes() < least_reused_bytes) buffer.offset = reserve(start, buffer.bytes());
  }
  index_t end = start;
  for (const tenancy& next : tenancies) {
    value& buffer = stages[next.id];
    if (buffer.bytes() < least_reused_bytes) continue;
    const index_t bytes = round_up(buffer.bytes(), cache_line);
    buffer.offset = start;
    for (const tenancy& other : placed) {
      if (other.last_pass < next.first_pass || next.last_pass < other.first_pass) continue;
      const value& neighbour = stages[other.id];
      if (buffer.offset + bytes <= neighbour.offset) break;
      buffer.offset =
          std::max(buffer.offset, round_up(neighbour.offset + neighbour.bytes(), cache_line));
    }
    const auto offset_of = [&](const tenancy& each) { return stages[each.id].offset; };
    placed.insert(std::ranges::upper_bound(placed, buffer.offset, {}, offset_of), next);
    end = std::max(end, buffer.offset + bytes);
  }
  return end;
}

index_t lay_out_thread(graph& stages, pass& laid) {
  index_t bytes = 0;
  index_t workspace = 0;
  for (stage* each : laid.stages) {
    workspace = std::max(workspace, each->workspace_bytes);
    each->memo_offset = reserve(bytes, each->memo_bytes);
    value& result = stages[each->output.value];
    if (result.where != place::tile) continue;
    const dims shape = tile_shape(result.memory.shape, each->output, each->cuts, laid.loops);
    result.memory.strides = dense_strides(shape, result.element_bytes);
    result.offset = reserve(bytes, volume(shape) * result.element_bytes);
  }
  laid.workspace_offset = reserve(bytes, workspace);
  return bytes;
}

}  // namespace

index_t lay_out_shared_scratch(graph& stages) {
  index_t packed = 0;
  for (stage* each : stages.stages) each->packed_offset = reserve(packed, each->packed_bytes);
  return lay_out_buffers(stages, packed);
}

index_t lay_out_thread_scratch(graph& stages, wave_list& waves) {
  index_t most = 0;
  for (wave& within : waves) {
    for (pass& each : within.passes) {
      within.thread_bytes = std::max(within.thread_bytes, lay_out_thread(stages, each));
    }
    most = std::max(most, within.thread_bytes * within.threads);
  }
  return most;
}

void bind_ports(graph& stages, std::byte* scratch) {
  for (stage* each : stages.stages) {
    for_each_port(*each, [&](port& through) {
      const value& home = stages[stages.home_of(through.value)];
      const dims& strides = home.memory.strides;
      index_t start = 0;
      for (int axis = 0; axis < through.offset.rank(); ++axis) {
        start += through.offset[axis] * strides[axis];
      }
      for (const axis_map& map : through.map) {
        through.strides.push_back(map.axis < 0 ? 0 : map.step * strides[map.axis]);
      }
      through.leading_stride = strides[0];
      if (home.where == place::tile) {
        through.tile_offset = home.offset + start;
      } else if (home.where == place::buffer) {
        through.base = scratch + home.offset + start;
      } else if (home.memory.data != nullptr) {
        through.base = home.memory.data + start;
      }
    });
  }
}

}  // namespace weft::detail
