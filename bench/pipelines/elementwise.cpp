// Six elementwise ops.
#include "problems/elementwise.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

job six_ops(elementwise& p, const weft::options& options) {
  const auto a = flat(p.a), b = flat(p.b), c = flat(p.c);
  const auto y = weft::relu(a * b + c) * (a - b) + 0.5;
  return planned(weft::prepare(options, weft::into(flat(p.out), y)));
}

const weft_entry elementwise_entry(six_ops);

}  // namespace
}  // namespace bench
