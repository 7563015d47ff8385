// Random trees with static extents, against the reference evaluator.
#include "support/testing.hpp"

#include "dsl/static/random_tree.hpp"

// Each tree takes seconds to compile. To try others, set these.
#ifndef FIRST_SEED
#define FIRST_SEED 0
#define SEEDS 8
#endif

namespace weft::test {
namespace {

TEST_CASE("random static trees match the reference, and most are routines") {
  CHECK(check_static_trees<FIRST_SEED, SEEDS>() > SEEDS / 2);
}

}  // namespace
}  // namespace weft::test
