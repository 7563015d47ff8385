// Puts an explanation into words, or into a picture.
#include <weft/backend/abi/graphviz.hpp>
#include <weft/explanation.hpp>

#include <algorithm>
#include <iomanip>
#include <map>
#include <ostream>
#include <set>
#include <sstream>

namespace weft {
namespace {

using detail::text;

// The summary names at most so many kinds of buffer, and of stage.
constexpr std::size_t most_in_summary = 8;

std::string counted(std::integral auto count, std::string_view noun,
                    std::string_view ending = "s") {
  return text(count, " ", noun, count == 1 ? "" : ending);
}

std::string title_of(const explanation::stage& each) {
  return text(each.label, each.label.empty() ? "" : ": ", each.name,
              each.scalar ? " (scalar)" : "");
}

/// Items that share a key.
struct kind {
  std::string key;
  std::vector<std::size_t> members = {};
  double amount = 0;
};

/// Sorts items into kinds, in the order in which those first appear.
class tally {
 public:
  void add(const std::string& key, double amount = 0) {
    const auto [place, is_new] = positions_.emplace(key, kinds.size());
    kind& own = is_new ? kinds.emplace_back(kind{key}) : kinds[place->second];
    own.members.push_back(count_++);
    own.amount += amount;
    total += amount;
  }

  std::vector<kind> largest() const {
    std::vector<kind> sorted = kinds;
    std::ranges::sort(sorted, {},
                      [](const kind& each) { return std::pair(-each.amount, each.members[0]); });
    sorted.resize(std::min(sorted.size(), most_in_summary));
    return sorted;
  }

  std::vector<kind> kinds;
  double total = 0;

 private:
  std::map<std::string, std::size_t> positions_;
  std::size_t count_ = 0;
};

std::vector<kind> kinds_of_pass(const explanation& report) {
  tally passes;
  for (const explanation::pass& each : report.passes) {
    std::string key = text(each.tiles, " ", each.threads);
    for (const explanation::stage& member : each.stages)
      key += text(title_of(member), member.shape, member.tile);
    passes.add(key);
  }
  // A pass has no stages if others write its destination for it.
  std::erase_if(passes.kinds,
                [&](const kind& each) { return report.passes[each.members[0]].stages.empty(); });
  return passes.kinds;
}

std::string title_of(const kind& passes) {
  const std::size_t others = passes.members.size() - 1;
  return text("pass ", passes.members[0] + 1, others == 0 ? "" : text(" and ", others, " like it"));
}

void print_totals(std::ostream& out, const explanation& report) {
  // The first root of the tree, which says what is being explained.
  std::istringstream lines(report.tree);
  if (std::string line; std::getline(lines, line)) {
    out << line;
    while (std::getline(lines, line) && line.starts_with(' ')) {
    }
    out << (lines ? ", and other results\n" : "\n");
  }
  if (report.is_static) {
    out << "static extents: eval runs one generated function, with " << report.static_stack_bytes
        << " bytes of intermediates on the stack; prepare makes this plan\n";
  }
  const auto passes =
      std::ranges::count_if(report.passes, [](const auto& each) { return !each.stages.empty(); });
  out << counted(passes, "pass", "es") << ", " << report.flops << " flops, " << report.bytes_moved
      << " bytes moved, " << report.scratch_bytes << " bytes of scratch, " << report.instruction_set
      << ", " << counted(report.threads, "thread") << '\n';
}

void print_buffers(std::ostream& out, const explanation& report) {
  tally buffers;
  for (const explanation::buffer& each : report.buffers)
    buffers.add(text(each.stage, " (", each.bytes, " bytes): ", each.reason),
                static_cast<double>(each.bytes));
  std::size_t left = report.buffers.size();
  for (const kind& each : buffers.largest()) {
    const std::size_t count = each.members.size();
    out << (count == 1 ? "whole buffer" : text(count, " whole buffers")) << " for " << each.key
        << '\n';
    left -= count;
  }
  if (left > 0) out << "and " << counted(left, "smaller whole buffer") << '\n';
}

void print_times(std::ostream& out, const explanation& report) {
  tally stages;
  for (const explanation::pass& each : report.passes) {
    for (const explanation::stage& member : each.stages)
      stages.add(title_of(member), member.seconds);
  }
  if (stages.total == 0) return;
  out << stages.total * 1e6 << " us in all threads, of which\n";
  for (const kind& each : stages.largest()) {
    out << std::right << std::setw(7) << 100 * each.amount / stages.total << "%  " << each.key
        << (each.members.size() == 1 ? "" : text(", in ", each.members.size(), " stages")) << '\n';
  }
}

void print_passes(std::ostream& out, const explanation& report) {
  for (const kind& equal : kinds_of_pass(report)) {
    const explanation::pass& first = report.passes[equal.members[0]];
    out << title_of(equal) << ": one loop over " << counted(first.tiles, "tile") << " on "
        << counted(first.threads, "thread") << '\n';
    for (std::size_t k = 0; const explanation::stage& member : first.stages) {
      out << "  " << std::left << std::setw(24) << title_of(member) << ' '
          << text(member.shape, " in tiles of ", member.tile);
      double seconds = 0;
      for (const std::size_t pass : equal.members) seconds += report.passes[pass].stages[k].seconds;
      if (seconds > 0) out << ", " << seconds * 1e6 << " us";
      out << '\n';
      ++k;
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const explanation& report) {
  std::ostringstream out;  // Leaves the caller's formatting flags alone.
  out.imbue(std::locale::classic());
  out << std::fixed << std::setprecision(1);
  print_totals(out, report);
  print_buffers(out, report);
  print_times(out, report);
  out << '\n';
  print_passes(out, report);
  return stream << out.str() << '\n' << report.tree;
}

std::string to_dot(const explanation& report) {
  std::string out;
  std::vector<std::size_t> first_stage{0};
  for (const explanation::pass& each : report.passes)
    first_stage.push_back(first_stage.back() + each.stages.size());
  std::vector<std::size_t> drawn_as(first_stage.back());
  for (const kind& equal : kinds_of_pass(report)) {
    std::string nodes;
    for (std::size_t k = 0;
         const explanation::stage& member : report.passes[equal.members[0]].stages) {
      const std::size_t node = first_stage[equal.members[0]] + k;
      nodes += detail::dot_node(node, {title_of(member), text(member.shape)});
      for (const std::size_t pass : equal.members) drawn_as[first_stage[pass] + k] = node;
      ++k;
    }
    out += detail::dot_cluster(equal.members[0], title_of(equal), nodes);
  }
  std::set<std::pair<std::size_t, std::size_t>> edges;
  for (std::size_t number = 0; const explanation::pass& each : report.passes) {
    for (const explanation::stage& member : each.stages) {
      for (const std::size_t source : member.sources)
        edges.emplace(drawn_as[source], drawn_as[number]);
      ++number;
    }
  }
  for (const auto& [from, to] : edges)
    out +=
        text("  n", from, " -> n", to, from < to ? "" : " [constraint=false, style=dashed]", ";\n");
  return detail::dot_graph(out);
}

}  // namespace weft
