// The main pipeline and its gradient, as plans that Python can run. To make this your own, change
// `pipeline` and the lists of its operands.
#include "reusable_plan.hpp"

#include <nanobind/stl/array.h>

namespace extension {
namespace {

/// The operands for x of [batch, time, features] and w of [features, channels].
struct pipeline {
  pipeline(const weft::shape_t<3>& shape, weft::index_t channels, int groups, double eps)
      : x("x", shape),
        w("w", {shape[2], channels}),
        gamma("gamma", {channels}),
        beta("beta", {channels}),
        lengths("lengths", {shape[0]}),
        norm{.num_groups = groups, .eps = eps, .axis = -1, .batch_axes = 2} {}

  auto result() const {
    return weft::gemm2(x.view, w.view) | weft::group_norm(gamma.view, beta.view, norm) |
           weft::sequence_mask(lengths.view, {.axis = 1});
  }

  slot<float, 3> x;
  slot<float, 2> w;
  slot<float, 1> gamma, beta;
  slot<std::int64_t, 1> lengths;
  weft::group_norm_params norm;
};

class forward {
 public:
  forward(const weft::shape_t<3>& shape, weft::index_t channels, int groups, double eps,
          int threads)
      : in_(shape, channels, groups, eps), y_("y", in_.result().shape()) {
    work_.plan = weft::prepare({.threads = threads}, weft::into(y_.view, in_.result()));
  }

  void run(const array<const float, 3>& x, const array<const float, 2>& w,
           const array<const float, 1>& gamma, const array<const float, 1>& beta,
           const array<const std::int64_t, 1>& lengths, const array<float, 3>& y) {
    call now(work_);
    now.reads(in_.x, x).reads(in_.w, w).reads(in_.gamma, gamma).reads(in_.beta, beta);
    now.reads(in_.lengths, lengths).writes(y_, y).run();
  }

 private:
  pipeline in_;
  slot<float, 3> y_;
  reusable_plan work_;
};

/// It computes the product again, so the forward pass has nothing to save but its operands.
class backward {
 public:
  backward(const weft::shape_t<3>& shape, weft::index_t channels, int groups, double eps,
           int threads)
      : in_(shape, channels, groups, eps),
        dy_("dy", in_.result().shape()),
        dx_("dx", shape),
        dw_("dw", in_.w.view.shape()),
        dgamma_("dgamma", {channels}),
        dbeta_("dbeta", {channels}) {
    const auto [dx, dw, dgamma, dbeta] =
        weft::vjp(in_.result(), dy_.view, in_.x.view, in_.w.view, in_.gamma.view, in_.beta.view);
    work_.plan =
        weft::prepare({.threads = threads}, weft::into(dx_.view, dx), weft::into(dw_.view, dw),
                      weft::into(dgamma_.view, dgamma), weft::into(dbeta_.view, dbeta));
  }

  // No gradient depends on the values of beta.
  void run(const array<const float, 3>& x, const array<const float, 2>& w,
           const array<const float, 1>& gamma, const array<const std::int64_t, 1>& lengths,
           const array<const float, 3>& dy, const array<float, 3>& dx, const array<float, 2>& dw,
           const array<float, 1>& dgamma, const array<float, 1>& dbeta) {
    call now(work_);
    now.reads(in_.x, x).reads(in_.w, w).reads(in_.gamma, gamma).reads(in_.lengths, lengths);
    now.reads(dy_, dy).writes(dx_, dx).writes(dw_, dw).writes(dgamma_, dgamma);
    now.writes(dbeta_, dbeta).run();
  }

 private:
  pipeline in_;
  slot<float, 3> dy_, dx_;
  slot<float, 2> dw_;
  slot<float, 1> dgamma_, dbeta_;
  reusable_plan work_;
};

}  // namespace
}  // namespace extension

NB_MODULE(_plans, module) {
  using namespace extension;
  using namespace nb::literals;
  const nb::exception<weft::error> error(module, "Error", PyExc_ValueError);
  using sizes = nb::init<const weft::shape_t<3>&, weft::index_t, int, double, int>;
  const nb::call_guard<nb::gil_scoped_release> without_gil;

  // An input of another type or layout is converted. A result must not go to such a copy.
  nb::class_<forward>(module, "Forward")
      .def(sizes())
      .def("run", &forward::run, "x"_a, "w"_a, "gamma"_a, "beta"_a, "lengths"_a, "y"_a.noconvert(),
           without_gil);
  nb::class_<backward>(module, "Backward")
      .def(sizes())
      .def("run", &backward::run, "x"_a, "w"_a, "gamma"_a, "lengths"_a, "dy"_a, "dx"_a.noconvert(),
           "dw"_a.noconvert(), "dgamma"_a.noconvert(), "dbeta"_a.noconvert(), without_gil);
}
