// The stage that computes elements from their indices.
#include "ir/builder.hpp"
#include "ir/task.hpp"
#include "kernels/walk.hpp"

namespace weft::detail {
namespace {

class generator_stage final : public stage {
 public:
  generator_stage(std::pmr::memory_resource* arena, std::string_view title, const dims& shape,
                  row_generator generator, const void* state)
      : stage(arena, title, shape), generator_(generator), state_(state) {
    cost.cycles = 1;
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const generator_stage&>(other);
    return twin.generator_ == generator_ && twin.state_ == state_;
  }

  void run(const task& work) const override {
    const int last = domain.rank() - 1;
    dims rows = work.extent;
    const index_t length = last < 0 ? 1 : rows.erase(last);
    dims index = work.first;
    std::byte* first_row = work.address(outputs[0]);
    walk each(rows, [](int, walk_axis) { return false; });
    each.for_each([&] {
      for (int axis = 0; axis < last; ++axis) index[axis] = work.first[axis] + each.index_on(axis);
      std::byte* row = first_row + each.offset(work.strides(outputs[0]));
      work.call([=, this] { generator_(state_, index.begin(), length, row); });
    });
  }

 private:
  row_generator generator_;
  const void* state_;
};

}  // namespace

operand add_generator(builder& into, std::string_view name, dtype type, shape_span shape,
                      row_generator generator, const void* state) {
  return into.add(into.make<generator_stage>(name, shape, generator, state), type, shape);
}

}  // namespace weft::detail
