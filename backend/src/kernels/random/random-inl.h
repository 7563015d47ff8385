// Random numbers on one target.
#if defined(WEFT_KERNELS_RANDOM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_RANDOM_INL_H
#undef WEFT_KERNELS_RANDOM_INL_H
#else
#define WEFT_KERNELS_RANDOM_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/random/random.hpp"

#include <weft/backend/simd/trigonometry-inl.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Each lane holds one of Philox's words in its low half. The high half is of no account.
using word_tag = hn::CappedTag<std::uint64_t, 8>;
using words = hn::Vec<word_tag>;

/// Numbers are made in chunks of so many blocks at most: few enough to stay in L1.
inline constexpr index_t chunk_blocks = 128;

HWY_INLINE words low_product(words x, std::uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(word_tag{}, (hn::GetLane(x) & 0xFFFFFFFF) * factor);
#else
  const hn::Repartition<std::uint32_t, word_tag> halves;
  return hn::MulEven(hn::BitCast(halves, x), hn::Set(halves, factor));
#endif
}

HWY_INLINE void philox_round(words& a, words& b, words& c, words& e, words key_low,
                             words key_high) {
  const words left = low_product(a, 0xD2511F53), right = low_product(c, 0xCD9E8D57);
  a = hn::Xor3(hn::ShiftRight<32>(right), b, key_low);
  c = hn::Xor3(hn::ShiftRight<32>(left), e, key_high);
  b = right;
  e = left;
}

template <std::size_t>
using words_for = words;

/// Writes a vector of blocks for each `K`. Several hide the latency of a round.
template <std::size_t... K>
HWY_INLINE void philox(std::uint64_t key, index_t first, std::uint64_t* to, words_for<K>... a,
                       words_for<K>... b, words_for<K>... c, words_for<K>... e) {
  const word_tag d;
  ((a = hn::Iota(d, static_cast<std::uint64_t>(first) + K * hn::Lanes(d))), ...);
  ((b = hn::ShiftRight<32>(a)), ...);
  words key_low = hn::Set(d, key), key_high = hn::Set(d, key >> 32);
  for (int round = 0; round < 10; ++round) {
    (philox_round(a, b, c, e, key_low, key_high), ...);
    key_low = hn::Add(key_low, hn::Set(d, 0x9E3779B9));
    key_high = hn::Add(key_high, hn::Set(d, 0xBB67AE85));
  }
  const words low = hn::Set(d, 0xFFFFFFFF);
  (hn::StoreInterleaved2(hn::OrAnd(hn::ShiftLeft<32>(b), a, low),
                         hn::OrAnd(hn::ShiftLeft<32>(e), c, low), d, to + 2 * K * hn::Lanes(d)),
   ...);
}

/// Multiples of 2^-24 or 2^-53 in [0, 1), from the high bits of each lane.
template <class D>
HWY_INLINE hn::Vec<D> to_unit(D d, hn::Vec<D> random_bits) {
  constexpr int digits = fraction_bits<D> + 1;
  const auto high = hn::ShiftRight<8 * sizeof(hn::TFromD<D>) - digits>(
      hn::BitCast(hn::RebindToUnsigned<D>(), random_bits));
  return hn::Mul(to_real(d, hn::BitCast(hn::RebindToSigned<D>(), high)),
                 splat(d, is_float_tag<D> ? 0x1p-24 : 0x1p-53));
}

/// Turns two vectors of random bits into numbers.
template <distribution Kind, class D>
HWY_INLINE void shape_numbers(D d, const hn::TFromD<D>* from, hn::TFromD<D>* to) {
  if constexpr (Kind == distribution::uniform) {
    for (const index_t i : {index_t{0}, lanes_of(d)})
      hn::StoreU(to_unit(d, hn::Load(d, from + i)), d, to + i);
  } else {
    auto even = hn::Zero(d), odd = even, n = even;
    hn::LoadInterleaved2(d, from, even, odd);
    const auto f = reduce_log(d, hn::Sub(splat(d, 1), to_unit(d, even)), n);
    const auto radius = hn::Sqrt(hn::Mul(splat(d, -2), log_of_reduced(d, f, n)));
    sin_cos_in_range(d, hn::Mul(to_unit(d, odd), splat(d, 2 * std::numbers::pi)), odd, even);
    hn::StoreInterleaved2(hn::Mul(radius, even), hn::Mul(radius, odd), d, to);
  }
}

template <distribution Kind, class T>
void random_numbers(std::uint64_t key, index_t first, index_t count, void* numbers) {
  constexpr index_t per_block = 16 / sizeof(T), per_chunk = chunk_blocks * per_block;
  const hn::CappedTag<T, 64 / sizeof(T)> d;
  const words zero = hn::Zero(word_tag{});
  alignas(64) std::uint64_t bits[2 * chunk_blocks];
  alignas(64) T chunk[per_chunk];
  for (index_t done = 0; done < count;) {
    const index_t skipped = (first + done) % per_block;
    const index_t wanted = std::min(per_chunk, skipped + count - done);
    index_t blocks = 0;
    for (; blocks * per_block < wanted; blocks += 4 * lanes_of(word_tag{})) {
      philox<0, 1, 2, 3>(key, (first + done) / per_block + blocks, bits + 2 * blocks, zero, zero,
                         zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero,
                         zero, zero);
    }
    std::memcpy(chunk, bits, static_cast<std::size_t>(16 * blocks));
    T* const place = static_cast<T*>(numbers) + done;
    const bool fits = skipped == 0 && wanted == per_chunk;
    for (index_t i = 0; i < wanted; i += 2 * lanes_of(d))
      shape_numbers<Kind>(d, chunk + i, (fits ? place : chunk) + i);
    if (!fits) std::copy(chunk + skipped, chunk + wanted, place);
    done += wanted - skipped;
  }
}

template <class T>
random_kernel find_random(distribution kind) {
  return kind == distribution::uniform ? random_numbers<distribution::uniform, T>
                                       : random_numbers<distribution::normal, T>;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
