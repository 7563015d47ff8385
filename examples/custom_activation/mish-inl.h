// Mish in Highway. weft includes this file once for each instruction set, so only the tag, which
// they all share, has an include guard.
#ifndef MISH_OP
#define MISH_OP
struct mish_op : weft::elementwise_op<weft::typing::real> {
  static constexpr std::string_view name = "mish";
};
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

// With e = exp(x) and n = e * (e + 2), tanh(softplus(x)) is n / (n + 2): one exponential in all.
// Beyond 20 that rounds to 1, so x is capped there and n cannot overflow.
template <class D, class V>
HWY_INLINE V apply(target, mish_op, D d, V x) {
  const V two = hn::Set(d, 2);
  const V e = math::exp(d, hn::Min(x, hn::Set(d, 20)));
  const V n = hn::Mul(e, hn::Add(e, two));
  return hn::Mul(x, hn::Div(n, hn::Add(n, two)));
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
