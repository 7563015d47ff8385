// `label`: a name for part of a tree, in `explain`, `profile` and errors.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>

namespace weft {

struct label_op {
  static constexpr std::string_view name = "label";
  struct {
    std::string name;
  } parameters;

  template <class X>
  static layout<element_of<X>, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  template <class X>
  static X expand(const X& x) {
    return x;
  }
};

template <class X>
inline constexpr bool detail::is_weak<node<label_op, X>> = detail::is_weak<X>;

inline namespace WEFT_BUILD {

/// `x`, with a name for the stages that compute it, back to the labels before it. It changes
/// neither what is fused nor any result.
template <detail::subject X>
auto label(const X& x, std::string name) {
  WEFT_REQUIRE_OPERANDS("label", X)
  return make_node(label_op{{std::move(name)}}, x);
}

inline auto label(const std::string& name) { return WEFT_ADAPT(label, name); }

}  // namespace WEFT_BUILD
}  // namespace weft
