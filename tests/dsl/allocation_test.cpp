// What weft takes from the heap, measured by replacing `operator new`.
#include "support/testing.hpp"

#include "dsl/counted_heap.hpp"

namespace weft::test {
namespace {

template <class Action>
long allocations_of(const Action& action) {
  const long before = heap.calls;
  action();
  return heap.calls - before;
}

/// Leaves a pool's own allocations, made whenever it likes, out of the counts.
struct serial_executor {
  serial_executor() {
    set_executor([](int count, const std::function<void(int)>& task) {
      for (int index = 0; index < count; ++index) task(index);
    });
  }
  serial_executor(const serial_executor&) = delete;
  serial_executor& operator=(const serial_executor&) = delete;
  ~serial_executor() { restore_executor(); }
};

auto pipeline(const tensor<float, 3>& x, const tensor<float, 2>& w, const tensor<int, 1>& lengths) {
  return gemm2(x, constant(w)) | group_norm(2, 1, {.num_groups = 8, .axis = -1, .batch_axes = 2}) |
         sequence_mask(lengths, {.axis = 1});
}

TEST_CASE_METHOD(serial_executor, "running a plan allocates nothing, even the first time") {
  const auto y = pipeline(random_tensor<float>({3, 50, 40}, 1), random_tensor<float>({40, 64}, 2),
                          tensor<int, 1>({3}, {50, 0, 17}));
  tensor<float, 3> out(y.shape());
  tensor<bool, 0> ok;
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    plan prepared;
    CHECK(allocations_of([&] { prepared = prepare(mode, into(out, y), into(ok, all_finite(y))); }) >
          0);
    CHECK(allocations_of([&] { prepared.run(); }) == 0);
    CHECK(std::exchange(ok(), false));
  }
}

TEST_CASE_METHOD(serial_executor, "a step with narrow weights and a cache allocates nothing") {
  const auto w = quantize(random_tensor<float>({64, 64}, 1));
  tensor<float, 2> cache({8, 64});
  tensor<int, 0> position;
  const auto row = gemm2(slice_at(cache, 0, position, 1), w, {.precision = precision::int8});
  const plan step =
      prepare(into(slice_at(cache, 0, position, 1), row), into(position, position + 1));
  for (int token = 0; token < 8; ++token) CHECK(allocations_of([&] { step.run(); }) == 0);
  CHECK(position() == 8);
}

TEST_CASE_METHOD(serial_executor, "rebinding allocates nothing") {
  const tensor<float, 3> x({3, 50, 40}), other({3, 50, 40});
  auto prepared = prepare(pipeline(x, tensor<float, 2>({40, 64}), tensor<int, 1>({3})));
  CHECK(allocations_of([&] { prepared.rebind(x, other); }) == 0);
}

TEST_CASE("explaining allocates no scratch") {
  const auto huge = exp(broadcast_to(1.0F, {1 << 15, 1 << 15}));
  const long before = heap.peak_bytes = heap.live_bytes.load();
  CHECK(explain(gemm2(huge, transpose(huge, {1, 0})) | softmax({.axis = 0})).scratch_bytes >=
        4L << 30);
  CHECK(heap.peak_bytes - before < 1L << 20);
}

TEST_CASE_METHOD(serial_executor, "preparing a long plan takes under 6 KiB for each op") {
  const long ops = GENERATE(500, 1000, 2000);
  const tensor<float, 2> w({64, 64});
  any_expression<float, 2> x = tensor<float, 2>({8, 64});
  for (long layer = 0; layer < ops / 2; ++layer) x = relu(gemm2(x, w));
  const long before = heap.peak_bytes = heap.live_bytes.load();
  const auto prepared = prepare(x);
  CHECK((heap.peak_bytes - before) / ops < 6 << 10);
}

TEST_CASE("a small elementwise evaluation allocates nothing") {
  const tensor<float, 2> x({2, 2}, {1, 2, 3, 4});
  const tensor<float, 1> bias({2}, {-5, 0});
  tensor<float, 2> out({2, 2});
  CHECK(allocations_of([&] { eval(into(out, relu(x * 2 + bias))); }) == 0);
  CHECK(allocations_of([&] { out += x; }) == 0);
  CHECK(values_of(out) == std::vector<double>{1, 6, 4, 12});
}

TEST_CASE("the main pipeline fills 256 MiB with under 16 MiB more of heap") {
  tensor<int, 1> lengths({2048});
  std::ranges::fill(lengths, 100);
  const auto y = pipeline(tensor<float, 3>({2048, 128, 16}), tensor<float, 2>({16, 256}), lengths);
  const long before = heap.peak_bytes = heap.live_bytes.load();
  const auto out = eval({.threads = 2}, y);
  const long beyond = heap.peak_bytes - before - (256L << 20);
  CHECK(beyond >= 0);
  CHECK(beyond < 16L << 20);
  CHECK(out(2047, 99, 255) == 1);
  CHECK(out(2047, 100, 0) == 0);
}

TEST_CASE_METHOD(serial_executor, "running out of memory at any point throws and leaks nothing") {
  const options mode = GENERATE(options{}, options{.threads = 3, .tile_bytes = 1});
  const auto x = random_tensor<float>({2, 20, 8}, 1);
  const auto w = random_tensor<float>({8, 16}, 2);
  const auto everything = [&] {
    const auto y = pipeline(x, w, tensor<int, 1>({2}, {20, 3}));
    auto [out, norm] = eval(mode, y, global_norm(std::vector{y, y}));
    prepare(mode, into(out, y)).run();
    return norm() + out(0, 0, 0);
  };
  const double expected = everything();
  const long count = allocations_of(everything);
  REQUIRE(count > 10);
  for (long failing = 0; failing < count; ++failing) {
    CAPTURE(failing);
    const long before = heap.live_bytes;
    heap.failing_call = heap.calls + failing;
    // The standard library does without some buffers, such as the one for a stable sort.
    bool threw_or_coped = true;
    try {
      threw_or_coped = everything() == expected;
    } catch (const std::bad_alloc&) {
    }
    heap.failing_call = -1;
    const long leaked = heap.live_bytes - before;
    CHECK(threw_or_coped);
    CHECK(leaked == 0);
    CHECK(everything() == expected);
  }
}

}  // namespace
}  // namespace weft::test
