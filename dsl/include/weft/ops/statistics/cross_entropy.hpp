// The loss of a classifier.
#pragma once

#include <weft/ops/norms/softmax.hpp>

#include <weft/ops/views/indexing.hpp>
#include <weft/ops/views/views.hpp>

namespace weft {

struct cross_entropy_params {
  index_t ignore_index = -100;
};

/// Takes one class from each row.
struct label_lookup_op : take_along_axis_op {
  constexpr label_lookup_op() : take_along_axis_op{{.axis = -1}, "cross_entropy"} {}

  /// With one choice in each row, no scatter is needed.
  WEFT_PER_BUILD static auto vjp(const auto& g, const auto&, const auto& x, const auto& labels) {
    const auto classes = indices_along(x, static_cast<int>(x.rank) - 1);
    return std::tuple{cleared_like(where(classes == labels, g, 0), g), no_gradient};
  }
};

struct cross_entropy_op {
  static constexpr std::string_view name = "cross_entropy";
  static constexpr std::string_view needs = "there must be one label for each row of logits";
  static constexpr bool is_pure = true;
  cross_entropy_params parameters;

  template <class Logits, class Labels>
  constexpr layout<detail::real_t<Logits>, Labels::rank> infer(const Logits& logits,
                                                               const Labels& labels) const {
    const detail::shape_span rows = detail::shape_span(logits.shape()).first(Labels::rank);
    if (!std::ranges::equal(rows, labels.shape(), detail::may_equal))
      detail::fail(name, "labels has shape ", labels.shape(), ", but logits of shape ",
                   logits.shape(), " need ", rows);
    return {labels.shape()};
  }

  template <class Logits, class Labels>
  WEFT_PER_BUILD constexpr auto expand(const Logits& logits, const Labels& labels) const {
    const auto column =
        make_node(detail::inserting_axis<Logits::rank>(name, -1), weft::cast<index_t>(labels));
    const auto counts = masked_like(column != parameters.ignore_index, logits);
    const auto chosen =
        make_node(label_lookup_op{}, weft::log_softmax(logits), weft::where(counts, column, 0));
    return weft::reshape(weft::where(counts, 0 - chosen, 0), labels.shape());
  }
};

inline namespace WEFT_BUILD {

/// `logsumexp(logits) - logits[label]` over the last axis. It is 0 where the label is
/// `ignore_index`, and where it names padding of ragged logits. Other labels must be classes.
template <detail::subject Logits, class Labels,
          detail::given<cross_entropy_params> Parameters = cross_entropy_params>
WEFT_BUILDS auto cross_entropy(const Logits& logits, const Labels& labels,
                               const Parameters& parameters) {
  WEFT_REQUIRE_REAL("cross_entropy", detail::dense_t<Logits>)
  WEFT_REQUIRE_OPERANDS("cross_entropy", Labels)
  WEFT_REQUIRE(detail::whole_numbers<Labels> && rank_of<Labels> + 1 == rank_of<Logits>,
               "cross_entropy: the labels must be a tensor of integers, with one axis fewer than "
               "the logits.")
  return make_node(detail::op_with<cross_entropy_op>(parameters), logits, labels);
}

WEFT_BINARY_FORMS(cross_entropy, cross_entropy_params)

}  // namespace WEFT_BUILD
}  // namespace weft
