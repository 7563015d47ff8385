// Threads: equal bits, nesting, executors, denormals and exceptions.
#include "support/testing.hpp"

#include <atomic>
#include <cfenv>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

namespace weft::test {
namespace {

constexpr index_t many = 1 << 20;

void on_new_threads(int count, const std::function<void(int)>& task) {
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back(task, index);
}

/// Installs an executor for the length of a test.
struct executor_scope {
  explicit executor_scope(executor replacement) { set_executor(std::move(replacement)); }
  executor_scope(const executor_scope&) = delete;
  executor_scope& operator=(const executor_scope&) = delete;
  ~executor_scope() { restore_executor(); }
};

/// `number` times 2^20, by a sum that is large enough to be shared out.
double parallel_sum(double number) {
  return eval({.threads = 4}, sum(broadcast_to(number, {many})))();
}

TEST_CASE("a sum has the same bits on 1, 2 and 7 threads", "[core]") {
  const tensor<float, 1> pattern({4}, {1e8, 1, -1e8, 1});
  const tensor<float, 1> cancelling = reshape(broadcast_to(pattern, {many / 4, 4}), {many});
  const auto noise = random_tensor<double>({many}, 1);
  for (const std::string& name : instruction_sets()) {
    const auto on = [&](int threads) {
      const auto [a, b] =
          eval({.threads = threads, .instruction_set = name}, sum(cancelling), sum(noise));
      return std::vector<double>{a(), b()};
    };
    INFO(name);
    CHECK(on(2) == on(1));
    CHECK(on(7) == on(1));
  }
  CHECK(explain({.threads = 7}, sum(noise)).threads > 2);
}

TEST_CASE("four threads evaluate one expression at once", "[core]") {
  const auto y = layer_norm(
      gemm2(random_tensor<float>({200, 64}, 1), random_tensor<float>({64, 64}, 2)), 1, 0);
  const std::vector<double> expected = values_of(eval({.threads = 1}, y));
  std::atomic<int> right = 0;
  on_new_threads(4, [&](int) {
    for (int round = 0; round < 5; ++round) {
      right += values_of(eval({.threads = 3, .tile_bytes = 4096}, y)) == expected ? 1 : 0;
    }
  });
  CHECK(right == 20);
}

TEST_CASE("evaluations from four threads share one pool") {
  std::mutex guard;
  std::set<std::thread::id> seen;
  const auto noted = scalar_function([&](double number) {
    const std::scoped_lock lock(guard);
    seen.insert(std::this_thread::get_id());
    return number;
  });
  set_executor({});
  on_new_threads(4, [&](int) { eval({.threads = 8}, sum(noted(broadcast_to(1.0, {200'000})))); });
  restore_executor();
  CHECK(seen.size() < 4 + std::thread::hardware_concurrency());
}

TEST_CASE("an evaluation may start inside a task of another", "[core]") {
  const auto nested =
      scalar_function([](double number) { return number == 0 ? 0 : parallel_sum(number); });
  tensor<double, 1> x({100'000});
  x(0) = x(40'000) = x(70'000) = x(99'000) = 1;
  const auto tree = sum(nested(x));
  const options mode{.threads = 4, .tile_bytes = 4096};
  REQUIRE(explain(mode, tree).threads == 4);
  CHECK(eval(mode, tree)() == 4 * many);
}

TEST_CASE("a replaced executor gets all parallel work, and no small work", "[core]") {
  std::vector<int> calls;
  const executor_scope scope([&](int count, const std::function<void(int)>& task) {
    calls.push_back(count);
    while (count > 0) task(--count);  // Tasks may run one by one, in any order.
  });
  CHECK(eval({.threads = 4}, sum(broadcast_to(1.0, {100})))() == 100);
  CHECK(eval({.threads = 1}, sum(broadcast_to(1.0, {many})))() == many);
  CHECK(calls.empty());
  CHECK(parallel_sum(1) == many);
  CHECK(calls == std::vector{4});

  tensor<double, 0> total;
  plan earlier = prepare({.threads = 3}, into(total, sum(broadcast_to(2.0, {many}))));
  restore_executor();
  CHECK(parallel_sum(1) == many);
  earlier.run();
  CHECK(total() == 2 * many);
  CHECK(calls == std::vector{4, 3});
}

TEST_CASE("the caller finishes what a failing executor leaves", "[core]") {
  const int started = GENERATE(0, 1);
  const executor_scope scope([&](int, const std::function<void(int)>& task) {
    on_new_threads(started, task);
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
  });
  CHECK(parallel_sum(3) == 3 * many);
}

#if defined(__x86_64__) || defined(__aarch64__)
bool keeps_denormals() {
  volatile float tiny = 1e-40F;
  return std::bit_cast<std::uint32_t>(tiny * 2) != 0;
}

TEST_CASE("flush_denormals holds on every worker, and only during the run", "[core]") {
  std::atomic<int> left_flushing = 0;
  const executor_scope scope([&](int count, const std::function<void(int)>& task) {
    on_new_threads(count, [&](int index) {
      task(index);
      if (!keeps_denormals()) ++left_flushing;
    });
  });
  const int threads = GENERATE(1, 4);
  const auto weights = broadcast_to(1e-40F, {many});
  const auto survivors = [&](bool flush) {
    const auto scaled = eval({.threads = threads, .flush_denormals = flush}, weights * 1e30F);
    return many - std::ranges::count(scaled, 0.0F);
  };
  CHECK(survivors(true) == 0);
  CHECK(keeps_denormals());
  CHECK(left_flushing == 0);
  CHECK(survivors(false) == many);

  const auto throws = scalar_function([](float) -> float { throw std::domain_error("always"); });
  CHECK_THROWS_AS(eval({.threads = threads, .flush_denormals = true}, throws(weights)),
                  std::domain_error);
  CHECK(keeps_denormals());
  CHECK(left_flushing == 0);
}

TEST_CASE("the caller keeps its floating-point flags, and gains those of every worker", "[core]") {
  const executor_scope scope(on_new_threads);
  const options mode{.threads = GENERATE(1, 4), .flush_denormals = GENERATE(false, true)};
  tensor<float, 1> x = broadcast_to(2.0F, {many});
  tensor<float, 1> out({many});
  std::feclearexcept(FE_ALL_EXCEPT);
  volatile float huge = 1e30F;
  huge = huge * huge;
  eval(mode, into(out, 1 / x));
  CHECK(std::fetestexcept(FE_OVERFLOW | FE_DIVBYZERO) == FE_OVERFLOW);
  x(many - 1) = 0;
  eval(mode, into(out, 1 / x));
  CHECK(std::fetestexcept(FE_OVERFLOW | FE_DIVBYZERO) == (FE_OVERFLOW | FE_DIVBYZERO));
}
#endif

TEST_CASE("an exception on a worker reaches the caller and leaves the plan usable", "[core]") {
  std::optional<executor_scope> only_workers;
  if (GENERATE(false, true)) only_workers.emplace(on_new_threads);
  const auto picky = scalar_function([](float number) {
    if (number < 0) throw std::domain_error("negative");
    return number + 1;
  });
  tensor<float, 1> x({100'000});
  tensor<float, 0> total;
  plan prepared = prepare({.threads = 4, .tile_bytes = 4096}, into(total, sum(picky(x))));
  REQUIRE(explain(prepared).threads == 4);
  x(30'000) = x(99'999) = -1;
  CHECK_THROWS_AS(prepared.run(), std::domain_error);
  x(30'000) = x(99'999) = 1;
  prepared.run();
  CHECK(total() == 100'002);
}

}  // namespace
}  // namespace weft::test
