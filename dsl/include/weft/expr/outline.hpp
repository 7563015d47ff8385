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

  using speller = void (*)(std::string& words, const void* source);

  /// The number of the entry with this identity, or -1.
  int find(const void* identity) const;
  /// `spell`, unless it is null, gives the parameters of `source`. `identity` may be null.
  int add(std::string_view name, speller spell, const void* source, dtype type, shape_span shape,
          std::span<const int> children, const std::shared_ptr<const void>* identity);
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

/// `name` may be empty.
void add_field(std::string& words, std::string_view name, const phrase& value);

inline namespace WEFT_BUILD {

template <class T>
void spell_field(std::string& words, std::string_view name, const T& field) {
  if constexpr (std::same_as<T, bool>) {
    add_field(words, name, field ? "true" : "false");
  } else if constexpr (requires { field.has_value(); }) {
    field.has_value() ? spell_field(words, name, *field) : add_field(words, name, "none");
  } else if constexpr (std::is_enum_v<T> && requires { name_of(field); }) {
    add_field(words, name, std::string_view(name_of(field)));
  } else if constexpr (std::constructible_from<phrase, const T&>) {
    add_field(words, name, phrase(field));
  } else {
    add_field(words, name, "?");
  }
}

template <class Op>
concept describes_itself = requires(Op op) {
  op.description();
  op.matrix.format;
};

/// Spells a number, or the fields of an op's parameters, by name if this Boost knows names.
template <class T>
void spell(std::string& words, const void* source) {
  const T& own = *static_cast<const T*>(source);
  if constexpr (element<T>) {
    spell_field(words, {}, own);
  } else if constexpr (describes_itself<T>) {
    words = own.description();
  } else {
    boost::pfr::for_each_field(own.parameters, [&](const auto& field, [[maybe_unused]] auto index) {
#if BOOST_PFR_CORE_NAME_ENABLED
      spell_field(words, boost::pfr::get_name<index, decltype(own.parameters)>(), field);
#else
      spell_field(words, {}, field);
#endif
    });
  }
}

template <class Op>
inline constexpr outline::speller speller_of = nullptr;
template <class Op>
  requires(requires(Op op) { op.parameters; } || describes_itself<Op>)
inline constexpr outline::speller speller_of<Op> = spell<Op>;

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
    const auto* const identity = identity_of(tree);
    if (const int known = identity ? drawn.find(identity->get()) : -1; known >= 0) return known;
    const auto children = boost::hana::unpack(tree.children(), [&](const auto&... each) {
      return std::array<int, sizeof...(each)>{note(sketch(drawn, each, note), tree, each)...};
    });
    using Op = typename E::op_type;
    return drawn.add(Op::name, speller_of<Op>, static_cast<const Op*>(&tree.op()),
                     dtype_of<element_of<E>>, tree.shape(), children, identity);
  } else if constexpr (hides_a_tree<E>) {
    return tree.sketch_hidden(drawn);
  } else if constexpr (is_scalar<E>) {
    return drawn.add("scalar", spell<element_of<E>>, &tree.value, dtype_of<element_of<E>>, {}, {},
                     nullptr);
  } else {
    return drawn.add(is_placeholder<E> ? "argument" : "tensor", nullptr, nullptr,
                     dtype_of<element_of<E>>, tree.shape(), {}, nullptr);
  }
}

inline constexpr auto no_note = [](int entry, const auto&, const auto&) { return entry; };

template <class E>
void sketch_root(outline& drawn, const E& tree) {
  drawn.roots.push_back(sketch(drawn, tree, no_note));
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
