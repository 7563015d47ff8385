// What `explain` and `profile` report.
#pragma once

#include <weft/element.hpp>

#include <iosfwd>
#include <string>
#include <vector>

namespace weft {

struct explanation {
  struct stage {
    std::string name;
    std::vector<index_t> shape;  ///< What it iterates over; a product's ends in M, N, K
    std::vector<index_t> tile;
    index_t flops = 0;
    bool scalar = false;     ///< It calls a user's scalar function for each element
    double seconds = 0;      ///< Summed over threads; only `profile` sets it
    std::string label = {};  ///< From the nearest `label` after it in the tree, if there is one
    /// The stages whose results it reads, numbered through all the passes.
    std::vector<std::size_t> sources = {};
  };

  /// Stages that share one loop over tiles, and so one trip through memory.
  struct pass {
    std::vector<stage> stages;
    index_t tiles = 0;
    int threads = 1;
  };

  /// An intermediate result that is held whole.
  struct buffer {
    std::string stage;
    index_t bytes = 0;  ///< Zero when a destination lends its memory
    std::string reason;
  };

  std::string tree;
  std::vector<pass> passes;
  std::vector<buffer> buffers;
  index_t scratch_bytes = 0;  ///< Working memory and packed constants, but not the schedule
  index_t flops = 0;          ///< Executed with today's lengths; a maths function counts as one
  index_t gemm_flops = 0;     ///< The part of `flops` in products
  index_t bytes_moved = 0;    ///< Read and written outside tiles, counted once in each pass
  std::string instruction_set;
  int threads = 1;

  /// `eval` runs it as one generated function. All the rest then describes what `prepare` makes.
  bool is_static = false;
  index_t static_stack_bytes = 0;  ///< What that function's intermediates take
};

/// A summary, the passes and then the tree. What is repeated is shown once.
std::ostream& operator<<(std::ostream& stream, const explanation& report);

/// Graphviz source for the stages, with a box around each pass. Equal passes share one box, so
/// repeated layers are drawn as a cycle.
std::string to_dot(const explanation& report);

}  // namespace weft
