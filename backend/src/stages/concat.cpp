// The stage that lays parts end to end.
#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {
namespace {

class concat_stage final : public stage {
 public:
  concat_stage(std::pmr::memory_resource* arena, const dims& shape, std::span<const operand> parts,
               int axis)
      : stage(arena, "concat", shape), ends_(arena), axis_(axis) {
    inputs.reserve(parts.size());
    index_t end = 0;
    for (const operand& part : parts) {
      if (part.shape[axis] == 0) continue;
      port& through = inputs.emplace_back(part);
      through.opaque_axes = 1U << axis;
      const auto count = static_cast<std::size_t>(axis) + 1;
      halo* const halos = std::pmr::polymorphic_allocator<halo>(arena).allocate(count);
      std::uninitialized_fill_n(halos, count, halo{1, end, -end});
      through.halos = halos;
      ends_.push_back(end += part.shape[axis]);
    }
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const concat_stage&>(other);
    return twin.axis_ == axis_ && twin.ends_ == ends_;
  }

  void run(const task& work) const override {
    const index_t box_end = work.first[axis_] + work.extent[axis_];
    index_t start = 0;
    for (std::size_t k = 0; k < inputs.size(); start = ends_[k++]) {
      task piece = work;
      piece.first[axis_] = std::max(start, work.first[axis_]);
      piece.extent[axis_] = std::min(ends_[k], box_end) - piece.first[axis_];
      if (piece.extent[axis_] <= 0) continue;
      const dims& strides = work.strides(inputs[k]);
      const index_t skipped = piece.first[axis_] - start - work.held_from(inputs[k], axis_);
      work.call.copy_box(piece.extent, piece.address(outputs[0]), work.strides(outputs[0]),
                         piece.address(inputs[k]) + skipped * strides[axis_], strides,
                         outputs[0].element_bytes);
    }
  }

  /// Adds its own parts to those of a concat that takes all of its result.
  void lend_parts(const builder& into, std::pmr::vector<operand>& parts) const {
    for (std::size_t k = 0; k < inputs.size(); ++k)
      parts.emplace_back(into.read_by(*this, inputs[k])).shape[axis_] =
          ends_[k] - (k == 0 ? 0 : ends_[k - 1]);
  }

  int axis() const { return axis_; }

 private:
  std::pmr::vector<index_t> ends_;
  int axis_;
};

}  // namespace

operand add_concat(builder& into, std::span<const operand> parts, int axis) {
  dims shape = parts[0].shape;
  shape[axis] = 0;
  for (const operand& part : parts) shape[axis] += part.shape[axis];
  std::pmr::vector<operand> pieces(drafts_of(into));
  pieces.reserve(parts.size());
  for (const operand& part : parts) {
    const auto* inner = dynamic_cast<const concat_stage*>(into[part.value].producer);
    if (inner != nullptr && inner->axis() == axis && part == into.whole(part.value)) {
      inner->lend_parts(into, pieces);
    } else {
      pieces.push_back(part);
    }
  }
  auto& concat = into.make<concat_stage>(shape, pieces, axis);
  return into.add(concat, parts[0].type, shape, into[parts[0].value].element_bytes);
}

}  // namespace weft::detail
