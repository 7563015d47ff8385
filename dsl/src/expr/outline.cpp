// Prints and draws the outline of a tree.
#include <weft/expr/outline.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <map>

namespace weft::detail {
namespace {

class printer {
 public:
  explicit printer(const outline& drawn) : drawn_(drawn), uses_(drawn.entries.size()) {
    for (const int root : drawn.roots) ++uses_[static_cast<std::size_t>(root)];
    for (const outline::entry& each : drawn.entries) {
      for (const int child : each.children) ++uses_[static_cast<std::size_t>(child)];
    }
  }

  void print(int number, std::size_t depth, std::string& out) {
    const outline::entry& each = drawn_.entries[static_cast<std::size_t>(number)];
    out += std::string(2 * depth, ' ') + each.name;
    if (uses_[static_cast<std::size_t>(number)] > 1) {
      const auto [label, is_new] = labels_.emplace(number, labels_.size() + 1);
      out += text(" #", label->second, is_new ? "" : ", as above\n");
      if (!is_new) return;
    }
    if (!each.parameters.empty()) out += text(" {", each.parameters, "}");
    out += text(": ", each.layout, "\n");
    for (const int child : each.children) print(child, depth + 1, out);
  }

 private:
  const outline& drawn_;
  std::vector<int> uses_;
  std::map<int, std::size_t> labels_;
};

/// `plain`, for use between Graphviz's quotes.
std::string escaped(const std::string& plain) {
  return boost::replace_all_copy(boost::replace_all_copy(plain, "\\", "\\\\"), "\"", "\\\"");
}

}  // namespace

int outline::find(const void* identity) const {
  const auto found = numbers_.find(identity);
  return found == numbers_.end() ? -1 : found->second;
}

int outline::add(std::string_view name, std::string parameters, dtype type, shape_span shape,
                 std::span<const int> children, std::shared_ptr<const void> identity) {
  if (identity) numbers_.emplace(identity.get(), entries.size());
  entries.push_back({std::string(name), std::move(parameters), text(name_of(type), shape),
                     std::vector<int>(children.begin(), children.end()), std::move(identity)});
  return static_cast<int>(entries.size()) - 1;
}

int outline::add_alias(int number, const void* identity) {
  numbers_.emplace(identity, number);
  return number;
}

int outline::add_list(std::span<const int> children) {
  const int number = add("list", {}, {}, {}, children, nullptr);
  entries.back().layout = text(children.size(), " arrays");
  return number;
}

std::string outline::to_text() const {
  std::string out;
  printer lines(*this);
  for (const int root : roots) lines.print(root, 0, out);
  return out;
}

std::string outline::to_dot(const std::function<int(int)>& pass_of) const {
  // Parents come after their children. A node that ends no stage is part of its parent's.
  std::vector<int> passes(entries.size(), -1);
  std::map<int, std::string> nodes_by_pass;
  std::string edges;
  for (std::size_t number = entries.size(); number-- > 0;) {
    const entry& each = entries[number];
    if (each.value >= 0 || each.children.empty()) {
      passes[number] = each.value >= 0 ? pass_of(each.value) : -1;
    }
    const std::string settings =
        each.parameters.empty() ? "" : text("\\n{", escaped(each.parameters), "}");
    nodes_by_pass[passes[number]] +=
        text("    n", number, " [label=\"", each.name, settings, "\\n", each.layout, "\"];\n");
    for (const int child : each.children) {
      passes[static_cast<std::size_t>(child)] = passes[number];
      edges += text("  n", child, " -> n", number, ";\n");
    }
  }
  std::string out = "digraph weft {\n  node [shape=box, style=rounded, fontname=Helvetica];\n";
  for (const auto& [pass, nodes] : nodes_by_pass) {
    out += pass < 0
               ? nodes
               : text("  subgraph cluster_", pass, " {\n    label=\"pass ", pass + 1,
                      "\"; labeljust=l; fontname=Helvetica; style=filled; fillcolor=aliceblue;\n",
                      nodes, "  }\n");
  }
  return out + edges + "}\n";
}

}  // namespace weft::detail
