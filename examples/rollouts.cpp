// A sampling controller (MPPI) steers a robot around an obstacle. Each tick tries 2,000 noisy
// versions of its plan, and takes their average, weighted by how well each does.
#include <weft/weft.hpp>

#include "support/checks.hpp"

namespace {

constexpr int rollouts = 2000, steps = 56;
constexpr float dt = 0.05F, temperature = 2;
constexpr float goal_x = 4, goal_y = 0, obstacle_x = 2, obstacle_y = 0.1F, clearance = 0.6F;

struct controller {
  controller() {
    using namespace weft;
    const auto speeds = clamp(speed + 0.3 * random_normal({rollouts, steps}, key), -1, 1);
    const auto turns = clamp(turn + 0.8 * random_normal({rollouts, steps}, key + 1), -2, 2);
    const auto yaws = yaw + cumsum(turns * dt);
    const auto xs = x + cumsum(speeds * cos(yaws) * dt);
    const auto ys = y + cumsum(speeds * sin(yaws) * dt);

    const auto distance = [&](float to_x, float to_y) {
      return sqrt(square(xs - to_x) + square(ys - to_y));
    };
    const auto costs =
        sum(distance(goal_x, goal_y) + 50 * relu(clearance - distance(obstacle_x, obstacle_y)), 1);
    const auto weights = softmax(costs / -temperature);
    tick = prepare(into(speed, einsum<"k,kt->t">(weights, speeds)),
                   into(turn, einsum<"k,kt->t">(weights, turns)), into(key, key + 2));
  }

  /// Moves on by one step, and repeats the last.
  static void advance(weft::tensor<float, 1>& controls) {
    std::shift_left(controls.begin(), controls.end(), 1);
  }

  weft::tensor<float, 0> x, y, yaw;
  weft::tensor<float, 1> speed{{steps}}, turn{{steps}};
  weft::tensor<std::int64_t, 0> key;
  weft::plan tick;
};

void drive() {
  controller robot;
  float nearest = INFINITY;
  for (int tick = 0; tick < 240; ++tick) {
    robot.tick.run();
    robot.yaw() += robot.turn(0) * dt;
    robot.x() += robot.speed(0) * std::cos(robot.yaw()) * dt;
    robot.y() += robot.speed(0) * std::sin(robot.yaw()) * dt;
    nearest = std::min(nearest, std::hypot(robot.x() - obstacle_x, robot.y() - obstacle_y));
    controller::advance(robot.speed);
    controller::advance(robot.turn);
  }
  const float left = std::hypot(robot.x() - goal_x, robot.y() - goal_y);
  std::cout << left << " m from the goal, and never within " << nearest << " m of the obstacle\n";
  example::require(left < 0.2F, "the robot reaches its goal");
  example::require(nearest > 0.9F * clearance, "the robot keeps clear");
}

}  // namespace

int main() { return example::exit_status(drive); }
