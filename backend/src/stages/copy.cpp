// The copy stage, and the mask, which is a copy that fills its padding.
#include "stages/copy.hpp"

#include "kernels/walk.hpp"
#include "stages/loop.hpp"

#include <weft/backend/abi/number.hpp>

#include <cstring>

namespace weft::detail {
namespace {

class copy_stage final : public stage {
 public:
  /// `fill` holds the bytes of the element that goes in the padding.
  copy_stage(std::pmr::memory_resource* arena, std::string_view title, const operand& x,
             std::uint64_t fill = 0)
      : stage(arena, title, x.shape), fill_(fill) {
    kind = role::copy;
    inputs.reserve(2);  // A mask adds its lengths.
    inputs.emplace_back(x);
  }

  bool equals(const stage& other) const override {
    return static_cast<const copy_stage&>(other).fill_ == fill_;
  }

  void run(const task& work) const override {
    const port& output = outputs[0];
    std::byte* to = work.address(output);
    std::byte* from = work.address(inputs[0]);
    if (to != from) {
      work.call.copy_box(work.live, to, work.strides(output), from, work.strides(inputs[0]),
                         output.element_bytes);
    }
    fill_padding(work, domain.rank(), output, &fill_);
    if (work.steps != nullptr && volume(work.live) > 0) fill_steps(work);
  }

 private:
  void fill_steps(const task& work) const {
    const limit& end = paddings.back();
    const dims& strides = work.strides(outputs[0]);
    const index_t size = outputs[0].element_bytes;
    dims others = work.live;
    const index_t samples = std::exchange(others[end.batch_axis], 1);
    others[end.axis] = 1;
    walk outer = walk::over(others, strides);
    const index_t run =
        outer.take_best([&](walk_axis each) { return strides[each.axis] == size ? 1 : 0; }).extent;
    outer.for_each([&] {
      const block runs{work.address(outputs[0]) + outer.offset(strides), strides[end.batch_axis],
                       strides[end.axis]};
      work.call([=, this, to = stepped_block{runs, samples, run, *work.steps},
                 fill = work.call.copying().fill_steps] { fill(to, &fill_, size); });
    });
  }

  std::uint64_t fill_;
};

/// The bytes of `number` as an element.
std::uint64_t element_bits(dtype type, double number) {
  std::uint64_t bits = 0;
  visit_dtype(type, [&]<class T>(T) {
    const T element = number_as<T>("sequence_mask", number);
    std::memcpy(&bits, &element, sizeof element);
  });
  return bits;
}

}  // namespace

stage& make_copy(builder& into, std::string_view name, const operand& x, dtype type) {
  if (type == x.type) return into.make<copy_stage>(name, x);
  const dtype read_as = compute_type(x.type);
  if (x.type != read_as && type != read_as) {
    return make_copy(into, name, add_conversion(into, x, read_as), type);
  }
  return make_conversion_loop(into, name, x, conversion_kernel(target_of(into), type, x.type));
}

operand with_spare_room(builder& into, const operand& x, index_t spare) {
  const int last = x.rank() - 1;
  dims room = x.shape;
  room[last] = spare;
  const operand filled = add_concat(into, std::array{x, zeros_of(into, x.type, room)}, last);
  return sliced(filled, last, 0, x.shape[last], 1);
}

void fill_with_zeros(const task& work, const port& output, const dims& box) {
  static constinit double zero = 0;  // Its bits are a zero of any type.
  work.call.copy_box(box, work.address(output), work.strides(output),
                     reinterpret_cast<std::byte*>(&zero), {}, output.element_bytes);
}

void fill_padding(const task& work, int rank, const port& output, const void* element) {
  if (work.live == work.extent) return;
  dims slab(shape_span(work.extent).first(static_cast<std::size_t>(rank)));
  for (int axis = 0; axis < rank; ++axis) {
    slab[axis] = work.extent[axis] - work.live[axis];
    work.call.copy_box(slab, work.address(output) + work.live[axis] * work.strides(output)[axis],
                       work.strides(output), static_cast<std::byte*>(const_cast<void*>(element)),
                       {}, output.element_bytes);
    slab[axis] = work.live[axis];
  }
}

padded_operand add_conversion(builder& into, padded_operand x, dtype type) {
  if (x.type == type) return x;
  static_cast<operand&>(x) = into.add(make_copy(into, "cast", x, type), type, x.shape);
  return x;
}

operand add_mask(builder& into, const padded_operand& x, double fill) {
  stage& mask = into.make<copy_stage>("mask", x, element_bits(x.type, fill));
  for (const limit& padding : x.padding) mask.pad(padding);
  mask.takes_steps = mask.has_short_steps();
  return into.add(mask, x.type, x.shape);
}

}  // namespace weft::detail
