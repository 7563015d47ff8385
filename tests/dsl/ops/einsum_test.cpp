// `einsum` against loops over all its subscripts.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/static/support.hpp"

namespace weft::test {
namespace {

TEST_CASE("einsum of one operand moves axes, sums, and takes diagonals") {
  const tensor<int, 2> x({2, 2}, {1, 2, 3, 4});
  check_values(einsum<"ii">(x), {5});
  check_values(einsum<"ji">(x), {1, 3, 2, 4});
  const auto y = random_tensor<float>({4, 3, 4}, 1);
  check_reference(einsum<"iji->ji">(y));
  check_reference(einsum<"... j -> ...">(y));
}

TEST_CASE("einsum of two operands is a product where it can be") {
  const auto q = random_tensor<float>({2, 3, 5, 7}, 1), k = random_tensor<float>({2, 1, 6, 7}, 2);
  const auto scores = q | einsum<"bhqd,bhkd->bhqk">(k);
  check_reference(scores);
  CHECK(explain(scores).gemm_flops == index_t{2} * 2 * 3 * 5 * 6 * 7);
  check_reference(einsum<"abcd,aefd->fb">(q, k));
  check_reference(einsum<"...qd,kd">(q, random_tensor<float>({4, 1}, 3)));
  check_reference(
      einsum<"ij,j->i">(random_tensor<int>({3, 4}, 4, -9, 9), random_tensor<int>({4}, 5, -9, 9)),
      0);
  CHECK_ERROR(einsum<"abcd,abcd">(q, k), "einsum", "subscript c is 6", "but 5");
}

TEST_CASE("einsum of three operands starts with the pair that leaves least") {
  const auto a = random_tensor<float>({30, 40}, 1), b = random_tensor<float>({40, 50}, 2);
  const auto chain = einsum<"ij,jk,k->i">(a, b, random_tensor<float>({50}, 3));
  check_reference(chain, 1e-4);
  CHECK(explain(chain).gemm_flops == index_t{2} * (40 * 50 + 30 * 40));
}

TEST_CASE("einsum, stack, prod and logsumexp join a routine") {
  const auto a = random_fixed<float, 3, 3>(1);
  check_routine(logsumexp(stack(einsum<"ij,kj">(a, a), transpose(a)), known<axes(0)>) *
                prod(sin(a)));
  STATIC_REQUIRE(static_shape<decltype(cumsum(a))> == shape_t<2>{3, 3});
  check_reference(argmax(cumsum(a)), 0);
}

}  // namespace
}  // namespace weft::test
