// The printed graph and schedule, and that the verifier notices a broken schedule.
#include "support/testing.hpp"

#include "runtime/plan_body.hpp"
#include "support/verify.hpp"

#include <sstream>

namespace weft::test {
namespace {

detail::plan_ptr main_pipeline(const options& settings) {
  const tensor<float, 3> x({4, 128, 256});
  const tensor<float, 2> w({256, 256});
  const tensor<float, 1> gamma({256}), beta({256});
  const tensor<int, 1> lengths({4});
  tensor<float, 3> out({4, 128, 256});
  const auto y = gemm2(x, constant(w)) |
                 group_norm(gamma, beta, {.num_groups = 8, .axis = -1, .batch_axes = 2}) |
                 sequence_mask(lengths, {.axis = 1});
  return detail::make_plan(settings, detail::purpose::explain, [&](detail::builder& graph) {
    detail::lower_sinks(graph, into(out, y));
  });
}

TEST_CASE("a graph and its schedule print", "[core]") {
  const auto body = main_pipeline({.threads = 1, .tile_bytes = 256 << 10});
  std::ostringstream graph, schedule;
  graph << *body->plan().of;
  schedule << body->plan();
  CHECK(graph.str() == R"(gemm2 over [4, 128, 256, 256]
  writes %3[i0, i1, i2]
  reads %1[i0, i1, i3] %2[i3, i2]
moments over [4, 128, 256]
  writes %4[0, i0, i1, i2 / 32]
  reads %3[i0, i1, i2]
group_norm over [4, 128, 256]
  writes %9[i0, i1, i2]
  reads %3[i0, i1, i2] %4[0, i0, i1, i2 / 32] %4[1, i0, i1, i2 / 32] %4[2, i0, i1, i2 / 32] %6[0, 0, i2] %8[0, 0, i2]
check lengths over [4]
  writes %11[i0]
  reads %10[i0]
mask over [4, 128, 256]
  writes %12[i0, i1, i2]
  reads %9[i0, i1, i2] %11[0]
into over [4, 128, 256]
  writes %13[i0, i1, i2]
  reads %12[i0, i1, i2]
)");
  // The sizes of the tiles depend on the instruction set.
  for (const char* piece :
       {"i1 up to %11: %3 in tiles", "%4 in tiles", "%9 in %13", "into (idle)"}) {
    CAPTURE(schedule.str(), piece);
    CHECK(schedule.str().find(piece) != std::string::npos);
  }
}

/// What the verifier says of a schedule, or nothing.
std::string complaint(std::string_view step, const detail::schedule& plan) {
  try {
    verify(step, plan);
  } catch (const std::logic_error& thrown) {
    return thrown.what();
  }
  return {};
}

TEST_CASE("the verifier refuses a broken schedule", "[core]") {
  const auto body = main_pipeline({.threads = 1, .fuse = false});
  detail::schedule broken = body->plan();
  CHECK(complaint("find_streams", broken).empty());
  const detail::value_id product = broken.passes[1].stages[0]->outputs[0].value;

  SECTION("passes out of order") {
    std::swap(broken.passes[1], broken.passes[2]);
    broken.number_passes();
    CHECK(complaint("form_passes", broken).find("reads from a later one") != std::string::npos);
  }
  SECTION("a tile that outlives its pass") {
    broken[product].where = detail::place::tile;
    CHECK(complaint("place_values", broken).find("in its own pass") != std::string::npos);
  }
  SECTION("buffers that overlap") {
    for (detail::value_slot& each : broken.values) each.offset = 0;
    CHECK(complaint("lay_out_buffers", broken).find("do not overlap") != std::string::npos);
  }
}

}  // namespace
}  // namespace weft::test
