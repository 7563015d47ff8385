// Spells boxes and graphs for Graphviz.
#include <weft/backend/abi/graphviz.hpp>

namespace weft::detail {

std::string dot_node(std::size_t number, std::initializer_list<std::string_view> lines) {
  std::string label;
  for (const std::string_view line : lines) {
    if (!label.empty() && !line.empty()) label += "\\n";
    for (const char each : line)
      label += each == '\\' || each == '"' ? std::string{'\\', each} : std::string{each};
  }
  return text("    n", number, " [label=\"", label, "\"];\n");
}

std::string dot_cluster(std::size_t number, std::string_view title, std::string_view nodes) {
  return text("  subgraph cluster_", number, " {\n    label=\"", title,
              "\"; labeljust=l; fontname=Helvetica; style=filled; fillcolor=aliceblue;\n", nodes,
              "  }\n");
}

std::string dot_graph(std::string_view body) {
  return text("digraph weft {\n  node [shape=box, style=rounded, fontname=Helvetica];\n", body,
              "}\n");
}

}  // namespace weft::detail
