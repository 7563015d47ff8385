// Joins the rule of each built-in statistic to the kernel that runs it, on one target.
#if defined(WEFT_SRC_STATISTICS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SRC_STATISTICS_INL_H
#undef WEFT_SRC_STATISTICS_INL_H
#else
#define WEFT_SRC_STATISTICS_INL_H
#endif

#include "kernels/reduce/float_moments-inl.h"

#include <weft/ops/statistics/definitions-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

#define WEFT_IS(name, rule) kind == summary::name ||
constexpr bool is_public(summary kind) { return WEFT_REDUCTIONS(WEFT_IS) false; }
#undef WEFT_IS

template <summary Kind, class T>
statistic build_statistic() {
  using rule = statistic_rule<Kind, T>;
  static_assert(!is_public(Kind) || requires { rule::reference; }, "a reduction needs a reference");
  constexpr bool sums_in_float = requires { requires rule::may_sum_in_float; };
  using kernel = std::conditional_t<sums_in_float, float_moments,
                                    rule_accumulator<typename rule::accumulating, T>>;
  static constexpr finishing_accumulator<kernel, rule> arithmetic;
  return {.name = {},
          .arithmetic = &arithmetic,
          .reads = dtype_of<T>,
          .result = dtype_of<typename rule::result>,
          .fields = rule::fields,
          .sums_in_float = sums_in_float,
          .keeps_totals = keeps_totals<typename rule::accumulating::lane>};
}

template <summary Kind, typing Rule>
statistic statistic_reading(dtype type) {
  return visit_dtype(type, []<class T>(T) {
    using taken = std::conditional_t<Rule == typing::real && !real_element<T>, float, T>;
    return build_statistic<Kind, typename statistic_rule<Kind, taken>::reads>();
  });
}

inline statistic find_statistic(summary kind, dtype type) {
#define WEFT_ENTRY(name, rule) std::pair{#name, &statistic_reading<summary::name, typing::rule>},
  static constexpr std::array table{WEFT_REDUCTIONS(WEFT_ENTRY) WEFT_INNER_STATISTICS(WEFT_ENTRY)};
#undef WEFT_ENTRY
  const auto& [name, build] = table[static_cast<std::size_t>(kind)];
  statistic result = build(type);
  result.name = kind == summary::normalizer ? "moments" : name;
  return result;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
