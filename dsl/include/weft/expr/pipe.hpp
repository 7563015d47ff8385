// The `|` form: ops that wait for their first operand.
#pragma once

#include <weft/expr/node.hpp>

namespace weft {

/// A function of one expression. `x | f` is `f(x)`, and `f | g` is an adaptor that applies both.
/// Wrap a lambda, as in `adaptor([](auto x) { return x * x; })`, to make one of your own.
template <class Function>
class adaptor {
 public:
  WEFT_BUILDS explicit adaptor(Function function) : function_(std::move(function)) {}

  template <class... Operands>
  WEFT_BUILDS auto operator()(Operands&&... operands) const {
    return function_(detail::hold_writable(std::forward<Operands>(operands))...);
  }

  /// Every call between `|` and an op lengthens a compile error, so `|` goes straight to this.
  constexpr const Function& function() const { return function_; }

 private:
  Function function_;
};

namespace detail {

template <class X>
inline constexpr bool is_adaptor = false;
template <class Function>
inline constexpr bool is_adaptor<adaptor<Function>> = true;

template <class X>
concept any_adaptor = is_adaptor<std::remove_cvref_t<X>>;

/// An op whose adaptor takes no arguments also has an overload for this, which is never defined.
/// That lets `|` recognise its name when the brackets are forgotten.
struct uncalled;

inline namespace WEFT_BUILD {

template <class Bind, class... Rest>
WEFT_BUILDS auto adapt(Bind bind, const Rest&... rest) {
  return adaptor(bind(hold(rest)...));
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

template <class X, class Function>
  requires(!detail::is_adaptor<std::remove_cvref_t<X>>)
WEFT_BUILDS auto operator|(X&& x, const adaptor<Function>& next) {
  return next.function()(detail::hold_writable(std::forward<X>(x)));
}

template <expression X>
invalid_expression operator|(const X&, void (*)(detail::uncalled)) {
  static_assert(!expression<X>,
                "weft::operator|: the op lacks its brackets; write x | relu(), not x | relu.");
  return {};
}

template <class X>
invalid_expression operator|(const X&, invalid_expression) {
  return {};
}

template <class First, class Second>
WEFT_BUILDS auto operator|(const adaptor<First>& first, const adaptor<Second>& second) {
  return adaptor([first, second](auto x) {
    return second.function()(detail::hold_writable(first.function()(std::move(x))));
  });
}

}  // namespace WEFT_BUILD
}  // namespace weft

/// An adaptor that calls `weft::function` with the piped operand and then the given arguments.
#define WEFT_ADAPT(function, ...)                                                 \
  ::weft::detail::adapt([](auto... rest) {                                        \
    return [rest...](auto x) { return ::weft::function(std::move(x), rest...); }; \
  } __VA_OPT__(, ) __VA_ARGS__)

/// Declares the other forms of a function of one operand whose `parameters` have an axis: its
/// adaptor, and both with the parameters left out or with an axis in their place.
#define WEFT_AXIS_FORMS(function, parameters)                                 \
  template <::weft::detail::given<parameters> Parameters = parameters>        \
  WEFT_BUILDS auto function(const Parameters& given) {                        \
    return WEFT_ADAPT(function, given);                                       \
  }                                                                           \
  template <::weft::detail::subject X, ::weft::detail::axis_number Axis>      \
  WEFT_BUILDS auto function(const X& x, const Axis& axis) {                   \
    return ::weft::function(x, ::weft::detail::along_axis<parameters>(axis)); \
  }                                                                           \
  template <::weft::detail::axis_number Axis>                                 \
  WEFT_BUILDS auto function(const Axis& axis) {                               \
    return WEFT_ADAPT(function, axis);                                        \
  }                                                                           \
  void function(::weft::detail::uncalled);                                    \
  WEFT_DEFAULT_PARAMETERS(function, parameters, 1)

/// Declares the other forms of a function of two operands and `parameters`: its adaptor, and both
/// with the parameters left out.
#define WEFT_BINARY_FORMS(function, parameters)                                      \
  template <class Second, ::weft::detail::given<parameters> Parameters = parameters> \
  WEFT_BUILDS auto function(const Second& second, const Parameters& given) {         \
    return WEFT_ADAPT(function, second, given);                                      \
  }                                                                                  \
  WEFT_DEFAULT_PARAMETERS(function, parameters, 2)
