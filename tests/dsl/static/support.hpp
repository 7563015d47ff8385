// What the tests of static extents share.
#pragma once

#include "support/testing.hpp"

#include <weft/reference.hpp>

namespace weft::test {

template <class T, index_t... Extents>
auto random_fixed(unsigned seed, double low = -1, double high = 1) {
  return fixed<Extents...>(random_tensor<T>({(Extents * ...)}, seed, low, high));
}

/// Checks that a tree is a routine, and that it matches the reference on every instruction set.
template <expression E>
void check_routine(const E& tree, double tolerance = 1e-5) {
  tensor<element_of<E>, E::rank> result(tree.shape());
  STATIC_REQUIRE(evaluates_statically<decltype(into(result, tree))>);
  const std::vector<double> expected = values_of(reference(tree));
  for (const std::string& set : instruction_sets()) {
    INFO(set);
    std::ranges::fill(result, element_of<E>{});
    eval({.instruction_set = set}, into(result, tree));
    check_close(values_of(result), expected, tolerance);
  }
}

}  // namespace weft::test
