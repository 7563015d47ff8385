// The main pipeline in Eigen Tensor, on one thread, which is the quickest form of it to compile.
#include <unsupported/Eigen/CXX11/Tensor>

template <class T, int Rank>
using tensor = Eigen::Tensor<T, Rank, Eigen::RowMajor>;

template <class... Extents>
Eigen::array<Eigen::Index, sizeof...(Extents)> dims(Extents... extents) {
  return {extents...};
}

void pipeline(const tensor<float, 3>& x, const tensor<float, 2>& w, const tensor<float, 1>& gamma,
              const tensor<float, 1>& beta, const tensor<int, 1>& lengths, int groups,
              tensor<float, 3>& out) {
  const Eigen::Index batch = x.dimension(0), steps = x.dimension(1), channels = w.dimension(1);
  const Eigen::Index rows = batch * steps * groups, width = channels / groups;
  const auto per_group = [&](const auto& values) {
    return values.eval().reshape(dims(rows, 1)).broadcast(dims(1, width));
  };
  const auto per_channel = [&](const tensor<float, 1>& values) {
    return values.reshape(dims(1, 1, channels)).broadcast(dims(batch, steps, 1));
  };

  const Eigen::array<Eigen::IndexPair<int>, 1> summed{Eigen::IndexPair<int>(2, 0)};
  const tensor<float, 2> h = x.contract(w, summed).reshape(dims(rows, width));
  const tensor<float, 2> centered = h - per_group(h.mean(dims(1)));
  const auto normal = centered * per_group((centered.square().mean(dims(1)) + 1e-5F).rsqrt());
  const auto y = normal.reshape(out.dimensions()) * per_channel(gamma) + per_channel(beta);
  const auto live =
      out.generate([&](const auto& at) { return at[1] < lengths(at[0]) ? 1.F : 0.F; });
  out = (live > 0.F).select(y, out.constant(0));
}
