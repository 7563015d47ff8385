// The product of few rows and a packed matrix, on one target.
#if defined(WEFT_KERNELS_PACKED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_PACKED_INL_H
#undef WEFT_KERNELS_PACKED_INL_H
#else
#define WEFT_KERNELS_PACKED_INL_H
#endif

#include "kernels/gemm/tile-inl.h"
#include "kernels/gemm/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Accumulator `I` holds vector `I % Vectors` of row `I / Vectors`. The compiler widens each vector
/// once for all rows. Only a tile of one vector may have lanes to spare.
template <weight_format Format, index_t Vectors, std::size_t... I>
struct widening_tile {
  using D = hn::CappedTag<float, std::size_t{packed_columns / 4}>;
  static constexpr word_layout words = words_of(Format);

  template <std::size_t Index>
  static HWY_INLINE index_t column() {
    return index_t{Index} % Vectors * lanes_of(D{});
  }

  template <std::size_t>
  using sum = hn::Vec<D>;

  static HWY_INLINE void add_term(const float* a, index_t a_stride, const std::byte* row, int term,
                                  const std::byte* scales, index_t columns, sum<I>&... sums) {
    const D d;
    if constexpr (Vectors > 1) columns = packed_columns;
    ((sums = hn::MulAdd(
          hn::Set(d, a[index_t{I} / Vectors * a_stride]),
          term_at<Format>(d, row + column<I>() * words.bytes, term,
                          scales_at<Format>(d, scales + column<I>() * words.bytes, columns)),
          sums)),
     ...);
  }

  template <int... Term>
  static HWY_INLINE void add_word(std::integer_sequence<int, Term...>, const float* a,
                                  index_t a_stride, const std::byte* row, const std::byte* scales,
                                  index_t columns, sum<I>&... sums) {
    fetch_ahead_of<Format, Vectors * index_t{hn::MaxLanes(D{})}>(row);
    (add_term(a + Term, a_stride, row, Term, scales, columns, sums...), ...);
  }

  static HWY_INLINE void multiply(const gemm_block<float>& block, const float* a,
                                  const panel_part& b, float* c, sum<I>... sums) {
    const index_t a_stride = block.a_stride, row_bytes = b.panel.row_bytes;
    term_cursor<Format> at(b);
    for (index_t left = b.count, count = 0; left > 0; left -= count, at.advance(count)) {
      count = at.in_group(left) / words.terms * words.terms;
      if (words.terms > 1 && (count == 0 || at.term > 0)) {
        add_term(a++, a_stride, at.row, at.term, at.scales, b.columns, sums...);
        count = 1;
        continue;
      }
      if constexpr (words.is_quantized()) fetch_ahead_of<Format, packed_columns>(at.scales);
      const std::byte* row = at.row;
      for (const float* const end = a + count; a < end; a += words.terms, row += row_bytes)
        add_word(std::make_integer_sequence<int, words.terms>{}, a, a_stride, row, at.scales,
                 b.columns, sums...);
    }
    (write_sums(D{}, block, sums, c + index_t{I} / Vectors * block.c_stride + column<I>(),
                b.columns - column<I>()),
     ...);
  }

  /// Takes as many strips as it can from column `done` on, and returns where they end.
  static index_t run(const gemm_block<float>& block, index_t row, const panel_part& b,
                     index_t done) {
    const index_t width = Vectors * lanes_of(D{});
    panel_part strip = b;
    for (; done + (Vectors > 1 ? width : 1) <= b.columns; done += width) {
      strip.panel.data = b.panel.data + done * words.bytes;
      strip.columns = std::min(width, b.columns - done);
      multiply(block, block.a + row * block.a_stride, strip, block.c + row * block.c_stride + done,
               (static_cast<void>(I), hn::Zero(D{}))...);
    }
    return done;
  }
};

template <weight_format Format, index_t Vectors, std::size_t... I>
constexpr auto strips_function(std::index_sequence<I...>) {
  return &widening_tile<Format, Vectors, I...>::run;
}

template <weight_format Format, std::size_t Rows>
void multiply_rows(const gemm_block<float>& block, index_t row, const panel_part& b) {
  // One row takes a whole panel if eight vectors hold it, and so reads memory in order. But AVX2
  // takes longer to widen 4 bits than to read them, and needs its registers for that.
  constexpr bool needs_registers = HWY_TARGET == HWY_AVX2 && Format == weight_format::int4;
  constexpr bool is_wide =
      Rows == 1 && !needs_registers && hn::MaxLanes(hn::ScalableTag<float>{}) * 8 <= packed_columns;
  constexpr std::size_t vectors = is_wide ? 8 : Rows < 4 ? 4 : tile_vectors;
  const index_t done = strips_function<Format, vectors>(std::make_index_sequence<Rows * vectors>{})(
      block, row, b, 0);
  if (done < b.columns)
    strips_function<Format, 1>(std::make_index_sequence<Rows>{})(block, row, b, done);
}

template <weight_format Format>
void multiply_packed(const gemm_block<float>& block, const panel_part& b) {
  index_t row = 0;
  for (; row + 4 <= block.rows; row += 4) multiply_rows<Format, 4>(block, row, b);
  if (row + 2 <= block.rows) multiply_rows<Format, 2>(block, std::exchange(row, row + 2), b);
  if (row < block.rows) multiply_rows<Format, 1>(block, row, b);
}

template <weight_format Format>
constexpr packed_kernels kernels_of_format() {
  if constexpr (Format == weight_format::float64) {
    return {&encode<Format>, &widen<Format>, nullptr};
  } else {
    return {&encode<Format>, &widen<Format>, &multiply_packed<Format>};
  }
}

inline packed_kernels make_packed_kernels(weight_format format) {
  using enum weight_format;
  static constexpr std::array all{kernels_of_format<float64>(), kernels_of_format<float32>(),
                                  kernels_of_format<float16>(), kernels_of_format<bfloat16>(),
                                  kernels_of_format<int8>(),    kernels_of_format<int4>()};
  return all[static_cast<std::size_t>(format)];
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
