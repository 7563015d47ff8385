// Batch norm over a batch that is spread across MPI ranks. Each rank summarizes its own samples,
// and only those summaries and the finite flag travel. Run it with `mpirun -n 2`.
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <mpi.h>

namespace {

using batch = weft::tensor<float, 3>;  // [samples, channels, positions]
using per_channel = weft::tensor<float, 1>;

struct place {
  place() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  int rank = 0, ranks = 1;
};

/// A row for each rank.
weft::tensor<double, 2> from_all_ranks(const weft::tensor<double, 1>& mine) {
  weft::tensor<double, 2> all({place().ranks, mine.size()});
  const int count = static_cast<int>(mine.size());
  MPI_Allgather(mine.data(), count, MPI_DOUBLE, all.data(), count, MPI_DOUBLE, MPI_COMM_WORLD);
  return all;
}

struct statistics {
  per_channel mean, variance;
  bool finite;
};

/// The statistics of all ranks' samples together. Every rank must call it, and gets the same bits.
statistics merged_statistics(const batch& x) {
  const auto wide = weft::cast<double>(x);
  const auto [mean, variance, finite] =
      weft::eval(weft::mean(wide, weft::axes(0, 2)), weft::variance(wide, weft::axes(0, 2)),
                 weft::all_finite(x));

  const auto counts = from_all_ranks({{1}, {static_cast<double>(x.shape()[0] * x.shape()[2])}});
  const auto means = from_all_ranks(mean);
  const auto variances = from_all_ranks(variance);
  bool all_finite = finite();
  MPI_Allreduce(MPI_IN_PLACE, &all_finite, 1, MPI_CXX_BOOL, MPI_LAND, MPI_COMM_WORLD);

  // Sums of squares would cancel when the mean is large; distances between the means do not.
  const auto shares = counts / weft::sum(counts);
  const auto whole_mean = weft::sum(shares * means, weft::axes(0));
  const auto distances = means - whole_mean;
  return {whole_mean, weft::sum(shares * (variances + distances * distances), weft::axes(0)),
          all_finite};
}

void run() {
  constexpr int samples = 7, channels = 19, positions = 301;
  const place here;
  // Each rank generates the whole batch, so that it can also work out the single-process result.
  // Samples differ in their means, so no rank's own statistics would do.
  batch whole = example::generated({samples, channels, positions}) +
                example::generated({samples, channels, 1}, 20, 30);
  const per_channel scale = example::generated({channels}), bias = example::generated({channels});
  const auto my_part =
      weft::slice(0, samples * here.rank / here.ranks, samples * (here.rank + 1) / here.ranks);

  const batch x = whole | my_part;
  const statistics merged = merged_statistics(x);
  const batch y = weft::batch_norm(x, scale, bias, merged.mean, merged.variance);

  // With no momentum, the running statistics are those of the batch.
  const auto [out, mean, variance] =
      weft::eval(weft::batch_norm(whole, scale, bias, 0, 1, {.momentum = 0}, weft::training));
  example::require_close("mean", merged.mean, mean, 1e-5);
  example::require_close("variance", merged.variance, variance, 1e-5);
  example::require_close("result", y, batch(out | my_part), 1e-5);
  example::require(merged.finite, "finite data passes the check");

  whole(samples - 1, 3, 5) = std::numeric_limits<float>::infinity();
  example::require(!merged_statistics(whole | my_part).finite, "every rank sees one's overflow");
}

}  // namespace

int main(int argc, char** argv) {
  // weft's threads never call MPI.
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = example::exit_status(run);
  if (status != EXIT_SUCCESS) MPI_Abort(MPI_COMM_WORLD, status);  // The others may be waiting.
  MPI_Finalize();
}
