// Small workloads with constant extents, and what each contender is given for them.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace tiny {

/// Row-major matrices. `out` is also the state that a recurrent step reads.
struct operands {
  float* out;
  std::array<const float*, 7> in;
  const int* length;
  long items;
};

using kernel = void (*)(const operands&);

struct entry {
  std::string workload;
  kernel run;
};

/// `Kernels` has a static member template for each workload, and may leave some out.
///
///  - `pipeline<Rows, Width, Groups>`: x, w, gamma, beta
///  - `gru<Hidden>`: x, w, u, b, c, as in PyTorch, with the gates in the order r, z, n
///  - `lstm<Hidden>`: x, w, u, b, with the gates in the order i, f, o, g; `out` is h and then c
///  - `mlp<Width>`: x, and the weights and bias of three layers with relu between them
///  - `products<Side>`: two batches of square matrices
///  - `points<Side>`: rows and a matrix; each product is divided by its length
template <class Kernels>
std::vector<entry> entries() {
  std::vector<entry> all;
#define WEFT_ENTER(name, ...)                                 \
  if constexpr (requires { &Kernels::template __VA_ARGS__; }) \
  all.push_back({name, &Kernels::template __VA_ARGS__})
  WEFT_ENTER("pipeline 8x32", pipeline<8, 32, 4>);
  WEFT_ENTER("gru 8", gru<8>);
  WEFT_ENTER("gru 20", gru<20>);
  WEFT_ENTER("gru 32", gru<32>);
  WEFT_ENTER("lstm 8", lstm<8>);
  WEFT_ENTER("lstm 16", lstm<16>);
  WEFT_ENTER("lstm 32", lstm<32>);
  WEFT_ENTER("mlp 16", mlp<16>);
  WEFT_ENTER("mlp 40", mlp<40>);
  WEFT_ENTER("mlp 64", mlp<64>);
  WEFT_ENTER("products 4x4", products<4>);
  WEFT_ENTER("products 3x3", products<3>);
  WEFT_ENTER("points 3", points<3>);
#undef WEFT_ENTER
  return all;
}

std::vector<entry> with_weft();
std::vector<entry> with_a_plan();
std::vector<entry> with_loops();
std::vector<entry> with_eigen();
std::vector<entry> with_libxsmm();

}  // namespace tiny
