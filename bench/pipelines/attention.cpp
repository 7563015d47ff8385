// Attention that leaves out the padded keys.
#include "problems/attention.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

job attend(attention& p, const weft::options& options) {
  const auto heads = [&](auto& values) {
    return weft::view(values.data(), {p.shape.batch, p.shape.heads, p.shape.steps, p.shape.depth});
  };
  const auto lengths = flat(p.keys.lengths);

  const auto scores = weft::gemm2(heads(p.q), heads(p.k), {.transpose_b = true, .alpha = p.scale});
  const auto y = weft::gemm2(weft::softmax(weft::ragged(scores, lengths, 3)),
                             weft::ragged(heads(p.v), lengths, 2));
  return planned(weft::prepare(options, weft::into(heads(p.out), y)));
}

const weft_entry attention_entry(attend);

}  // namespace
}  // namespace bench
