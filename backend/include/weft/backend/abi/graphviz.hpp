// The Graphviz source that the pictures of trees and of plans share.
#pragma once

#include <weft/error.hpp>

#include <initializer_list>
#include <string>

namespace weft::detail {

/// A box with these lines of plain text. Empty ones are left out.
std::string dot_node(std::size_t number, std::initializer_list<std::string_view> lines);
std::string dot_cluster(std::size_t number, std::string_view title, std::string_view nodes);
std::string dot_graph(std::string_view body);

}  // namespace weft::detail
