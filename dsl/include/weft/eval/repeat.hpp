// Takes the signature of an evaluation, by which the library knows one that is repeated.
#pragma once

#include <weft/eval/into.hpp>
#include <weft/expr/outline.hpp>
#include <weft/ops/windows/spatial.hpp>

#include <weft/backend/abi/signature.hpp>
#include <weft/backend/routine/nest.hpp>

namespace weft::detail {

template <class Op>
concept has_only_parameters =
    std::is_empty_v<Op> || (!is_elementwise_op<Op> && requires(Op op) { op.parameters; });

template <class Op>
concept has_own_statistic =
    requires(Op op) { op.statistic; } && !requires { typename Op::traits::pools; };

/// Whether a node's stages follow from its parameters and children alone, and outlive every node.
/// A gradient's rules may build nodes of any kind.
template <class E, class Op = typename E::op_type>
concept is_signable =
    is_pure_op<Op> || (!composite_node<E> && has_only_parameters<Op> && !has_own_statistic<Op> &&
                       !requires { Op::lowers_its_children; });

/// An op counts for as many parts as it takes to hold its parameters.
template <class Op>
inline constexpr int own_parts = 1 + (sizeof(Op) - 1) / sizeof(shape_t<max_rank>);

/// How many leaves and nodes there are, or too many if one has no signature.
template <class E>
inline constexpr int signed_parts =
    is_tensor_view<E> || is_scalar<E> || is_placeholder<E> ? 1 : most_signed_parts + 1;
template <class Op, class... Children>
inline constexpr int signed_parts<node<Op, Children...>> =
    is_signable<node<Op, Children...>>
        ? std::min((own_parts<Op> + ... + signed_parts<Children>), most_signed_parts + 1)
        : most_signed_parts + 1;
template <class Destination, class Source>
inline constexpr int signed_parts<sink<Destination, Source>> =
    signed_parts<Destination> + signed_parts<Source>;

inline namespace WEFT_BUILD {

template <class... Sinks>
inline std::atomic<std::uint64_t> signature_type = 0;

struct signer {
  template <class E>
  void sign([[maybe_unused]] const E& tree) {
    if constexpr (is_tensor_view<E>) {
      *leaf++ = {tree.data(), sizeof(element_of<E>), tree.shape(), tree.strides()};
    } else if constexpr (is_scalar<E>) {
      note(tree.value);
    } else if constexpr (any_node<E>) {
      if constexpr (requires { tree.op().parameters; })
        boost::pfr::for_each_field(tree.parameters(), [&](const auto& field) { note(field); });
      boost::hana::unpack(tree.children(), [&](const auto&... children) { (sign(children), ...); });
    }
  }

  void note(element auto number) { *next++ = to_word(number); }
  void note(std::optional<int> number) {
    note(number ? index_t{*number} : std::numeric_limits<index_t>::min());
  }
  template <class Choice>
    requires std::is_enum_v<Choice>
  void note(Choice choice) {
    note(static_cast<index_t>(choice));
  }
  template <std::same_as<spatial> Numbers>
  void note(const Numbers& numbers) {
    note(numbers.count);
    note(*numbers);
  }
  void note(shape_span numbers) { next = std::copy(numbers.begin(), numbers.end(), next); }

  std::uint64_t* next;
  direct_operand* leaf;
};

template <class... Sinks>
void run_signed(const options& settings, graph_source source, const Sinks&... sinks) {
  constexpr std::size_t parts = (std::size_t{signed_parts<Sinks>} + ...);
  std::uint64_t words[parts * max_rank];
  direct_operand leaves[parts];
  signer all{words, leaves};
  ((all.sign(sinks.destination()), all.sign(sinks.source())), ...);
  run_again(settings, {signature_type<Sinks...>, {words, all.next}, {leaves, all.leaf}}, source);
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
