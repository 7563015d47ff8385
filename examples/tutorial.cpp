// The code of README.md and docs/tutorial.md, with a check after each step.
#include <weft/weft.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace {

bool pipeline() {
  weft::tensor<float, 3> x({32, 128, 256});  // [batch, time, features]
  weft::tensor<float, 2> w({256, 256});
  weft::tensor<float, 1> gamma({256}), beta({256});
  std::vector<int> lengths(32, 100);
  beta += 2;

  // clang-format off
  auto y = weft::gemm2(x, weft::constant(w))
         | weft::group_norm(gamma, beta, {.num_groups = 8, .axis = -1, .batch_axes = 2})
         | weft::sequence_mask(weft::view(lengths), {.axis = 1});
  weft::tensor<float, 3> out(y.shape());
  auto plan = weft::prepare(weft::into(out, y));  // packs w once
  plan.run();  // one threaded pass; padded rows are never multiplied
  // clang-format on
  const bool first_run = out(0, 99, 0) == 2 && out(0, 100, 0) == 0;

  weft::tensor<bool, 0> ok;
  plan = weft::prepare(weft::into(out, y), weft::into(ok, weft::all_finite(y)));
  lengths[0] = 50;
  plan.run();  // reads x and lengths afresh, and allocates nothing
  std::cout << weft::explain(plan);
  const bool second_run = ok() && out(0, 49, 0) == 2 && out(0, 50, 0) == 0;

  weft::tensor<float, 3> next_out(out.shape());
  plan.rebind(out, next_out);  // from now on the plan writes next_out
  plan.run();
  return first_run && second_run && next_out(0, 49, 0) == 2;
}

bool expressions() {
  weft::tensor<float, 2> a({2, 3}, {1, 2, 3, 4, 5, 6});
  auto centred = a - weft::mean(a, 1, weft::keepdims);   // nothing is computed yet
  weft::tensor<float, 2> b = weft::relu(centred) * 0.5;  // now it is
  b += 1;
  return b(0, 0) == 1 && b(1, 2) == 1.5F;
}

auto doubled(const weft::expression auto& x) { return x * 2; }  // not weft::tensor<float, 2> x

bool helpers() {
  weft::tensor<float, 1> x({1});
  const auto y = doubled(x);
  x(0) = 4;
  return weft::eval(y)(0) == 8;
}

bool borrowed_memory() {
  std::vector<float> data{1, 2, 3, 4, 5, 6};
  auto matrix = weft::view(data.data(), {2, 3});  // no copy; a third argument gives strides
  auto first_column = weft::slice(matrix, 1, 0, 1);
  weft::eval(weft::into(first_column, first_column * 10));  // data is now 10, 2, 3, 40, 5, 6
  return data == std::vector<float>{10, 2, 3, 40, 5, 6};
}

bool padding() {
  weft::tensor<float, 2> scores({2, 3}, {0, 0, 9, 1, 1, 1});
  weft::tensor<int, 1> lengths({2}, {2, 3});
  auto weights = weft::eval(weft::softmax(weft::ragged(scores, lengths, 1)));  // row 0: .5, .5, 0
  return weights(0, 0) == 0.5F && weights(0, 2) == 0 && std::abs(weights(1, 2) - 1 / 3.0F) < 1e-6F;
}

bool static_extents() {
  // clang-format off
  std::array<float, 8 * 32> input{}, output{};
  std::array<float, 32 * 32> weights{};
  auto small = weft::gemm2(weft::fixed<8, 32>(input), weft::fixed<32, 32>(weights))
             | weft::softmax(weft::known<weft::softmax_params{.axis = 0}>);
  static_assert(weft::static_shape<decltype(small)> == weft::shape_t<2>{8, 32});
  weft::eval(weft::into(weft::fixed<8, 32>(output), small));  // no plan, no heap, no lock
  // clang-format on
  return output[0] == 0.125F;
}

}  // namespace

int main() {
  return pipeline() && expressions() && helpers() && borrowed_memory() && padding() &&
                 static_extents()
             ? 0
             : 1;
}
