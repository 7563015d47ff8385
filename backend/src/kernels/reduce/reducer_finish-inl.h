// Turns the states of finished groups into results, a vector of groups at a time.
#if defined(WEFT_KERNELS_REDUCER_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_REDUCER_FINISH_INL_H
#undef WEFT_KERNELS_REDUCER_FINISH_INL_H
#else
#define WEFT_KERNELS_REDUCER_FINISH_INL_H
#endif

#include <weft/backend/simd/partial-inl.h>

#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/abi/statistic.hpp>

#include <cmath>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// The states of many groups, one array for each part.
template <class Wide>
struct state_batch {
  Wide a[reducer::capacity];
  Wide b[reducer::capacity];
  double count[reducer::capacity];
};

template <class T>
class result_writer {
 public:
  using D = hn::ScalableTag<double>;
  using V = hn::Vec<D>;

  result_writer(std::byte* results, index_t first) : to_(reinterpret_cast<T*>(results) + first) {}

  /// Writes `x` as `T`, and returns what it was rounded to.
  HWY_INLINE V operator()(V x, field part = {}) const {
    T* to = to_ + static_cast<index_t>(part) * reducer::capacity;
    if constexpr (std::same_as<T, double>) {
      hn::StoreU(x, D{}, to);
      return x;
    } else {
      const hn::Rebind<T, D> narrow;
      const auto rounded = double_to_float(narrow, x);
      hn::StoreU(rounded, narrow, to);
      return hn::PromoteTo(D{}, rounded);
    }
  }

 private:
  T* to_;
};

/// `1 / sqrt(sum / count + epsilon)`, kept finite so that a constant group gives 0 even with no
/// epsilon.
template <class T, class D, class V>
HWY_INLINE V inverse_root(D d, V sum, V count, double epsilon) {
  const V largest = hn::Set(d, std::numeric_limits<T>::max());
  const V added = hn::Set(d, epsilon);
  // One division does for floats, whose sums leave the quotient far from double's limits.
  const V inverse = std::same_as<T, float>
                        ? hn::Sqrt(hn::Div(count, hn::MulAdd(count, added, sum)))
                        : hn::Div(hn::Set(d, 1), hn::Sqrt(hn::Add(hn::Div(sum, count), added)));
  return hn::IfThenElse(hn::Gt(inverse, largest), largest, inverse);
}

template <class T>
void finish_real(state_batch<double>& batch, index_t groups, const finishing& how,
                 std::byte* results) {
  const hn::ScalableTag<double> d;
  const auto one = hn::Set(d, 1);
  if (how.kind == summary::log_sum) {
    for (index_t i = 0; i < groups; ++i) batch.a[i] = std::log(batch.a[i]);
  }
  for (index_t i = 0; i < groups; i += lanes_of(d)) {
    const result_writer<T> write(results, i);
    const auto a = hn::LoadU(d, batch.a + i);
    const auto b = hn::LoadU(d, batch.b + i);
    const auto count = hn::LoadU(d, batch.count + i);
    const auto divisor = hn::Max(count, one);  // An empty group gives 0.
    switch (how.kind) {
      case summary::sum:
      case summary::log_sum: write(a); break;
      case summary::mean: write(hn::Div(a, divisor)); break;
      case summary::inverse_sum: write(hn::Div(one, a)); break;
      case summary::max:
      case summary::min: write(hn::IfThenElse(hn::Eq(b, b), a, b)); break;
      case summary::finite: write(hn::IfThenElseZero(hn::Eq(a, a), one)); break;
      case summary::norm: result_writer<double>(results, i)(hn::Sqrt(a)); break;
      case summary::inverse_rms: write(inverse_root<T>(d, a, divisor, how.epsilon)); break;
      case summary::variance: write(hn::Div(b, divisor)); break;
      case summary::normalizer:
      case summary::moments: {
        const auto scale = inverse_root<T>(d, b, divisor, how.epsilon);
        // Doubles give out long before a distance can overflow, when its square does.
        constexpr double too_wide = std::same_as<T, float> ? 0x1p255 : HUGE_VAL;
        const auto centre = hn::IfThenZeroElse(hn::Gt(b, hn::Set(d, too_wide)), a);
        write(hn::Mul(hn::Sub(write(centre, field::centre), a), scale), field::offset);
        write(a, field::mean);
        write(scale, field::scale);
        if (how.kind == summary::normalizer) break;
        write(hn::Div(b, divisor), field::variance);
        write(count, field::count);
      }
    }
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
