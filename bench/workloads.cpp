// Every workload: its name, its sizes in the order of the problem's `spec`, and its target.
#include "workloads.hpp"

#include "harness/suite.hpp"
#include "problems/attention.hpp"
#include "problems/elementwise.hpp"
#include "problems/gradients.hpp"
#include "problems/group_norm.hpp"
#include "problems/image.hpp"
#include "problems/narrow.hpp"
#include "problems/optimizer.hpp"
#include "problems/sampling.hpp"

#include <sstream>

namespace bench {
namespace {

template <class... Parts>
std::string name(const Parts&... parts) {
  return (std::ostringstream() << ... << parts).str();
}

struct transposes {
  const char* name;
  bool a, b;
};
constexpr transposes all_transposes[] = {
    {"nn", false, false}, {"nt", false, true}, {"tn", true, false}, {"tt", true, true}};

goal against_outsiders(double target) { return {target, {}, {"weft_unfused"}}; }

void add_pipelines() {
  add_workload<token_norm>("token_norm_padded", {32, 128, 256, 256, 8}, {1.9});
  add_workload<token_norm_live>("token_norm_expert", {32, 128, 256, 256, 8},
                                {1.0, {"onednn_live_rows"}});
  add_workload<token_norm>("token_norm_full", {32, 128, 256, 256, 8, false},
                           against_outsiders(1.1));
  add_workload<channel_norm>("channel_norm_padded", {32, 128, 64, 1024, 8}, {1.6});

  token_norm::spec tiny{1, 8, 32, 32, 4};
  add_workload<token_norm>("tiny_prepared", tiny, {1.3});
  tiny.one_shot = true;
  add_workload<token_norm>("tiny_one_shot", tiny, {1.0, {"onednn"}});

  add_workload<resnet_tail>("resnet_tail", {25088, 64, 256}, {1.15});
  add_workload<norm_silu>("norm_silu_channels_first", {2, 320, 64, 32, false},
                          against_outsiders(1.2));
  add_workload<norm_silu>("norm_silu_channels_last", {2, 320, 64, 32, true},
                          against_outsiders(1.2));
  add_workload<conv_norm_gelu>("conv_norm_gelu", {4, 16000, 512}, {1.2});
  add_workload<attention>("attention_padded", {8, 8, 256, 64}, {1.7});
  add_workload<attention>("attention_long", {1, 12, 4096, 64, false}, against_outsiders(1.0));
}

void add_gradients() {
  add_workload<token_norm_backward>("backward_token_norm_padded", {32, 128, 256, 256, 8},
                                    against_outsiders(2));
  add_workload<token_norm_backward>("backward_token_norm_full", {32, 128, 256, 256, 8, false},
                                    against_outsiders(1.1));
  add_workload<mlp_backward>("backward_mlp", {2048, 256, 1024}, against_outsiders(1.1));
  for (const bool last : {false, true}) {
    add_workload<norm_silu_backward>(name("backward_norm_silu_", last ? "last" : "first"),
                                     {2, 320, 64, 32, last}, against_outsiders(1.3));
  }
  add_workload<attention_backward>("backward_attention", {8, 8, 256, 64}, against_outsiders(1.5));
  add_workload<attention_backward>("backward_attention_long", {1, 8, 2048, 64},
                                   against_outsiders(1.5));
}

void add_images() {
  using enum window_work;
  for (const bool last : {true, false}) {
    const auto add = [&](const char* what, image_spec spec, double target) {
      spec.channels_last = last;
      add_workload<image_layer>(name("image_", what, last ? "_last" : "_first"), spec,
                                against_outsiders(target));
    };
    add("conv_56", {dense, 8, 56, 64, 64, 3, 1}, last ? 1.0 : 0);
    add("conv_14", {dense, 8, 14, 256, 256, 3, 1}, last ? 1.0 : 0);
    add("stem", {dense, 8, 224, 3, 64, 7, 2}, 0.9);
    add("depthwise", {depthwise, 8, 56, 128, 128, 3, 1}, 0.9);
    add("max_pool", {maximum, 8, 112, 64, 64, 3, 2}, 0.9);
    add("average_pool", {average, 8, 112, 64, 64, 3, 2}, 0.9);
  }
}

void add_sampling() {
  add_workload<best_of_rows>("sampling_argmax", {64, 50257, 1}, against_outsiders(1.5));
  add_workload<best_of_rows>("sampling_top_k", {64, 50257, 50}, against_outsiders(1.5));
  add_workload<scattered_rows>("sampling_scatter_add", {50257, 4096, 768}, {0.95, {"loop"}});
  add_workload<rollouts>("sampling_rollouts", {2000, 56, false}, against_outsiders(2));
  add_workload<rollouts>("sampling_rollouts_steps_first", {2000, 56, true}, against_outsiders(2));
}

template <class Gradient>
void add_optimizer(const char* type) {
  constexpr model_spec model{10, 456};  // 160 tensors, 25 million elements
  add_workload<adamw<Gradient>>(name("adamw_", type), model, {1.25, {"eigen"}, {"weft_unfused"}});
  add_workload<finite_check<Gradient>>(name("all_finite_", type), model, {0.95, {"read"}});
}

void add_elementwise() {
  for (const index_t size : {1 << 12, 1 << 16, 1 << 20, 1 << 24, 1 << 26}) {
    add_workload<elementwise>(name("elementwise_", size), {size}, {0.97, {"loop"}, {"eigen"}});
  }
  for (const index_t size : {1500, 20'000, 250'000, 4'000'000}) {
    add_workload<repeated_leaves>(name("polynomial_", size), {size}, {0.97, {"loop"}});
    add_workload<adam>(name("adam_", size), {size}, {0.97, {"loop"}});
    add_workload<two_distances>(name("two_sums_", size), {size},
                                {0.97, {"loop", "loop_in_double"}});
  }
}

template <class T>
void add_products(const char* type) {
  const auto add = [&](const std::string& size, index_t m, index_t n) {
    const goal aim{m >= 1000 ? 0.97 : 0.95, {"onednn", "openblas", "eigen"}};
    for (const auto [flags, a, b] : all_transposes) {
      add_workload<plain_gemm<T>>(name("gemm_", type, '_', size, '_', flags), {m, n, n, a, b}, aim);
    }
  };
  for (const index_t n : {64, 256, 1000, 2048}) add(name(n), n, n);
  for (const index_t m : {1, 4}) add(name(m, "x4096"), m, 4096);
}

void add_narrow_products() {
  using enum storage;
  const auto add = [](const std::string& what, const narrow_gemm::spec& spec, double target) {
    add_workload<narrow_gemm>("narrow_" + what, spec,
                              {target, {"weft_float", "weft_constant_float"}});
  };
  add("row_bfloat16_plain", {1, 8192, 4096, plain_bfloat16}, 1.7);
  add("row_bfloat16_constant", {1, 8192, 4096, constant_bfloat16}, 1.7);
  add("row_bfloat16", {1, 8192, 4096, packed_bfloat16}, 1.7);
  for (const bool both : {false, true}) {
    add(name("row_8_bits", both ? "_both" : ""), {1, 8192, 4096, bits_8, both}, 3);
    add(name("row_4_bits", both ? "_both" : ""), {1, 8192, 4096, bits_4, both}, 4.5);
  }
  for (const index_t m : {4, 16, 64, 512}) {
    add(name(m, "_rows_bfloat16"), {m, 2048, 2048, packed_bfloat16}, 0.95);
    add(name(m, "_rows_8_bits"), {m, 2048, 2048, bits_8}, 0.95);
    add(name(m, "_rows_8_bits_both"), {m, 2048, 2048, bits_8, true}, 0.95);
  }
  const narrow_gemm::spec halves{1024, 1024, 1024, packed_bfloat16, true},
      bytes{1024, 1024, 1024, bits_8, true, 0};
  add("square_bfloat16", halves, 1.7);
  add("square_8_bits", bytes, 2.8);
#ifdef __x86_64__
  // Without these instructions oneDNN refuses, or saturates its sums.
  if (__builtin_cpu_supports("avx512bf16"))
    add_workload<narrow_gemm>("narrow_peer_bfloat16", halves, {0.95, {"onednn"}});
  if (__builtin_cpu_supports("avx512vnni"))
    add_workload<narrow_gemm>("narrow_peer_8_bits", bytes, {0.9, {"onednn"}});
#endif
}

/// Adds an awkward shape, on which fusing must cost at most 5%.
template <class Problem>
void sweep(const std::string& shape, const typename Problem::spec& spec) {
  add_workload<Problem>("sweep_" + shape, spec,
                        {0.95, {"weft_unfused"}, {"openblas", "onednn_loops", "loops"}});
}

void sweep_group_widths() {
  for (const index_t width : {1, 2, 3, 4, 5, 7, 8, 10, 12, 16, 17, 24, 31, 33, 48, 64, 100}) {
    const index_t groups = (256 + width / 2) / width;
    sweep<token_norm>(name("width_", width), {16, 128, 256, groups * width, groups});
  }
  for (const index_t width : {1, 3, 10, 33, 100}) {
    sweep<norm_silu>(name("width_", width, "_silu_first"),
                     {2, 300 / width * width, 32, 300 / width, false});
    sweep<norm_silu>(name("width_", width, "_silu_last"),
                     {2, 300 / width * width, 32, 300 / width, true});
  }
}

void sweep_odd_sizes() {
  sweep<token_norm>("odd_token", {31, 127, 255, 259, 7});
  sweep<token_norm>("odd_token_full", {31, 127, 257, 255, 5, false});
  sweep<token_norm>("odd_token_small", {3, 17, 33, 35, 5});
  sweep<token_norm>("odd_token_wide", {4, 65, 769, 3075, 3});
  sweep<channel_norm>("odd_channel", {31, 126, 63, 1023, 7});
  sweep<resnet_tail>("odd_tail", {12345, 67, 251});
  sweep<norm_silu>("odd_silu_first", {3, 315, 61, 21, false});
  sweep<norm_silu>("odd_silu_last", {3, 315, 61, 21, true});
  sweep<conv_norm_gelu>("odd_conv", {3, 15991, 251, 7, 3});
  sweep<attention>("odd_attention", {7, 5, 197, 40});
}

void sweep_short_axes() {
  for (const index_t n : {1, 3, 8, 17}) {
    sweep<token_norm>(name("short_inputs_", n), {32, 128, n, 256, 8});
    sweep<token_norm>(name("short_channels_", n), {32, 128, 256, n, 1});
    sweep<channel_norm>(name("short_positions_", n), {256, 128, 64, n, 8});
    sweep<resnet_tail>(name("short_tail_", n), {25088, 64, n});
  }
  sweep<norm_silu>("short_silu_first", {64, 320, 3, 32, false});
  sweep<norm_silu>("short_silu_last", {2, 3, 256, 1, true});
  sweep<attention>("short_attention", {64, 8, 17, 8});
}

void sweep_transposes() {
  for (const auto [flags, a, b] : all_transposes) {
    sweep<token_norm>(name("transposed_token_", flags), {32, 128, 256, 256, 8, true, a, b});
    sweep<channel_norm>(name("transposed_channel_", flags), {32, 128, 64, 1024, 8, a, b});
  }
}

void sweep_single_samples() {
  sweep<token_norm>("batch1_token", {1, 128, 256, 256, 8});
  sweep<token_norm>("batch1_one_token", {1, 1, 1024, 1024, 8});
  sweep<channel_norm>("batch1_channel", {1, 128, 64, 1024, 8});
  sweep<resnet_tail>("batch1_tail", {49, 512, 2048});
  sweep<norm_silu>("batch1_silu_first", {1, 320, 64, 32, false});
  sweep<norm_silu>("batch1_silu_last", {1, 320, 64, 32, true});
  sweep<norm_silu>("batch1_one_group", {1, 320, 64, 1, false});
  sweep<conv_norm_gelu>("batch1_conv", {1, 16000, 512});
  sweep<attention>("batch1_attention", {1, 1, 1024, 64});
}

/// Each workload at its usual size and at ten times that. A peer shows what leaving the cache
/// costs.
void add_scaling_check() {
  const goal aim{0, {"openblas", "loops", "loop"}};
  for (const index_t n : {1, 10}) {
    const auto scaled = [n](const char* what) { return name("scale_", what, '_', n, 'x'); };
    add_workload<token_norm>(scaled("token_batch"), {32 * n, 128, 256, 256, 8}, aim);
    add_workload<token_norm>(scaled("token_steps"), {32, 128 * n, 256, 256, 8}, aim);
    add_workload<channel_norm>(scaled("channel_batch"), {32 * n, 128, 64, 1024, 8}, aim);
    add_workload<resnet_tail>(scaled("tail"), {25088 * n, 64, 256}, aim);
    add_workload<norm_silu>(scaled("silu_first"), {2 * n, 320, 64, 32, false}, aim);
    add_workload<norm_silu>(scaled("silu_last"), {2 * n, 320, 64, 32, true}, aim);
    add_workload<conv_norm_gelu>(scaled("conv_length"), {4, 16000 * n, 512}, aim);
    add_workload<attention>(scaled("attention_batch"), {8 * n, 8, 256, 64}, aim);
    add_workload<elementwise>(scaled("elementwise"), {n << 22}, aim);
  }
}

}  // namespace

void add_workloads() {
  add_pipelines();
  add_gradients();
  add_images();
  add_sampling();
  add_optimizer<float>("f32");
  add_optimizer<weft::float16>("f16");
  add_elementwise();
  add_products<float>("f32");
  add_products<double>("f64");
  add_workload<plain_gemm<float>>("gemm_f32_48x768_nt", {48, 16384, 768, false, true},
                                  {0.95, {"onednn", "openblas", "eigen"}});
  add_narrow_products();
  sweep_group_widths();
  sweep_odd_sizes();
  sweep_short_axes();
  sweep_transposes();
  sweep_single_samples();
  add_scaling_check();
}

}  // namespace bench
