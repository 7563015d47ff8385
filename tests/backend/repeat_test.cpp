// A small `eval` that is repeated takes its last plan, and must be right whatever has changed.
#include "support/testing.hpp"

#include <weft/reference.hpp>

#include <thread>

namespace weft::test {
namespace {

/// Often enough to make a plan, keep one, and take that twice.
void check_repeatedly(const auto& destination, const auto& tree) {
  for (int turn = 0; turn < 4; ++turn) {
    const std::vector<double> expected = values_of(reference(tree));
    eval(into(destination, tree));
    check_close(values_of(reference(destination)), expected, 1e-5);
  }
}

TEST_CASE("a repeated eval follows its memory, shapes, numbers and overlaps", "[core]") {
  tensor<float, 1> memory = random_tensor<float>({400}, 1);
  const auto check = [&](index_t to, index_t a, index_t b, index_t side, float number,
                         double alpha) {
    CAPTURE(to, a, b, side, number, alpha);
    const auto at = [&](index_t first) { return view(&memory(first), {side, side}); };
    check_repeatedly(at(to), gemm2(at(a), transpose(at(b), {1, 0}), {.alpha = alpha}) + number);
  };
  check(0, 100, 200, 4, 0.5F, 0.25);
  check(300, 0, 100, 4, 0.5F, 0.25);
  check(300, 0, 100, 4, 0.25F, 0.25);
  check(300, 0, 100, 4, 0.25F, 0.125);
  check(300, 0, 100, 5, 0.25F, 0.125);
  check(300, 200, 200, 5, 0.25F, 0.125);
  check(300, 200, 100, 5, 0.25F, 0.125);
  check(200, 200, 100, 5, 0.25F, 0.125);
  check(203, 200, 100, 5, 0.25F, 0.125);
}

TEST_CASE("a kept plan holds no tensor, and sees new values of a constant") {
  const auto x = random_tensor<float>({2, 3}, 1);
  tensor<float, 2> out({2, 3});
  std::weak_ptr<const void> storage;
  for (unsigned seed = 2; seed < 5; ++seed) {
    tensor<float, 2> w = random_tensor<float>({3, 3}, seed);
    storage = w.share().owner();
    check_repeatedly(out.share(), gemm2(x, constant(w)));
    w(0, 0) = 7;
    check_repeatedly(out.share(), gemm2(x, constant(w)));
  }
  CHECK(storage.expired());
}

float hidden_factor = 1;

struct impure_op {
  static constexpr std::string_view name = "impure";
  static layout<float, 1> infer(const auto& x) { return {x.shape()}; }
  static auto expand(const auto& x) { return x * hidden_factor; }
};

TEST_CASE("an expansion of the user's is made anew each time") {
  const tensor<float, 1> x({1}, {1});
  tensor<float, 1> out({1});
  for (int turn = 0; turn < 5; ++turn) {
    hidden_factor += 1;
    eval(into(out, make_node(impure_op{}, x)));
    CHECK(out(0) == hidden_factor);
  }
}

TEST_CASE("a kept plan outlives the nodes that an expansion made", "[core]") {
  tensor<index_t, 1> out({2});
  check_repeatedly(out.share(), argmax(random_tensor<float>({2, 3, 4}, 1), axes(1, 2)));
}

TEST_CASE("a thread can evaluate after its kept plans are gone") {
  static const tensor<float, 2> x({1, 2}, {1, 2});
  static float total = 0;
  struct last_words {
    static void add() {
      for (int turn = 0; turn < 4; ++turn) total += eval(sum(x))();
    }
    ~last_words() { add(); }
  };
  std::thread([] {
    thread_local const last_words destroyed_last;
    destroyed_last.add();
  }).join();
  CHECK(total == 24);
}

}  // namespace
}  // namespace weft::test
