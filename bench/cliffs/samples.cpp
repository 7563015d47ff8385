// Awkward cases of fixed shapes.
#include "cliffs/race.hpp"

namespace cliffs {
namespace {

using namespace weft;

auto flat(const grid& x) { return reshape(view_of(x), {-1}); }
auto matrix(const grid& x) { return reshape(view_of(x), {-1, x.shape[2]}); }

outcome max_pool(race& r) {
  const grid x = r.dense_input({512, 113, 113}), out = r.output({512, 56, 56});
  return r.run(max(view_of(x) | windows(1, 3, 2) | windows(2, 3, 2), axes(3, 4)),
               [&] { plain::max_pool(out, x); });
}

outcome depthwise(race& r) {
  const grid x = r.dense_input({256, 58, 58}), w = r.dense_input({64, 3, 3});
  const grid out = r.output({256, 56, 56});
  const auto patches = view(x.data, {4, 64, 58, 58}) | windows(2, 3) | windows(3, 3);
  return r.run(sum(patches * view(w.data, {64, 1, 1, 3, 3}), axes(4, 5)),
               [&] { plain::depthwise(out, x, w); });
}

outcome moving_sum(race& r) {
  const grid x = r.dense_input({1, 1, 1'000'000}), out = r.output({1, 1, 999'996});
  return r.run(sum(windows(flat(x), 0, 5), axes(1)),
               [&] { plain::moving_sum(out.data, x.data, out.shape[2], 5); });
}

outcome small_products(race& r, index_t side) {
  const triple shape{100'000, side, side};
  const grid a = r.dense_input(shape), b = r.dense_input(shape), out = r.output(shape);
  return r.run(gemm2(view_of(a), view_of(b)), [&] { plain::product(out, a, b); });
}

outcome gather_rows(race& r, index_t width) {
  const index_t count = width < 64 ? 100'000 : 10'000;
  const grid table = r.dense_input({1, 1000, width}), out = r.output({1, count, width});
  const auto indices = r.integers(count, 999);
  return r.run(gather(matrix(table), indices),
               [&] { plain::gather_rows(out.data, table.data, indices.data(), count, width); });
}

outcome gather_columns(race& r) {
  const grid table = r.dense_input({1, 2048, 512}), out = r.output({1, 2048, 128});
  const auto indices = r.integers(128, 511);
  return r.run(gather(matrix(table), indices, {.axis = 1}),
               [&] { plain::gather(out, table, indices.data(), 2); });
}

outcome short_mask(race& r) {
  const grid x = r.dense_input({250'000, 1, 4}), out = r.output(x.shape);
  const auto lengths = r.integers(x.shape[0], 4);
  return r.run(sequence_mask(matrix(x), lengths, {.axis = 1}),
               [&] { plain::mask(out, x, lengths.data(), 2); });
}

outcome short_sum(race& r) {
  const grid x = r.dense_input({1, 250'000, 4}), out = r.output({1, 250'000, 1});
  return r.run(sum(matrix(x), axes(1)), [&] { plain::sum(out, x); });
}

outcome transposed_sum(race& r) {
  const grid x = r.dense_input({1, 2048, 512}), out = r.output({1, 1, 512});
  return r.run(sum(transpose(matrix(x) * 1, {1, 0}), axes(1)), [&] { plain::sum(out, x); });
}

outcome powers(race& r) {
  const grid x = r.dense_input({1, 2048, 512}), row = r.dense_input({1, 1, 512});
  const grid out = r.output(x.shape);
  return r.run(matrix(x) * pow(2, flat(row)),
               [&] { plain::scale_by_powers(out.data, x.data, row.data, 2048, 512); });
}

outcome any_flag(race& r) {
  tensor<bool, 1> x({1'000'000});
  x(x.size() - 1) = true;
  const grid out = r.output({1, 1, 1});
  return r.run(weft::any(x), [&] { *out.data = plain::any(x.data(), x.size()) ? 1 : 0; });
}

outcome integer_sum(race& r) {
  const auto x = r.integers(1'000'000, 1000);
  const grid out = r.output({1, 1, 1});
  return r.run(sum(x), [&] { *out.data = static_cast<float>(plain::sum(x.data(), x.size())); });
}

outcome many_sinks(race& r) {
  constexpr index_t count = 10'000, size = 16;
  const grid x = r.dense_input({1, count, size}), out = r.output(x.shape);
  const auto row = [&](index_t k) {
    return into(view(out.data + k * size, {size}), view(x.data + k * size, {size}) * 2 + 1);
  };
  std::vector<decltype(row(0))> sinks;
  sinks.reserve(count);
  for (index_t k = 0; k < count; ++k) sinks.push_back(row(k));
  return r.run(prepare(one_thread, sinks), [&] {
    for (index_t k = 0; k < count; ++k)
      plain::twice_plus_one(out.data + k * size, x.data + k * size, size);
  });
}

}  // namespace

std::vector<kind> samples() {
  return {{"3x3 max, step 2", max_pool},
          {"depthwise 3x3", depthwise},
          {"moving sum of 5", moving_sum},
          {"products of 2x2", [](race& r) { return small_products(r, 2); }},
          {"products of 4x4", [](race& r) { return small_products(r, 4); }},
          {"gather rows of 1", [](race& r) { return gather_rows(r, 1); }},
          {"gather rows of 4", [](race& r) { return gather_rows(r, 4); }},
          {"gather rows of 64", [](race& r) { return gather_rows(r, 64); }},
          {"gather 128 of 512 columns", gather_columns},
          {"mask rows of 4", short_mask},
          {"sum rows of 4", short_sum},
          {"sum of a transposed value", transposed_sum},
          {"x * pow(2, row)", powers},
          {"any of bool", any_flag},
          {"sum of int32", integer_sum},
          {"10,000 intos", many_sinks}};
}

}  // namespace cliffs
