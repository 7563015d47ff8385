// The lists of workloads (a problem at one size) and of contenders (ways to solve a problem).
#pragma once

#include "harness/problem.hpp"

#include <memory>
#include <string>
#include <typeindex>
#include <vector>

namespace bench {

/// What one run really does. Only weft's jobs report it.
struct cost {
  double flops = 0;
  double bytes = 0;
  double scratch_bytes = 0;
};

/// A contender, prepared for one problem and thread count. Only `run` is timed.
struct job {
  action run;
  std::string label = {};  ///< Which implementation was picked, if the library tells
  cost work = {};
};

/// Runs one job and then the other.
job then(job first, job second);

/// Whom weft is compared with on a workload.
struct goal {
  double target = 0;                      ///< The fastest rival's time over weft's; 0 for none
  std::vector<std::string> against = {};  ///< The rivals; if empty, all that are not `beside`
  std::vector<std::string> beside = {};   ///< Also timed, but not rivals
};

struct workload {
  std::string name;
  goal aim;
  std::type_index kind;
  std::function<std::unique_ptr<problem>()> make;
  std::function<std::unique_ptr<problem>()> make_small;  ///< For checking answers alone
};

struct contender {
  std::string name;
  std::type_index kind;
  std::function<job(problem&, int threads)> prepare;
  std::function<void(bool playing)> announce = [](bool) {};  ///< Called before and after each turn
};

std::vector<workload>& workloads();
std::vector<contender>& contenders();

/// Adds a workload. Its data is made only if it is run.
template <std::derived_from<problem> Problem>
void add_workload(std::string name, const typename Problem::spec& spec, goal aim) {
  workloads().push_back({std::move(name), std::move(aim), typeid(Problem),
                         [spec] { return std::make_unique<Problem>(spec); },
                         [spec] { return std::make_unique<Problem>(spec.small()); }});
}

/// Enters a contender for every workload of `Problem`. Define one at namespace scope.
template <std::derived_from<problem> Problem>
struct entry {
  entry(std::string name, std::function<job(Problem&, int threads)> prepare) {
    contenders().push_back({std::move(name), typeid(Problem), [prepare](problem& p, int threads) {
                              return prepare(static_cast<Problem&>(p), threads);
                            }});
  }
};

}  // namespace bench
