// The parts of `plan` that do not depend on its expressions.
#include <weft/eval/plan.hpp>

namespace weft {

detail::plan_body& plan::body() const {
  if (!body_) detail::fail("plan", "it is empty or has been moved from; assign it from prepare");
  return *body_;
}

explanation explain(const plan& prepared) {
  explanation report = detail::explain(prepared.body());
  report.tree = prepared.tree_;
  return report;
}

explanation profile(const plan& prepared) {
  explanation report = detail::profile(prepared.body());
  report.tree = prepared.tree_;
  return report;
}

}  // namespace weft
