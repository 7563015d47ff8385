// One expression against its plain loop: their data, their answers and their times.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>
#include <weft/weft.hpp>

#include "cliffs/plain.hpp"

namespace cliffs {

inline const weft::options one_thread{.threads = 1};

inline weft::tensor_view<float, 3> view_of(const grid& x) { return {x.data, x.shape, x.strides}; }

inline index_t extent_of(const grid& x, int axis) { return x.shape.begin()[axis]; }

inline triple with(triple shape, int axis, index_t extent) {
  shape.begin()[axis] = extent;
  return shape;
}

struct outcome {
  std::string name;
  double ratio;  ///< The loop's time over weft's
  double seconds;
  index_t scratch_bytes;
  bool is_right;
};

/// Draws and owns the data of one race, and notes what it has drawn in the race's name.
class race {
 public:
  race(std::string name, unsigned seed) : name_(std::move(name)), random_(seed) {}

  /// From `low` to `high`, both included.
  index_t draw(index_t low, index_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  int draw_axis(int first = 0);
  /// Axes of 1 to 10 or of an odd size, and a huge one that brings the volume to about `elements`.
  triple draw_shape(index_t elements = 200'000);
  /// Row-major, transposed, strided or reversed.
  grid draw_input(const triple& shape);

  grid dense_input(const triple& shape);
  /// Numbers from 0 to `most`.
  weft::tensor_view<std::int32_t, 1> integers(index_t count, index_t most);
  /// The row-major memory that both sides write.
  grid output(const triple& shape);

  void note(const std::string& fact) { name_ += ' ' + fact; }

  outcome run(const weft::plan& plan, const std::function<void()>& loop) const;

  /// The same for an expression, which goes to the output.
  outcome run(const weft::expression auto& y, const std::function<void()>& loop) const {
    return run(weft::prepare(one_thread, weft::into(weft::view(out_.data, y.shape()), y)), loop);
  }

 private:
  std::string name_;
  std::mt19937 random_;
  std::vector<weft::tensor<float, 3>> floats_;
  std::vector<weft::tensor<std::int32_t, 1>> integers_;
  grid out_{};
};

struct kind {
  std::string name;
  std::function<outcome(race&)> run;
};

/// Cases of fixed shapes, each of which a library tuned for large tensors tends to get wrong.
std::vector<kind> samples();
/// Ops and short chains, whose shapes and layouts are drawn.
std::vector<kind> random_kinds();
std::vector<kind> vocabulary_kinds();

}  // namespace cliffs
