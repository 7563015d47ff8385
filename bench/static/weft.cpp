// The workloads in weft. Each call builds its tree anew.
#include <weft/weft.hpp>

#include "static/workloads.hpp"

namespace tiny {
namespace {

using weft::dynamic, weft::fixed, weft::index_t, weft::into, weft::known, weft::slice;

const weft::options one_thread{.threads = 1};

template <index_t K, index_t N>
auto affine(const auto& x, const float* w, const float* bias) {
  return gemm2(x, fixed<K, N>(w)) + fixed<N>(bias);
}

struct routines {
  template <index_t Rows, index_t Width, int Groups>
  static void pipeline(const operands& p) {
    const auto y =
        gemm2(fixed<1, Rows, Width>(p.in[0]), fixed<Width, Width>(p.in[1])) |
        group_norm(
            fixed<Width>(p.in[2]), fixed<Width>(p.in[3]),
            known<weft::group_norm_params{.num_groups = Groups, .axis = -1, .batch_axes = 2}>) |
        sequence_mask(fixed<1>(p.length), known<weft::sequence_mask_params{.axis = 1}>);
    eval(into(fixed<1, Rows, Width>(p.out), y));
  }

  template <index_t H>
  static void gru(const operands& p) {
    const auto h = fixed<1, H>(p.out);
    const auto given = affine<H, 3 * H>(fixed<1, H>(p.in[0]), p.in[1], p.in[3]);
    const auto kept = affine<H, 3 * H>(h, p.in[2], p.in[4]);
    const auto gates = sigmoid(slice<1, 0, 2 * H>(given) + slice<1, 0, 2 * H>(kept));
    const auto fresh =
        tanh(slice<1, 2 * H, 3 * H>(given) + slice<1, 0, H>(gates) * slice<1, 2 * H, 3 * H>(kept));
    eval(into(h, fresh + slice<1, H, 2 * H>(gates) * (h - fresh)));
  }

  template <index_t H>
  static void lstm(const operands& p) {
    const auto h = fixed<1, H>(p.out), c = fixed<1, H>(p.out + H);
    const auto sums = affine<H, 4 * H>(fixed<1, H>(p.in[0]), p.in[1], p.in[3]) +
                      gemm2(h, fixed<H, 4 * H>(p.in[2]));
    const auto gates = sigmoid(slice<1, 0, 3 * H>(sums));
    const auto cell =
        slice<1, H, 2 * H>(gates) * c + slice<1, 0, H>(gates) * tanh(slice<1, 3 * H, 4 * H>(sums));
    eval(into(c, cell), into(h, slice<1, 2 * H, 3 * H>(gates) * tanh(cell)));
  }

  template <index_t W>
  static void mlp(const operands& p) {
    const auto first = relu(affine<W, W>(fixed<1, W>(p.in[0]), p.in[1], p.in[2]));
    const auto second = relu(affine<W, W>(first, p.in[3], p.in[4]));
    eval(into(fixed<1, W>(p.out), affine<W, W>(second, p.in[5], p.in[6])));
  }

  template <index_t S>
  static void products(const operands& p) {
    const auto batch = [&](auto* data) { return fixed<dynamic, S, S>(data, p.items); };
    eval(one_thread, into(batch(p.out), gemm2(batch(p.in[0]), batch(p.in[1]))));
  }

  template <index_t S>
  static void points(const operands& p) {
    const auto y = gemm2(fixed<dynamic, S>(p.in[0], p.items), fixed<S, S>(p.in[1]));
    eval(one_thread, into(fixed<dynamic, S>(p.out, p.items),
                          y * rsqrt(sum(y * y, known<weft::axes(1)>, weft::keepdims))));
  }
};

struct plans {
  /// A workload keeps its operands for as long as it runs.
  template <index_t Rows, index_t Width, int Groups>
  static void pipeline(const operands& p) {
    using weft::view;
    static const weft::plan plan = prepare(
        one_thread,
        into(view(p.out, {1, Rows, Width}),
             gemm2(view(p.in[0], {1, Rows, Width}), constant(view(p.in[1], {Width, Width}))) |
                 group_norm(view(p.in[2], {Width}), view(p.in[3], {Width}),
                            {.num_groups = Groups, .axis = -1, .batch_axes = 2}) |
                 sequence_mask(view(p.length, {1}), {.axis = 1})));
    plan.run();
  }
};

}  // namespace

std::vector<entry> with_weft() { return entries<routines>(); }
std::vector<entry> with_a_plan() { return entries<plans>(); }

}  // namespace tiny
