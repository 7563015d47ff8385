// A tree with its types erased, for printing and drawing.
#pragma once

#include <weft/expr/node.hpp>

#include <boost/pfr/core.hpp>
#if __has_include(<boost/pfr/core_name.hpp>)
#include <boost/pfr/core_name.hpp>
#endif

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

namespace weft::detail {

class outline {
 public:
  struct entry {
    std::string name;
    std::string parameters;
    std::string layout;
    std::vector<int> children;
    std::shared_ptr<const void> identity;
    int value = -1;  ///< In the graph, if the node ends a stage and someone has asked
  };

  /// The number of the entry with this identity, or -1.
  int find(const void* identity) const;
  int add(std::string_view name, std::string parameters, dtype type, shape_span shape,
          std::span<const int> children, std::shared_ptr<const void> identity);
  /// Lets `find` give an entry's number for another identity too. Returns it.
  int add_alias(int number, const void* identity);
  int add_list(std::span<const int> children);

  /// An indented line for each node. What is shared or repeated is spelled out once.
  std::string to_text() const;

  /// Graphviz source. `pass_of` gives the pass that computes a value, or -1.
  std::string to_dot(const std::function<int(int)>& pass_of) const;

  std::vector<entry> entries;
  std::vector<int> roots;

 private:
  std::unordered_map<const void*, int> numbers_;  ///< By identity
};

inline namespace WEFT_BUILD {

template <class T>
std::string printed(const T& field) {
  if constexpr (std::same_as<T, bool>) {
    return field ? "true" : "false";
  } else if constexpr (requires { field.has_value(); }) {
    return field.has_value() ? printed(*field) : "none";
  } else if constexpr (std::is_enum_v<T> && requires { name_of(field); }) {
    return std::string(name_of(field));
  } else if constexpr (std::constructible_from<phrase, const T&>) {
    return text(field);
  } else {
    return "?";
  }
}

/// The fields of an op's parameters, by name if this Boost knows names.
template <class Op>
std::string parameters_of(const Op& op) {
  std::string result;
  if constexpr (requires {
                  op.matrix.format;
                  op.description();
                }) {
    result = op.description();
  } else if constexpr (requires { op.parameters; }) {
    boost::pfr::for_each_field(op.parameters, [&](const auto& field, [[maybe_unused]] auto index) {
      if (!result.empty()) result += ", ";
#if BOOST_PFR_CORE_NAME_ENABLED
      result += text(boost::pfr::get_name<index, decltype(op.parameters)>(), " = ");
#endif
      result += printed(field);
    });
  }
  return result;
}

/// Adds `tree` and returns its number. `note(entry, parent, child)` sees each edge, and returns
/// `entry`.
template <class E, class Note>
[[gnu::noinline]] int sketch(outline& drawn, const E& tree, const Note& note) {
  if constexpr (is_list<E>) {
    std::vector<int> items;
    items.reserve(tree.items.size());
    for (const auto& item : tree.items)
      items.push_back(note(sketch(drawn, item, note), tree, item));
    return drawn.add_list(items);
  } else if constexpr (any_node<E>) {
    if (const int known = drawn.find(tree.identity().get()); known >= 0) return known;
    const auto children = boost::hana::unpack(tree.children(), [&](const auto&... each) {
      return std::array<int, sizeof...(each)>{note(sketch(drawn, each, note), tree, each)...};
    });
    return drawn.add(E::op_type::name, parameters_of(tree.op()), dtype_of<element_of<E>>,
                     tree.shape(), children, tree.identity());
  } else if constexpr (hides_a_tree<E>) {
    return tree.sketch_hidden(drawn);
  } else if constexpr (is_scalar<E>) {
    return drawn.add("scalar", printed(tree.value), dtype_of<element_of<E>>, {}, {}, nullptr);
  } else {
    return drawn.add(is_placeholder<E> ? "argument" : "tensor", {}, dtype_of<element_of<E>>,
                     tree.shape(), {}, nullptr);
  }
}

inline constexpr auto no_note = [](int entry, const auto&, const auto&) { return entry; };

template <class E>
void sketch_root(outline& drawn, const E& tree) {
  drawn.roots.push_back(sketch(drawn, tree, no_note));
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
