// Algorithms over trees: `transform` rewrites one, and `fold` reduces one to a value.
// Both visit a shared node once, so their time follows the number of distinct nodes.
#pragma once

#include <weft/expr/node.hpp>

#include <boost/hana/transform.hpp>

#include <unordered_map>

namespace weft {

/// Several lambdas as one overload set.
template <class... Functions>
struct overloaded : Functions... {
  using Functions::operator()...;
};
template <class... Functions>
overloaded(Functions...) -> overloaded<Functions...>;

namespace detail {

/// What each shared node has given.
class node_memo {
 public:
  template <class E, class Compute>
  auto once(const E& tree, const Compute& compute) {
    using result = decltype(compute());
    const void* identity = tree.identity().get();
    if (identity == nullptr) return compute();
    if (!results_.contains(identity))
      results_.emplace(identity, std::make_shared<result>(compute()));
    return result(*static_cast<const result*>(results_.at(identity).get()));
  }

 private:
  std::unordered_map<const void*, std::shared_ptr<void>> results_;
};

inline namespace WEFT_BUILD {

template <class E, class Rule>
auto rewritten(const E& tree, Rule& rule) {
  if constexpr (std::invocable<Rule&, const E&>) {
    return hold(rule(tree));
  } else {
    return tree;
  }
}

template <class E, class Rule>
auto transform_once(const E& tree, Rule& rule, node_memo& memo) {
  if constexpr (is_list<E>) {
    list<decltype(transform_once(tree.items[0], rule, memo))> result;
    for (const auto& item : tree.items) result.items.push_back(transform_once(item, rule, memo));
    return result;
  } else if constexpr (any_node<E>) {
    return memo.once(tree, [&] {
      const auto children = boost::hana::transform(
          tree.children(), [&](const auto& child) { return transform_once(child, rule, memo); });
      return rewritten(
          boost::hana::unpack(children,
                              [&](const auto&... each) { return node_from(tree.op(), each...); }),
          rule);
    });
  } else {
    return rewritten(tree, rule);
  }
}

template <class E, class Function>
auto fold_once(const E& tree, Function& function, node_memo& memo) {
  if constexpr (is_list<E>) {
    std::vector<decltype(fold_once(tree.items[0], function, memo))> results;
    results.reserve(tree.items.size());
    for (const auto& item : tree.items) results.push_back(fold_once(item, function, memo));
    return function(tree, std::move(results));
  } else if constexpr (any_node<E>) {
    return memo.once(tree, [&] {
      const auto results = boost::hana::transform(
          tree.children(), [&](const auto& child) { return fold_once(child, function, memo); });
      return boost::hana::unpack(results,
                                 [&](const auto&... each) { return function(tree, each...); });
    });
  } else {
    return function(tree);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Rewrites bottom-up. Each node, with its children already rewritten, and each leaf is replaced by
/// `rule(it)` if that call compiles, and kept otherwise. What was shared stays shared.
template <expression E, class Rule>
auto transform(const E& tree, Rule rule) {
  detail::node_memo memo;
  return detail::transform_once(detail::hold(tree), rule, memo);
}

/// Calls `function(leaf)`, `function(node, results of its children...)` and
/// `function(list, vector of results)` bottom-up, and returns the result for the root.
template <expression E, class Function>
auto fold(const E& tree, Function function) {
  detail::node_memo memo;
  return detail::fold_once(detail::hold(tree), function, memo);
}

}  // namespace WEFT_BUILD
}  // namespace weft
