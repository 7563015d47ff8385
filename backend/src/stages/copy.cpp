// The copy stage, and the mask, which is a copy that fills its padding.
#include "stages/copy.hpp"

#include "stages/loop.hpp"

#include <weft/backend/abi/number.hpp>

#include <cstring>

namespace weft::detail {
namespace {

class copy_stage final : public stage {
 public:
  copy_stage(std::pmr::memory_resource* arena, std::string_view label, const operand& x)
      : stage(arena, label, x.shape) {
    kind = role::copy;
    inputs.reserve(2);  // A mask adds its lengths.
    inputs.emplace_back(x);
  }

  void run(const task& work) const override {
    std::byte* to = work.address(output);
    std::byte* from = work.address(inputs[0]);
    if (to != from) {
      work.call.copy_box(work.live, to, output.strides, from, inputs[0].strides,
                         output.element_bytes);
    }
    fill_padding(work, domain.rank(), output, signature.data());
  }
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

stage& make_copy(graph& stages, std::string_view name, const operand& x, dtype type) {
  if (type == x.type) return stages.make<copy_stage>(name, x);
  const dtype read_as = compute_type(x.type);
  if (x.type != read_as && type != read_as) {
    return make_copy(stages, name, add_conversion(stages, x, read_as), type);
  }
  const loop_body body{conversion_kernel(stages.target, type, x.type), type, 0, false, name};
  operand input = x;
  input.kind = input_kind::streamed;
  return stages.make<loop_stage>(body, x.shape, std::span(&input, 1));
}

void fill_padding(const task& work, int rank, const port& output, const void* element) {
  if (work.live == work.extent) return;
  dims slab(shape_span(work.extent).first(static_cast<std::size_t>(rank)));
  for (int axis = 0; axis < rank; ++axis) {
    slab[axis] = work.extent[axis] - work.live[axis];
    work.call.copy_box(slab, work.address(output) + work.live[axis] * output.strides[axis],
                       output.strides, static_cast<std::byte*>(const_cast<void*>(element)), {},
                       output.element_bytes);
    slab[axis] = work.live[axis];
  }
}

padded_operand add_conversion(graph& stages, padded_operand x, dtype type) {
  if (x.type == type) return x;
  static_cast<operand&>(x) = stages.add(make_copy(stages, "cast", x, type), type, x.shape);
  return x;
}

operand add_mask(graph& stages, const padded_operand& x, double fill) {
  stage& mask = make_copy(stages, "mask", x, x.type);
  mask.identify(element_bits(x.type, fill));
  for (const limit& padding : x.padding) mask.pad(padding);
  return stages.add(mask, x.type, x.shape);
}

}  // namespace weft::detail
