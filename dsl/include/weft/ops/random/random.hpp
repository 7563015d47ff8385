// Random numbers that are a pure function of a key and a row-major position, from Philox4x32-10.
// A key is an integer, or an integer tensor of rank 0 that each run reads.
#pragma once

#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {

/// Its child is the key.
template <class T, std::size_t Rank, detail::distribution Kind>
struct random_op {
  static constexpr std::string_view name =
      Kind == detail::distribution::uniform ? "random_uniform" : "random_normal";
  struct {
    shape_t<Rank> shape;
  } parameters;

  template <class Key>
  layout<T, Rank> infer(const Key&) const {
    detail::checked_volume(name, parameters.shape);
    return {parameters.shape};
  }

  WEFT_PER_BUILD static detail::operand lower(const detail::lowering& context,
                                              const detail::operand& key) {
    return add_random(context.into, Kind, context.type, context.shape,
                      add_conversion(context.into, key, dtype::int64));
  }
};

struct dropout_op {
  static constexpr std::string_view name = "dropout";
  static constexpr bool is_pure = true;
  struct {
    double rate;
  } parameters;

  template <class X, class Key>
  layout<detail::real_t<X>, X::rank> infer(const X& x, const Key&) const {
    if (detail::is_nan_number(parameters.rate) || parameters.rate < 0 || parameters.rate > 1)
      detail::fail(name, "rate is ", parameters.rate, "; it must be from 0 to 1");
    return {x.shape()};
  }

  template <class X, class Key>
  WEFT_PER_BUILD auto expand(const X& x, const Key& key) const {
    const double rate = parameters.rate;
    const auto draws =
        make_node(random_op<float, X::rank, detail::distribution::uniform>{{x.shape()}}, key);
    return weft::where(draws >= rate, x * (rate < 1 ? 1 / (1 - rate) : 0), 0);
  }
};

namespace detail {

template <class Key>
concept random_key = integer<Key> || (whole_numbers<Key> && rank_of<Key> == 0);

inline namespace WEFT_BUILD {

/// Any 64 bits make a key, so an unsigned one wraps.
template <class Key>
auto hold_key(const Key& key) {
  if constexpr (number<Key>) {
    return scalar<std::int64_t>(static_cast<std::int64_t>(key));
  } else {
    return hold(key);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

#define WEFT_RANDOM(kind)                                                                         \
  template <class T = float, std::integral Integer, std::size_t Rank, class Key>                  \
    requires(Rank <= max_rank)                                                                    \
  auto random_##kind(const std::array<Integer, Rank>& shape, const Key& key) {                    \
    WEFT_REQUIRE((std::same_as<T, float> || std::same_as<T, double>),                             \
                 "random_" #kind ": the type must be float or double; cast the result.")          \
    WEFT_REQUIRE(detail::random_key<Key>,                                                         \
                 "random_" #kind ": the key must be an integer, or an integer tensor of rank 0.") \
    return make_node(random_op<T, Rank, detail::distribution::kind>{{detail::to_shape(shape)}},   \
                     detail::hold_key(key));                                                      \
  }                                                                                               \
  template <class T = float, std::size_t Rank, class Key>                                         \
  auto random_##kind(const extent(&shape)[Rank], const Key& key) {                                \
    return weft::random_##kind<T>(detail::to_shape(shape), key);                                  \
  }

/// `random_uniform<T>(shape, key)`: in [0, 1), and the same on every instruction set.
WEFT_RANDOM(uniform)

/// `random_normal<T>(shape, key)`: with mean 0 and variance 1.
WEFT_RANDOM(normal)

#undef WEFT_RANDOM

/// 0 where `random_uniform(x.shape(), key)` is below `rate`, and `x / (1 - rate)` elsewhere.
template <detail::subject X, class Key>
auto dropout(const X& x, double rate, const Key& key) {
  WEFT_REQUIRE_REAL("dropout", X)
  WEFT_REQUIRE(detail::random_key<Key>,
               "dropout: the key must be an integer, or an integer tensor of rank 0.")
  return make_node(dropout_op{{rate}}, x, detail::hold_key(key));
}

template <class Key>
auto dropout(double rate, const Key& key) {
  return WEFT_ADAPT(dropout, rate, key);
}

}  // namespace WEFT_BUILD
}  // namespace weft
