// Several results at once: they share a loop, or their passes share the threads. Either way,
// every input counts as read before any destination is written.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

#include <numeric>

namespace weft::test {
namespace {

// Large enough for several tiles, and no multiple of a vector.
constexpr index_t count = 70'003;

const std::array modes{options{.threads = 1}, options{.threads = 3},
                       options{.threads = 2, .tile_bytes = 9000}, options{.fuse = false}};

template <class Formula>
void check_each(const auto& actual, const Formula& formula, double tolerance = 1e-6) {
  const auto expected = [&](const shape_t<1>& i) { return formula(i[0]); };
  check_close(values_of(eval(actual)), tabulate(actual.shape(), expected), tolerance);
}

TEST_CASE("results in place see the old values of one another", "[core]") {
  const auto old_m = random_tensor<float>({count}, 1);
  const auto old_w = random_tensor<float>({count}, 2);
  for (const options& mode : modes) {
    INFO(describe(mode));
    auto m = old_m;
    auto w = old_w;
    tensor<float16, 1> half({count});
    const auto new_m = m * 0.5 + 1;
    const auto new_w = w - new_m;
    eval(mode, into(m, new_m), into(w, new_w), into(half, new_w));
    check_each(m, [&](index_t i) { return old_m(i) * 0.5 + 1; });
    check_each(w, [&](index_t i) { return old_w(i) - (old_m(i) * 0.5 + 1); });
    check_each(half, [&](index_t i) { return double{float16(w(i))}; }, 0);
  }
}

TEST_CASE("a result may overwrite what another reads at other indices", "[core]") {
  const auto old = random_tensor<float>({count + 300}, 1);
  for (const options& mode : modes) {
    INFO(describe(mode));
    auto x = old;
    tensor<float, 1> y({count});
    const auto head = slice(x, 0, 0, count);
    const auto tail = slice(x, 0, 300, count + 300);
    const auto first = reshape(slice(x, 0, 300, 301), shape_t<0>{});
    eval(mode, into(tail, tail * 2), into(y, head + tail * first));
    check_each(tail, [&](index_t i) { return 2 * old(i + 300); });
    check_each(y, [&](index_t i) { return old(i) + double{old(i + 300)} * old(300); });
  }
}

TEST_CASE("independent tensors wake the threads once", "[core]") {
  std::vector<tensor<float, 1>> arrays;
  arrays.reserve(20);
  for (unsigned k = 0; k < 20; ++k)
    arrays.push_back(random_tensor<float>({k % 2 == 0 ? 150'000 : 9}, k));
  double squares = 0;
  for (const auto& array : arrays) {
    for (const double each : array) squares += each * each;
  }

  int wakings = 0;
  set_executor([&](int tasks, const std::function<void(int)>& task) {
    ++wakings;
    while (tasks > 0) task(--tasks);
  });
  const double norm = eval({.threads = 3}, global_norm(arrays))();
  restore_executor();
  CHECK(wakings == 1);
  check_close({norm}, {std::sqrt(squares)}, 1e-12);
}

TEST_CASE("a pass waits for an earlier one that reads its destination", "[core]") {
  // Their shapes differ, so the sum and the update cannot share a pass.
  const auto old = random_tensor<float>({4 * count}, 1, 0, 1);
  const double expected = std::accumulate(old.begin(), old.end(), 0.0);
  auto x = old;
  tensor<float, 0> total;
  const auto rows = view(x.data(), {count, 4});
  set_executor([](int tasks, const std::function<void(int)>& task) {
    while (tasks > 0) task(--tasks);  // The later pass would go first if it could.
  });
  eval({.threads = 3}, into(total, sum(x)), into(rows, rows + 1));
  restore_executor();
  check_close({total()}, {expected}, 1e-6);
  check_each(x, [&](index_t i) { return old(i) + 1; });
}

}  // namespace
}  // namespace weft::test
