// The stage that makes random numbers from their row-major positions.
#include "kernels/random/random.hpp"
#include "ir/builder.hpp"
#include "ir/task.hpp"
#include "kernels/walk.hpp"

#include <cstring>

namespace weft::detail {
namespace {

class random_stage final : public stage {
 public:
  random_stage(std::pmr::memory_resource* arena, distribution kind_of_numbers, random_kernel kernel,
               const operand& key)
      : stage(arena, kind_of_numbers == distribution::uniform ? "random_uniform" : "random_normal",
              key.shape),
        kernel_(kernel) {
    inputs.emplace_back(key);
    cost.cycles = kind_of_numbers == distribution::uniform ? 1 : 2.5;
  }

  bool equals(const stage& other) const override {
    return static_cast<const random_stage&>(other).kernel_ == kernel_;
  }

  void run(const task& work) const override {
    const dims positions = dense_strides(domain);
    const dims& to = work.strides(outputs[0]);
    index_t first = 0;
    for (int axis = 0; axis < domain.rank(); ++axis) first += work.first[axis] * positions[axis];
    walk outer = walk::over(work.extent, positions, to);
    const walk_axis run = outer.take_best([&](walk_axis each) {
      return positions[each.axis] == 1 && to[each.axis] == outputs[0].element_bytes ? 1 : 0;
    });
    outer.for_each([&] {
      work.call([=, this, given = work.address(inputs[0]),
                 position = first + outer.offset(positions),
                 numbers = work.address(outputs[0]) + outer.offset(to)] {
        std::uint64_t key = 0;
        std::memcpy(&key, given, sizeof key);
        kernel_(key, position, run.extent, numbers);
      });
    });
  }

 private:
  random_kernel kernel_;
};

}  // namespace

operand add_random(builder& into, distribution kind, dtype type, shape_span shape,
                   const operand& key) {
  const random_kernel kernel = random_kernel_for(target_of(into), kind, type);
  return into.add(into.make<random_stage>(kind, kernel, broadcast(key, shape)), type, shape);
}

}  // namespace weft::detail
