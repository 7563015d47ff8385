// Reads an explanation as a list of names.
#pragma once

#include <weft/explanation.hpp>

namespace weft::test {

using names = std::vector<std::string>;

/// One member of each stage that does work, in the order in which they run.
inline names stage_names(const explanation& report,
                         std::string explanation::stage::* member = &explanation::stage::name) {
  names result;
  for (const explanation::pass& pass : report.passes) {
    for (const explanation::stage& stage : pass.stages) {
      if (stage.name != "into") result.push_back(stage.*member);
    }
  }
  return result;
}

}  // namespace weft::test
