// Compares an expression with the reference evaluator.
#pragma once

#include "support/testing.hpp"

#include <weft/reference.hpp>

namespace weft::test {

/// In every mode. On one instruction set, threads and tiles must not change a bit.
template <expression E>
void check_reference(const E& tree, double tolerance = 1e-5) {
  const std::vector<double> expected = values_of(reference(tree));
  std::vector<double> usual;
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    const std::vector<double> actual = values_of(eval(mode, tree));
    check_close(actual, expected, tolerance);
    if (mode.threads == 0) usual = actual;
    if (mode.fuse) check_close(actual, usual, 0);
  }
}

}  // namespace weft::test
