// The parts of `plan` that do not depend on its expressions.
#include <weft/eval/plan.hpp>

namespace weft {

detail::program& plan::schedule() const {
  if (!schedule_)
    detail::fail("plan", "it is empty or has been moved from; assign it from prepare");
  return *schedule_;
}

explanation explain(const plan& prepared) {
  explanation report = detail::explain(prepared.schedule());
  report.tree = prepared.tree_;
  return report;
}

explanation profile(const plan& prepared) {
  explanation report = detail::profile(prepared.schedule());
  report.tree = prepared.tree_;
  return report;
}

}  // namespace weft
