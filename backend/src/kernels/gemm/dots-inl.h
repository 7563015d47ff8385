// Products in bfloat16 and in 8 bits, on a target that may have instructions for them.
#if defined(WEFT_KERNELS_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_DOTS_INL_H
#undef WEFT_KERNELS_DOTS_INL_H
#else
#define WEFT_KERNELS_DOTS_INL_H
#endif

#include "kernels/gemm/dots.hpp"
#include "kernels/gemm/instructions-inl.h"
#include "kernels/gemm/tile-inl.h"
#include "kernels/gemm/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
#if WEFT_HAS_DOTS

struct pair_step {
  static HWY_INLINE float_lanes apply(float_lanes a, float_lanes b, float_lanes sum) {
    return add_pair_products(a, b, sum);
  }
};

/// Whether a format's bytes must be given a sign for the instruction. Half bytes fit either way.
template <weight_format Format>
inline constexpr bool needs_sign = Format == weight_format::int8 && !takes_unsigned_weights;

template <weight_format Format>
void quantize_rows(const byte_rows& to, const gemm_block<float>& product) {
  constexpr int bias = needs_sign<Format> ? 0 : words_of(Format).bias;
  // The steps to a unit must stay finite.
  constexpr auto least_bits = std::bit_cast<std::int32_t>(0x1p-120F);
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<std::int32_t> di;
  const hn::Rebind<std::int8_t, decltype(d)> bytes;
  const index_t length = to.length;
  std::int8_t* terms = to.terms;
  segment* next = to.segments;
  for (index_t row = 0; row < product.rows; ++row) {
    for (index_t first = 0; first < product.depth; first += length, terms += length) {
      const float* const a = product.a + row * product.a_stride + first;
      const index_t count = std::min(length, product.depth - first);
      auto bits = hn::Set(di, least_bits);
      for (index_t k = 0; k < count; k += lanes_of(d))
        bits = hn::Max(bits, magnitude_bits(d, load_up_to(d, a + k, count - k)));
      // Among bits, NaN and infinity are the largest, so they make the scale what they are.
      const auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(di, bits)));
      const auto steps = hn::Set(d, 127 / largest);
      auto total = hn::Zero(di);
      for (index_t k = 0; k < count; k += lanes_of(d)) {
        const auto nearest =
            hn::DemoteTo(bytes, hn::NearestInt(hn::Mul(load_up_to(d, a + k, count - k), steps)));
        total = hn::Add(total, hn::PromoteTo(di, nearest));  // Of bytes, or NaN would overflow it.
        hn::StoreU(nearest, bytes, terms + k);
      }
      if (count < length) std::memset(terms + count, 0, static_cast<std::size_t>(length - count));
      const auto sum = static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(di, total)));
      *next++ = {largest * (1.0F / 127) * product.alpha,
                 static_cast<std::int32_t>(0U - bias * sum)};
    }
  }
}

/// Accumulator `I` holds vector `I % tile_vectors` of row `I / tile_vectors`. Its integers are
/// scaled and added to floats in L1 after each segment.
template <weight_format Format, std::size_t... I>
struct byte_tile {
  static constexpr word_layout words = words_of(Format);
  static constexpr index_t vectors = tile_vectors, rows = index_t{sizeof...(I)} / vectors;
  static constexpr hn::ScalableTag<float> d{};
  static constexpr hn::ScalableTag<std::int32_t> di{};
  static constexpr index_t lanes = hn::MaxLanes(d), width = vectors * lanes;

  template <std::size_t Index>
  static constexpr index_t row_of = index_t{Index} / vectors;
  template <std::size_t Index>
  static constexpr index_t column_of = index_t{Index} % vectors * lanes;

  /// Terms `4 * Quad` to `4 * Quad + 3` of some words.
  template <int Quad>
  static HWY_INLINE word_lanes weights_at(const std::byte* row) {
    const word_lanes all = load_words(d, row);
    if constexpr (Format == weight_format::int4)
      return hn::And(hn::ShiftRight<4 * Quad>(all), hn::Set(di, 0x0F0F0F0F));
    return needs_sign<Format> ? hn::Xor(all, hn::Set(di, ~0x7F7F7F7F)) : all;
  }

  static HWY_INLINE word_lanes quad_at(const std::int8_t* terms) {
    std::int32_t quad = 0;
    std::memcpy(&quad, terms, sizeof quad);
    return hn::Set(di, quad);
  }

  template <int Quad>
  static HWY_INLINE void add_quad(const std::int8_t* a, index_t a_stride, const std::byte* row,
                                  accumulator<std::int32_t, I>&... sums) {
    ((sums = add_byte_products(quad_at(a + row_of<I> * a_stride + index_t{4} * Quad),
                               weights_at<Quad>(row + column_of<I> * words.bytes), sums)),
     ...);
  }

  static HWY_INLINE void add_segment(const std::int8_t* a, const segment* own, const byte_rows& all,
                                     const term_cursor<Format>& at, index_t row_bytes,
                                     index_t count, index_t columns, prefetch_run& ahead,
                                     float* totals, accumulator<std::int32_t, I>... sums) {
    const index_t a_stride = all.count * all.length;
    const std::byte* row = at.row;
    for (const std::int8_t* const end = a + count; a < end; a += words.terms, row += row_bytes) {
      rows < 3 ? fetch_ahead_of<Format, width>(row) : ahead.fetch();
      add_quad<0>(a, a_stride, row, sums...);
      if constexpr (words.terms == 8) add_quad<1>(a, a_stride, row, sums...);
    }

    if constexpr (rows < 3) fetch_ahead_of<Format, width>(at.scales);
    const float_lanes of_columns[] = {
        scales_at<Format>(d, at.scales + column_of<I> * words.bytes, columns - column_of<I>)...};
    const float_lanes of_rows[] = {hn::Set(d, own[row_of<I> * all.count].scale)...};
    (hn::Store(hn::MulAdd(hn::Mul(hn::ConvertTo(d, sums), of_columns[I]), of_rows[I],
                          hn::Load(d, totals + I * lanes)),
               d, totals + I * lanes),
     ...);
  }

  /// One strip of a panel.
  static void run(const gemm_block<float>& block, const byte_rows& given, const panel_part& b,
                  index_t row, float* c) {
    const byte_rows all = given;
    HWY_ALIGN float totals[sizeof...(I) * lanes];
    for (index_t i = 0; i < rows * vectors; ++i) {
      const index_t column = i % vectors * lanes;
      hn::Store(block.add && column < b.columns
                    ? load_up_to(d, c + i / vectors * block.c_stride + column, b.columns - column)
                    : hn::Zero(d),
                d, totals + i * lanes);
    }
    prefetch_run ahead =
        plan_prefetches(block.ahead, rows * b.columns * b.count, ceil_div(b.count, words.terms));
    const segment* own = all.segments + row * all.count;
    const std::int8_t* a = all.terms + row * all.count * all.length;
    const index_t row_bytes = b.panel.row_bytes;
    term_cursor<Format> at(b);
    for (index_t left = b.count; left > 0; left -= all.length, a += all.length, ++own) {
      const index_t count = std::min(left, all.length);
      add_segment(a, own, all, at, row_bytes, count, b.columns, ahead, totals,
                  hn::Set(di, own[row_of<I> * all.count].start)...);
      at.advance(count);
    }
    for (index_t i = 0; i < rows * vectors; ++i) {
      if (const index_t column = i % vectors * lanes; column < b.columns)
        store_up_to(hn::Load(d, totals + i * lanes), d, c + i / vectors * block.c_stride + column,
                    b.columns - column);
    }
  }
};

template <weight_format Format, std::size_t... I>
constexpr auto byte_tile_function(std::index_sequence<I...>) {
  return &byte_tile<Format, I...>::run;
}

template <weight_format Format>
void multiply_bytes(const gemm_block<float>& block, const byte_rows& a, const panel_part& b) {
  static constexpr auto tiles = []<std::size_t... Row>(std::index_sequence<Row...>) {
    return std::array{
        byte_tile_function<Format>(std::make_index_sequence<(Row + 1) * tile_vectors>{})...};
  }(std::make_index_sequence<tile_rows>{});
  const index_t width = index_t{tile_vectors} * lanes_of(hn::ScalableTag<float>{});
  panel_part strip = b;
  for (index_t row = 0, rows = 0; row < block.rows; row += rows) {
    rows = next_tile_rows(block.rows - row);
    for (index_t done = 0; done < b.columns; done += width) {
      strip.panel.data = b.panel.data + done * words_of(Format).bytes;
      strip.columns = std::min(width, b.columns - done);
      tiles[static_cast<std::size_t>(rows - 1)](block, a, strip, row,
                                                block.c + row * block.c_stride + done);
    }
  }
}

#endif

inline dot_kernels make_dot_kernels() {
  dot_kernels found;
#if WEFT_HAS_DOTS
  using enum weight_format;
  found.panel_columns = index_t{tile_vectors} * lanes_of(hn::ScalableTag<float>{});
  if (has_pair_dots() && (gains_by_pair_dots() || takes_slow_dots))
    found.multiply_pairs = &multiply<float, pair_step>;
  if (has_byte_dots()) {
    found.int8 = {&quantize_rows<int8>, &multiply_bytes<int8>};
    found.int4 = {&quantize_rows<int4>, &multiply_bytes<int4>};
  }
#endif
  return found;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
