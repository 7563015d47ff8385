// Prints and draws the outline of a tree.
#include <weft/expr/outline.hpp>

#include <weft/backend/abi/graphviz.hpp>

#include <map>

namespace weft::detail {
namespace {

// A repeated part of fewer lines is quicker to read than a reference to it.
constexpr std::size_t least_folded_lines = 5;

// Deeper lines give their depth as a number, or the text of a chain would grow with its square.
constexpr std::size_t most_indented_depth = 24;

std::string indentation(std::size_t depth) {
  return std::string(2 * std::min(depth, most_indented_depth), ' ') +
         (depth > most_indented_depth ? text("(", depth, ") ") : "");
}

/// Prints a tree. A part reaches down to leaves and to shared nodes; one that has the form of an
/// earlier part takes a line, under which come only those parts that are new.
class printer {
 public:
  explicit printer(const outline& drawn) : drawn_(drawn), parts_(drawn.entries.size()) {
    for (const int root : drawn.roots) ++at(root).uses;
    for (const outline::entry& each : drawn.entries) {
      for (const int child : each.children) ++at(child).uses;
    }
    std::map<std::string, std::size_t> forms;
    for (std::size_t number = 0; const outline::entry& each : drawn.entries) {
      part& own = parts_[number++];
      std::string key = text(each.name, each.parameters, each.layout);
      for (const int child : each.children) {
        key += at(child).uses > 1 ? text(",", entry(child).layout) : text(";", at(child).form);
        own.lines += at(child).uses > 1 ? 1 : at(child).lines;
      }
      own.form = forms.emplace(key, forms.size()).first->second;
    }
    is_spelled_.resize(forms.size());
  }

  std::string print_roots() {
    std::size_t left_out = 0;
    for (const int root : drawn_.roots) {
      if (!is_spelled_[at(root).form] || drawn_.roots.size() < least_folded_lines) {
        print(root, 0);
      } else {
        ++left_out;
        skip(root, 0);
      }
    }
    return left_out == 0 ? out_ : text(out_, "and ", left_out, " more results like those\n");
  }

 private:
  struct part {
    int uses = 0;
    std::size_t form = 0;
    std::size_t lines = 1;
    std::size_t label = 0;
    bool is_visited = false;
  };

  part& at(int number) { return parts_[static_cast<std::size_t>(number)]; }
  const outline::entry& entry(int number) const {
    return drawn_.entries[static_cast<std::size_t>(number)];
  }

  void print(int number, std::size_t depth) {
    const outline::entry& each = entry(number);
    part& own = at(number);
    out_ += indentation(depth) + each.name;
    if (own.label > 0) return void(out_ += text(" #", own.label, ", as above\n"));
    if (own.uses > 1) out_ += text(" #", own.label = ++labels_);
    if (!each.parameters.empty()) out_ += text(" {", each.parameters, "}");
    const bool folds = own.is_visited || (is_spelled_[own.form] && own.lines >= least_folded_lines);
    out_ += text(": ", each.layout, folds ? ", like an earlier one\n" : "\n");
    if (folds) return skip(number, depth + 1);
    own.is_visited = is_spelled_[own.form] = true;
    for (const int child : each.children) print(child, depth + 1);
  }

  void skip(int number, std::size_t depth) {
    if (std::exchange(at(number).is_visited, true)) return;
    for (const int child : entry(number).children) {
      if (!at(child).is_visited)
        is_spelled_[at(child).form] ? skip(child, depth) : print(child, depth);
    }
  }

  const outline& drawn_;
  std::vector<part> parts_;
  std::vector<bool> is_spelled_;  ///< For each form
  std::size_t labels_ = 0;
  std::string out_;
};

}  // namespace

void add_field(std::string& words, std::string_view name, const phrase& value) {
  words += join({words.empty() ? "" : ", ", name, name.empty() ? "" : " = ", value});
}

int outline::find(const void* identity) const {
  const auto found = numbers_.find(identity);
  return found == numbers_.end() ? -1 : found->second;
}

int outline::add(std::string_view name, speller spell, const void* source, dtype type,
                 shape_span shape, std::span<const int> children,
                 const std::shared_ptr<const void>* identity) {
  if (identity != nullptr) numbers_.emplace(identity->get(), entries.size());
  entries.push_back({std::string(name),
                     {},
                     text(name_of(type), shape),
                     std::vector<int>(children.begin(), children.end()),
                     identity == nullptr ? nullptr : *identity});
  if (spell != nullptr) spell(entries.back().parameters, source);
  return static_cast<int>(entries.size()) - 1;
}

int outline::add_alias(int number, const void* identity) {
  numbers_.emplace(identity, number);
  return number;
}

int outline::add_list(std::span<const int> children) {
  const int number = add("list", nullptr, nullptr, {}, {}, children, nullptr);
  entries.back().layout = text(children.size(), " arrays");
  return number;
}

std::string outline::to_text() const { return printer(*this).print_roots(); }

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
    const std::string settings = each.parameters.empty() ? "" : text("{", each.parameters, "}");
    nodes_by_pass[passes[number]] += dot_node(number, {each.name, settings, each.layout});
    for (const int child : each.children) {
      passes[static_cast<std::size_t>(child)] = passes[number];
      edges += text("  n", child, " -> n", number, ";\n");
    }
  }
  std::string out;
  for (const auto& [pass, nodes] : nodes_by_pass)
    out += pass < 0 ? nodes
                    : dot_cluster(static_cast<std::size_t>(pass), text("pass ", pass + 1), nodes);
  return dot_graph(out + edges);
}

}  // namespace weft::detail
