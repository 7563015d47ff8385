// Loads and stores whose lanes are known at compile time. None touches memory outside its windows.
#if defined(WEFT_ROUTINE_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROUTINE_LANES_INL_H
#undef WEFT_ROUTINE_LANES_INL_H
#else
#define WEFT_ROUTINE_LANES_INL_H
#endif

#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/routine/tiling.hpp>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// A routine needs vectors of a known length. Scalable ones are sure of 16 bytes.
inline constexpr int routine_vector_bytes = HWY_HAVE_SCALABLE ? 16 : HWY_MIN(HWY_MAX_BYTES, 64);

template <class Lane>
inline constexpr int routine_lanes =
    HWY_TARGET == HWY_SCALAR ? 1 : routine_vector_bytes / int{sizeof(Lane)};

template <class T, int Lanes>
using tag_of = hn::CappedTag<lane_t<T>, std::size_t{Lanes}>;

template <unsigned Bits, class D>
HWY_INLINE hn::Mask<D> mask_of(D d) {
  static constexpr std::uint8_t bytes[8] = {Bits & 0xFF, Bits >> 8};
  return hn::LoadMaskBits(d, bytes);
}

/// Halves are quicker than a mask where a store has just written them, and two are enough for most.
template <int Count>
inline constexpr bool moves_by_mask =
    HWY_HAVE_SCALABLE || (!HWY_MEM_OPS_MIGHT_FAULT && std::popcount(unsigned{Count}) > 2);

/// `Count` elements, and then zeros.
template <int Count, int Lanes, class T>
HWY_INLINE hn::Vec<tag_of<T, Lanes>> load_exactly(const T* from) {
  const tag_of<T, Lanes> d;
  if constexpr (Count == Lanes) {
    return load(d, from);
  } else if constexpr (!std::same_as<T, lane_t<T>>) {
    T padded[std::size_t{Lanes}] = {};
    std::memcpy(padded, from, Count * sizeof(T));
    return load(d, padded);
  } else if constexpr (moves_by_mask<Count>) {
    return hn::MaskedLoad(mask_of<(1U << Count) - 1>(d), d, from);
  } else {
#if HWY_TARGET != HWY_SCALAR
    constexpr int half = Lanes / 2;
    if constexpr (Count <= half) {
      return hn::ZeroExtendVector(d, load_exactly<Count, half>(from));
    } else {
      return hn::Combine(d, load_exactly<Count - half, half>(from + half),
                         load_exactly<half, half>(from));
    }
#endif
  }
}

template <int Count, int Lanes, class T>
HWY_INLINE void store_exactly(hn::Vec<tag_of<T, Lanes>> x, T* to) {
  const tag_of<T, Lanes> d;
  if constexpr (Count == Lanes) {
    store(x, d, to);
  } else if constexpr (!std::same_as<T, lane_t<T>>) {
    T padded[std::size_t{Lanes}];
    store(x, d, padded);
    std::memcpy(to, padded, Count * sizeof(T));
  } else if constexpr (moves_by_mask<Count>) {
    hn::BlendedStore(x, mask_of<(1U << Count) - 1>(d), d, to);
  } else {
#if HWY_TARGET != HWY_SCALAR
    constexpr int half = Lanes / 2;
    store_exactly<std::min(Count, half), half>(hn::LowerHalf(tag_of<T, half>{}, x), to);
    if constexpr (Count > half)
      store_exactly<Count - half, half>(hn::UpperHalf(tag_of<T, half>{}, x), to + half);
#endif
  }
}

template <int Lanes, class T>
HWY_INLINE hn::Vec<tag_of<T, Lanes>> spread_over(T x) {
  return hn::Set(tag_of<T, Lanes>{},
                 std::same_as<T, bool> ? -static_cast<lane_t<T>>(x) : static_cast<lane_t<T>>(x));
}

/// Any nonzero byte is a true bool.
template <class T>
HWY_INLINE T element_at(const T* from) {
  if constexpr (std::same_as<T, bool>) return *reinterpret_cast<const std::uint8_t*>(from) != 0;
  T x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

/// Lanes that lie at `Map.offset`, less `First`. Those outside `Count` become 0.
template <class Index, lane_map Map, int First = 0, int Count = std::numeric_limits<int>::max()>
inline constexpr auto lane_indices = [] {
  std::array<Index, most_routine_lanes> indices{};
  for (std::size_t lane = 0; lane < indices.size(); ++lane) {
    const int offset = Map.offset[lane] - First;
    indices[lane] = offset >= 0 && offset < Count ? offset : 0;
  }
  return indices;
}();

template <lane_map Map, int Which, int Lanes, class T>
HWY_INLINE hn::Vec<tag_of<T, Lanes>> fetch_window(const T* origin) {
  constexpr window own = Map.at[Which];
  const T* const from = origin + own.first;
  [[maybe_unused]] const tag_of<T, Lanes> d;
  if constexpr (own.count == 1) {
    return spread_over<Lanes>(element_at(from));
  } else if constexpr (Map.repeats(Which, Lanes)) {
    return load_exactly<own.count, Lanes>(from);
  } else if constexpr (std::same_as<T, lane_t<T>> && own.count * sizeof(T) == 16 &&
                       Map.repeats(Which, own.count)) {
    return hn::LoadDup128(d, from);
  } else {
    const auto& indices = lane_indices<hwy::MakeSigned<lane_t<T>>, Map, own.first, own.count>;
    return hn::TableLookupLanes(load_exactly<own.count, Lanes>(from),
                                hn::SetTableIndices(d, indices.data()));
  }
}

/// The elements that `Map` names, taken from its first `Windows`.
template <lane_map Map, int Lanes, int Windows = Map.windows, class T>
HWY_INLINE hn::Vec<tag_of<T, Lanes>> fetch(const T* origin) {
  [[maybe_unused]] const tag_of<T, Lanes> d;
  if constexpr (Windows == 1) {
    return fetch_window<Map, 0, Lanes>(origin);
  } else if constexpr (Windows <= most_windows) {
    return hn::IfThenElse(mask_of<Map.lanes_of(Windows - 1)>(d),
                          fetch_window<Map, Windows - 1, Lanes>(origin),
                          fetch<Map, Lanes, Windows - 1>(origin));
  } else if constexpr (std::same_as<T, lane_t<T>>) {
    const hn::RebindToSigned<tag_of<T, Lanes>> di;
    return hn::GatherIndex(d, origin, hn::LoadU(di, lane_indices<hwy::MakeSigned<T>, Map>.data()));
  } else {
    T gathered[std::size_t{Lanes}];
    for (std::size_t lane = 0; lane < Lanes; ++lane)
      gathered[lane] = element_at(origin + lane_indices<int, Map>[lane]);
    return load(d, gathered);
  }
}

/// Where the loops of a nest stand, and the word of each of its ports.
template <int Ports>
struct nest_cursor {
  word of[std::size_t{Ports}];
  index_t index[max_axes];
};

/// Reads and writes the vectors of one part of a nest. `Nest::value` is the nest.
template <class Nest, tiling Tile, tile_part Part>
struct part_access {
  static constexpr const nest& loops = Nest::value;
  static constexpr int lanes = Tile.lanes;
  static constexpr int first_limit = loops.first_limit();
  using cursor = nest_cursor<loops.ports>;

  template <int Port>
  using type = type_of<loops.port[Port].type>;

  /// The offset that the loops around the part add.
  template <int Port, int Axis = 0>
  static HWY_INLINE index_t base([[maybe_unused]] const cursor& at) {
    if constexpr (Axis == loops.rank) {
      return 0;
    } else {
      constexpr index_t divisor = loops.port[Port].divisor[Axis];
      constexpr index_t step = loops.port[Port].step[Axis];
      return at.index[Axis] / divisor * step + base<Port, Axis + 1>(at);
    }
  }

  template <int Port>
  static HWY_INLINE type<Port>* address(const cursor& at, index_t offset) {
    return reinterpret_cast<type<Port>*>(at.of[Port]) + (base<Port>(at) + offset);
  }

  template <int Port, index_t Vector, int Run = 0>
  static HWY_INLINE auto read(const cursor& at) {
    constexpr home where = loops.port[Port].where;
    if constexpr (where == home::number || where == home::literal) {
      return spread_over<lanes>(from_word<type<Port>>(at.of[Port]));
    } else {
      constexpr placed_lanes place = place_lanes(loops, Tile, Part, Port, Vector, Run);
      if constexpr (where == home::position) {
        const tag_of<std::int32_t, lanes> d;
        return hn::Add(hn::Set(d, static_cast<std::int32_t>(base<Port>(at))),
                       hn::LoadU(d, lane_indices<std::int32_t, place.map>.data()));
      } else {
        return fetch<place.map, lanes>(address<Port>(at, place.origin));
      }
    }
  }

  /// The part's first element of a port.
  template <int Port>
  static HWY_INLINE type<Port> element(const cursor& at) {
    constexpr nest_port port = loops.port[Port];
    if constexpr (port.where == home::position) {
      return static_cast<std::int32_t>(base<Port>(at));
    } else if constexpr (port.where == home::number || port.where == home::literal) {
      return from_word<type<Port>>(at.of[Port]);
    } else {
      return element_at(address<Port>(at, port.offset));
    }
  }

  /// Which lanes of `d` are padding under none of the limits.
  template <index_t Vector, int Run = 0, int Port = first_limit, class D>
  static HWY_INLINE hn::Mask<D> live(D d, const cursor& at) {
    const auto below = hn::Lt(read<Port, Vector, Run>(at), read<Port + 1, Vector, Run>(at));
    const auto own = to_mask(d, hn::VecFromMask(tag_of<std::int32_t, lanes>{}, below));
    if constexpr (Port + 2 == loops.ports) {
      return own;
    } else {
      return hn::And(own, live<Vector, Run, Port + 2>(d, at));
    }
  }

  /// Stores the results from `Vector * lanes` on.
  template <index_t Vector>
  static HWY_INLINE void write(hn::Vec<tag_of<type<0>, lanes>> x, const cursor& at,
                               index_t shift = 0) {
    constexpr index_t left = results_in(loops, Tile, Part.count) - Vector * lanes;
    constexpr int count = loops.has_slack || left > lanes ? lanes : static_cast<int>(left);
    constexpr index_t offset = loops.port[0].offset + Vector * lanes;
    store_exactly<count, lanes>(x, address<0>(at, offset + shift));
  }
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
