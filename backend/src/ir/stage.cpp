// What all stages have in common.
#include "ir/stage.hpp"

#include "ir/limits.hpp"

namespace weft::detail {
namespace {

// Rows shorter than a few cache lines waste memory traffic; at a page they stream at full speed.
constexpr index_t least_row = 128;
constexpr index_t preferred_row = 1024;

// A task costs about as much as reading this many elements.
constexpr index_t longest_short_sample = 512;

}  // namespace

stage::stage(std::pmr::memory_resource* arena, std::string_view title, const dims& space)
    : name(title), domain(space), outputs(arena), inputs(arena), paddings(arena) {
  wishes.granule = wishes.least = wishes.preferred = dims(space.rank(), 1);
  prefer_rows_of(domain);
}

void stage::prefer_rows_of(const dims& shape) {
  index_t inner = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    wishes.least[axis] = inner >= least_row ? 1 : ceil_div(least_row, inner);
    wishes.preferred[axis] = inner >= preferred_row ? 1 : ceil_div(preferred_row, inner);
    inner *= std::max<index_t>(shape[axis], 1);
  }
}

void stage::pad(const limit& padding) {
  const bool has_rising = !paddings.empty() && paddings.back().rising_run > 0;
  paddings.insert(paddings.end() - (has_rising ? 1 : 0), padding);
  port& lengths = inputs.emplace_back();
  lengths.value = padding.lengths;
  lengths.map = per_axis<axis_map>(domain.rank(), {});
  lengths.offset = dims(1, 0);
}

const port& stage::output_for(value_id written) const {
  return *std::ranges::find(outputs, written, &port::value);
}

bool stage::has_short_steps() const {
  if (paddings.empty() || paddings.back().batch_axis < 0 || !is_plain(paddings.back()))
    return false;
  const limit& end = paddings.back();
  return end.rising_run > 0 || volume(domain) <= longest_short_sample * domain[end.batch_axis];
}

double stage::cycles() const {
  double total = cost.cycles;
  for (const index_t extent : domain) total *= static_cast<double>(extent);
  return total;
}

}  // namespace weft::detail
