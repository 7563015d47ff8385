// Runs one small loop from leaves to a plain destination with no graph, and so with no allocation.
#pragma once

#include <weft/compile/lower.hpp>
#include <weft/eval/into.hpp>

namespace weft::detail {

template <class Sink>
inline constexpr bool is_one_loop = false;
template <class Destination, class Source>
  requires(is_tensor_view<Destination> && depth_of<Source> == 0 && ends_elementwise<Source>)
inline constexpr bool is_one_loop<sink<Destination, Source>> =
    std::same_as<element_of<Destination>, element_of<Source>> && region<Source>::reads_leaves &&
    region<Source>::pattern::size.inputs <= int{max_direct_inputs};

/// Describes the inputs of a region, all leaves, as the region hands them over.
struct leaf_collector : repetition {
  template <class View>
  void input(const View& leaf) {
    *next++ = {leaf.data(), sizeof(element_of<View>), leaf.shape(), leaf.strides()};
  }

  template <class T>
  void input(const scalar<T>& leaf) {
    *next++ = {&leaf.value, sizeof(T), {}, {}};
  }

  void state(const auto& owner) { *next++ = {&owner.op(), sizeof owner.op(), {}, {}}; }

  static void labelled(const auto&, const auto& visit) { visit(); }

  direct_operand* next;
};

inline namespace WEFT_BUILD {

/// Declines where a graph would find work to share, or to do once.
template <class Destination, class Source>
bool try_one_loop(const options& settings, const sink<Destination, Source>& only) {
  using pattern = typename region<Source>::pattern;
  std::array<direct_operand, std::size_t{pattern::size.inputs} + 1> operands;
  leaf_collector collector{{}, operands.data()};
  collector.input(only.destination());
  region<Source>::visit(only.source(), collector);
  if (may_repeat_work<Source> && collector.repeats_in(only.source().size())) return false;
  if constexpr (!std::same_as<sharing_of<pattern>, apart>) {
    if (inputs_agree(std::span(operands).subspan(1), sharing_of<pattern>::sources)) return false;
  }
  const target_id target = choose_target(settings.instruction_set);
  return run_directly(settings, target, kernel_of<loop_of<apart, pattern>>(target), operands);
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
