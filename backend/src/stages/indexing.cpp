// The stages that read positions from a tensor: the check of lengths and indices, and gather.
#include "graph/graph.hpp"
#include "kernels/copy.hpp"
#include "kernels/walk.hpp"

#include <cmath>
#include <cstring>

namespace weft::detail {
namespace {

// Longer than any axis, and far enough from overflow to be scaled.
constexpr index_t longest = index_t{1} << 58;

/// Turns numbers of any type into int64, and throws at the first that is out of range.
class check_stage final : public stage {
 public:
  static constexpr index_t unbounded = -1;

  /// Indices must stay below `bound`; lengths are `unbounded`.
  check_stage(std::pmr::memory_resource* arena, std::string_view who, const operand& x,
              index_t bound)
      : stage(arena, bound == unbounded ? "check lengths" : "check indices", x.shape),
        who_(who),
        type_(x.type),
        bound_(bound) {
    kind = role::check;
    granule = domain;  // One task, so that the error always names the first fault.
    inputs.emplace_back(x);
    identify(bound);
  }

  void run(const task& work) const override {
    auto* results = reinterpret_cast<index_t*>(work.address(output));
    const std::byte* numbers = work.address(inputs[0]);
    visit_dtype(type_, [&]<class T>(T number) {
      index_t position = 0;
      walk each = walk::over(domain, inputs[0].strides);
      each.for_each([&] {
        std::memcpy(&number, numbers + each.offset(inputs[0].strides), sizeof number);
        results[position] = checked(static_cast<double>(number), position);
        ++position;
      });
    });
  }

 private:
  index_t checked(double number, index_t position) const {
    if (bound_ == unbounded) {
      if (number < 0 || !std::isfinite(number)) {
        fail(who_, "the length at index ", position, " is ", number,
             "; lengths must be finite and not negative");
      }
    } else if (number < 0 || number >= static_cast<double>(bound_)) {
      fail(who_, "index ", number, " at position ", position, " is outside [0, ", bound_, ")");
    }
    return static_cast<index_t>(std::min(number, static_cast<double>(longest)));
  }

  std::string_view who_;
  dtype type_;
  index_t bound_;
};

/// Its domain is the result's shape and then the table's selected axis, which it folds away.
class gather_stage final : public stage {
 public:
  gather_stage(std::pmr::memory_resource* arena, target_id target, const operand& table,
               const operand& indices)
      : stage(arena, "gather", table.shape), copy_(block_copier_for(target)) {
    const int selected = domain.rank() - 1;
    inputs.emplace_back(table);
    inputs.emplace_back(indices);
    granule[selected] = domain[selected];
    cycles_per_index /= static_cast<double>(domain[selected]);
    dims result = domain;
    result.erase(selected);
    prefer_rows_of(result);
    for (int axis = 0; axis < selected; ++axis) output.map.push_back({.axis = axis, .step = 1});
    output.map.push_back({});
  }

  void run(const task& work) const override {
    const port& table = inputs[0];
    const port& indices = inputs[1];
    const int selected = domain.rank() - 1;
    dims lookups(selected, 1);
    dims entry(selected, 1);
    for (int axis = 0; axis < selected; ++axis) {
      (indices.map[axis].axis >= 0 ? lookups : entry)[axis] = work.extent[axis];
    }
    std::byte* to = work.address(output);
    std::byte* from = work.address(table);
    const std::byte* positions = work.address(indices);
    walk each = walk::over(lookups, indices.strides, output.strides);
    each.for_each([&] {
      const index_t index =
          *reinterpret_cast<const index_t*>(positions + each.offset(indices.strides));
      copy_box(copy_, entry, to + each.offset(output.strides), output.strides,
               from + index * table.strides[selected], table.strides, output.element_bytes);
    });
  }

 private:
  block_copier copy_;
};

operand add_check(graph& stages, std::string_view who, const operand& x, index_t bound) {
  return stages.add(stages.make<check_stage>(who, x, bound), dtype::int64, x.shape);
}

}  // namespace

padded_operand add_padding(graph& stages, std::string_view who, padded_operand x,
                           const operand& lengths, int axis) {
  const operand checked = add_check(stages, who, lengths, check_stage::unbounded);
  const int batch_axis = axis == 0 ? 1 : 0;
  x.padding.push_back({.lengths = checked.value,
                       .batch_axis = x.shape[batch_axis] == 1 ? -1 : batch_axis,
                       .axis = axis});
  return x;
}

operand add_gather(graph& stages, const operand& table, const operand& indices, int axis) {
  operand positions = add_check(stages, "gather", indices, table.shape[axis]);
  operand source = table;
  const index_t entries = source.shape.erase(axis);
  const axis_map entry_map = source.map.erase(axis);
  for (int k = 0; k < indices.rank(); ++k) source = with_axis(source, axis + k, indices.shape[k]);
  const dims shape = source.shape;
  source.shape.push_back(std::max<index_t>(entries, 1));
  source.map.push_back(entry_map);
  while (positions.rank() < source.rank() - axis) {
    positions = with_axis(positions, positions.rank(), 1);
  }
  positions = broadcast(positions, source.shape);
  return stages.add(stages.make<gather_stage>(stages.target, source, positions), table.type, shape);
}

}  // namespace weft::detail
