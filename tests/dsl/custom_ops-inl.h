// The Highway ops of custom_test.cpp, included once for each instruction set.
#ifndef TESTS_CUSTOM_OPS
#define TESTS_CUSTOM_OPS
struct leaky_relu_op : weft::elementwise_op<> {
  static constexpr std::string_view name = "leaky_relu";
  struct {
    float slope;
  } parameters;
};

struct distance_op : weft::elementwise_op<weft::typing::arithmetic> {
  static constexpr std::string_view name = "distance";
};

/// Gives the bit of the Highway target that it runs on.
struct target_op : weft::elementwise_op<> {
  static constexpr std::string_view name = "target";
};
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

template <class D, class V>
HWY_INLINE V apply(target, const leaky_relu_op& op, D d, V x) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, op.parameters.slope)), x);
}

template <class D, class V>
HWY_INLINE V apply(target, distance_op, D, V a, V b) {
  return hn::Abs(hn::Sub(a, b));
}

template <class D, class V>
HWY_INLINE V apply(target, target_op, D d, V) {
  return hn::Set(d, static_cast<float>(HWY_TARGET));
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
