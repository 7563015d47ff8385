// The code of a routine's products and statistics, which differ only in what they add up.
#if defined(WEFT_ROUTINE_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROUTINE_POOLING_INL_H
#undef WEFT_ROUTINE_POOLING_INL_H
#else
#define WEFT_ROUTINE_POOLING_INL_H
#endif

#include <weft/backend/routine/lanes-inl.h>
#include <weft/backend/simd/loop-inl.h>
#include <weft/backend/simd/pooling-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// Half of the vector registers.
inline constexpr int most_sums = HWY_TARGET == HWY_SCALAR                     ? 2
                                 : HWY_ARCH_ARM || routine_vector_bytes == 64 ? 16
                                                                              : 8;

/// A vector as a member, which on Arm it cannot be. It still lives in a register.
template <class D>
class held {
 public:
#if HWY_ARCH_X86
  HWY_INLINE hn::Vec<D> get() const { return vector_; }
  HWY_INLINE void set(hn::Vec<D> x) { vector_ = x; }

 private:
  hn::Vec<D> vector_;
#else
  HWY_INLINE hn::Vec<D> get() const { return hn::LoadU(D{}, lanes_); }
  HWY_INLINE void set(hn::Vec<D> x) { hn::StoreU(x, D{}, lanes_); }

 private:
  hn::TFromD<D> lanes_[hn::MaxLanes(D{})];
#endif
};

template <class T>
struct product_terms_rule {
  using lane = T;
  static constexpr lane identity = 0;
  static HWY_INLINE auto combine(auto, auto a, auto b) { return hn::Add(a, b); }
};

template <class Nest, bool IsProduct = Nest::value.kind == nest_kind::product>
struct pooling_rules {
  using reads = type_of<Nest::value.port[0].type>;
  using accumulating = product_terms_rule<reads>;
};

template <class Nest>
struct pooling_rules<Nest, false> {
  static constexpr summary kind = Nest::value.statistic;
  using reads = typename statistic_rule<kind, type_of<Nest::value.port[1].type>>::reads;
  using finishing = statistic_rule<kind, reads>;
  using accumulating = typename finishing::accumulating;
};

template <class Nest>
class pooling_kernel {
  static constexpr const nest& loops = Nest::value;
  using rules = pooling_rules<Nest>;
  using rule = typename rules::accumulating;
  using lane = typename rule::lane;
  using result = type_of<loops.port[0].type>;
  static constexpr bool is_product = loops.kind == nest_kind::product;
  static constexpr bool is_moments = std::same_as<rule, moments_rule>;

 public:
  static constexpr tiling tile =
      tile_pooled(loops, std::min(routine_lanes<lane>, routine_lanes<lane_t<result>>),
                  is_moments ? most_sums / 2 : most_sums);

  template <tile_part Part>
  static HWY_INLINE void run(const auto& at) {
    constexpr index_t vectors = vectors_in(loops, tile, Part.count);
    constexpr index_t results = ceil_div(vectors, tile.width);
    running sums[std::size_t{vectors * tile.chains}];
    start<Part>(at, sums, std::make_integer_sequence<index_t, vectors * tile.chains>{});
    pool<Part, loops.kept>(at, sums);
    finish<Part>(at, sums, std::make_integer_sequence<index_t, results>{});
  }

 private:
  using D = tag_of<lane, tile.lanes>;
  using V = hn::Vec<D>;
  static constexpr D d{};

  /// A chain's share of a vector's groups. The members that a rule has no use for cost nothing.
  struct running {
    held<D> total, squares, pivot, count;
  };

  template <class Access, int Port, index_t Vector, int Run>
  static HWY_INLINE V read(const auto& at) {
    using T = typename Access::template type<Port>;
    using reads = typename rules::reads;
    return convert<lane, reads>(d,
                                convert<reads, T>(d, Access::template read<Port, Vector, Run>(at)));
  }

  template <tile_part Part, index_t... Sum>
  static HWY_INLINE void start(const auto& at, running* sums,
                               std::integer_sequence<index_t, Sum...>) {
    (start_one<part_access<Nest, tile, Part>, Sum / tile.chains>(at, sums[Sum]), ...);
  }

  template <class Access, index_t Vector>
  static HWY_INLINE void start_one([[maybe_unused]] const auto& at, running& sum) {
    sum.total.set(pinned(d, hn::Set(d, rule::identity)));
    if constexpr (!is_product && loops.limits > 0) sum.count.set(hn::Zero(d));
    if constexpr (is_moments) {
      V first = read<Access, 1, Vector, first_position>(at);
      if constexpr (loops.limits > 0)
        first = hn::IfThenElseZero(Access::template live<Vector, first_position>(d, at), first);
      sum.pivot.set(hn::IfThenElseZero(is_finite(d, first), first));
      sum.squares.set(hn::Zero(d));
    }
  }

  template <tile_part Part, int Axis>
  static HWY_INLINE void pool(auto at, running* sums) {
    constexpr index_t extent = loops.extent[Axis];
    if constexpr (Axis + 1 < loops.rank) {
      for (index_t i = 0; i < extent; ++i) {
        at.index[Axis] = i;
        pool<Part, Axis + 1>(at, sums);
      }
    } else {
      constexpr index_t stride = tile.unrolled * tile.width;
      constexpr index_t whole = extent / stride * stride;
      if constexpr (whole > 0) {
        for (index_t i = 0; i < whole; i += stride) {
          at.index[Axis] = i;
          step<tile_part{Part.count, Part.last_start, stride, whole - stride}>(at, sums);
        }
      }
      if constexpr (whole < extent) {
        at.index[Axis] = whole;
        step<tile_part{Part.count, Part.last_start, extent - whole, whole}>(at, sums);
      }
    }
  }

  template <tile_part Part>
  static HWY_INLINE void step(const auto& at, running* sums) {
    constexpr index_t terms =
        ceil_div(Part.positions, tile.width) * vectors_in(loops, tile, Part.count);
    take_all<Part>(at, sums, std::make_integer_sequence<index_t, terms>{});
  }

  template <tile_part Part, index_t... Term>
  static HWY_INLINE void take_all(const auto& at, running* sums,
                                  std::integer_sequence<index_t, Term...>) {
    constexpr index_t vectors = vectors_in(loops, tile, Part.count);
    (take<Part, Term % vectors, Term / vectors>(
         at, sums[Term % vectors * tile.chains + Term / vectors % tile.chains]),
     ...);
  }

  /// The lanes whose position, in a run that starts `left` before the end, is on the axis.
  static constexpr unsigned lanes_within(index_t left) {
    unsigned bits = 0;
    for (int each = 0; each < tile.lanes; ++each) bits |= each % tile.width < left ? 1U << each : 0;
    return bits;
  }

  template <tile_part Part, index_t Vector, int Run>
  static HWY_INLINE void take(const auto& at, running& sum) {
    using access = part_access<Nest, tile, Part>;
    constexpr index_t left = Part.positions - Run * tile.width;
    const V x = read<access, 1, Vector, Run>(at);
    V total = sum.total.get();
    [[maybe_unused]] V squares = total;
    if constexpr (is_product) {
      total = hn::MulAdd(x, read<access, 2, Vector, Run>(at), total);
    } else if constexpr (is_moments) {
      squares = sum.squares.get();
      rule::step(x, sum.pivot.get(), total, squares);
    } else {
      total = rule::combine(d, total, rule::term(d, x));
    }
    if constexpr (loops.limits > 0 || left < tile.width) {
      auto counts = mask_of<lanes_within(left)>(d);
      if constexpr (loops.limits > 0)
        counts = hn::And(counts, access::template live<Vector, Run>(d, at));
      total = hn::IfThenElse(counts, total, sum.total.get());
      if constexpr (is_moments) squares = hn::IfThenElse(counts, squares, sum.squares.get());
      if constexpr (!is_product && loops.limits > 0)
        sum.count.set(hn::Add(sum.count.get(), hn::IfThenElseZero(counts, hn::Set(d, 1))));
    }
    sum.total.set(total);
    if constexpr (is_moments) sum.squares.set(squares);
  }

  struct keeping_first {
    static HWY_INLINE V combine(D, V a, V) { return a; }
  };

  /// One member of `Count` sums from `First` on, combined until each group has one lane.
  template <auto Member, class Rule, index_t Sums, index_t First,
            index_t Count = tile.width * tile.chains>
  static HWY_INLINE V folded(const running* sums) {
    if constexpr (Count == 1) {
      return (sums[First].*Member).get();
    } else {
      constexpr index_t half = Count / 2;
      const V low = folded<Member, Rule, Sums, First, half>(sums);
      if constexpr (Count <= tile.chains) {
        return Rule::combine(d, low, folded<Member, Rule, Sums, First + half, half>(sums));
      } else if constexpr (First + half < Sums) {
        return fold_pairs<Rule>(d, low, folded<Member, Rule, Sums, First + half, half>(sums));
      } else {
        return fold_pairs<Rule>(d, low, low);
      }
    }
  }

  /// One vector of finished groups, as the `finish` of a statistic's rule sees them.
  template <class Access, index_t Vector>
  struct finished {
    HWY_INLINE V total() const { return sum.total.get(); }
    HWY_INLINE V spread() const { return sum.squares.get(); }
    HWY_INLINE V count() const { return sum.count.get(); }
    HWY_INLINE V divisor() const {
      return loops.limits > 0 ? hn::Max(count(), hn::Set(d, 1)) : count();
    }

    template <class Field = int>
    HWY_INLINE V write(V x, Field field = {}) const {
      constexpr index_t stride = loops.stride;
      const auto rounded = convert<result, lane>(d, x);
      Access::template write<Vector>(rounded, at, static_cast<index_t>(field) * stride);
      return convert<lane, result>(d, rounded);
    }

    static constexpr double epsilon = loops.number;
    const typename Access::cursor& at;
    running sum;
  };

  template <tile_part Part, index_t... Vector>
  static HWY_INLINE void finish(const auto& at, const running* sums,
                                std::integer_sequence<index_t, Vector...>) {
    (finish_one<Part, Vector>(at, sums), ...);
  }

  template <tile_part Part, index_t Vector>
  static HWY_INLINE void finish_one(const auto& at, const running* sums) {
    using access = part_access<Nest, tile, Part>;
    constexpr index_t all = vectors_in(loops, tile, Part.count) * tile.chains;
    constexpr index_t first = Vector * tile.width * tile.chains;
    const V total = folded<&running::total, rule, all, first>(sums);
    if constexpr (is_product) {
      constexpr auto alpha = static_cast<lane>(loops.number);
      access::template write<Vector>(alpha == 1 ? total : hn::Mul(total, hn::Set(d, alpha)), at);
    } else {
      constexpr auto size = static_cast<lane>(loops.volume(loops.kept, loops.rank));
      finished<access, Vector> groups{at, {}};
      groups.sum.total.set(total);
      groups.sum.count.set(hn::Set(d, size));
      if constexpr (loops.limits > 0)
        groups.sum.count.set(folded<&running::count, product_terms_rule<lane>, all, first>(sums));
      if constexpr (is_moments) {
        V mean = total;
        V spread = folded<&running::squares, rule, all, first>(sums);
        rule::conclude(d, folded<&running::pivot, keeping_first, all, first>(sums),
                       groups.divisor(), mean, spread);
        groups.sum.total.set(mean);
        groups.sum.squares.set(spread);
      }
      rules::finishing::finish(d, groups);
    }
  }
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
