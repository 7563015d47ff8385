// Turns floats into the words of a packed matrix, and back.
#if defined(WEFT_KERNELS_WORDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_WORDS_INL_H
#undef WEFT_KERNELS_WORDS_INL_H
#else
#define WEFT_KERNELS_WORDS_INL_H
#endif

#include "kernels/gemm/packed.hpp"
#include "kernels/partial-inl.h"

#include <weft/backend/simd/half-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> load_words(D, const std::byte* row) {
  return hn::LoadU(hn::RebindToSigned<D>{}, reinterpret_cast<const std::int32_t*>(row));
}

/// The scales of `count` columns, or of a whole vector. Past a panel's last column lie other words,
/// which as floats could be subnormal and slow.
template <weight_format Format, class D>
HWY_INLINE hn::Vec<D> scales_at(D d, [[maybe_unused]] const std::byte* group,
                                [[maybe_unused]] index_t count) {
  if constexpr (!words_of(Format).is_quantized()) return hn::Zero(d);
  const auto scales = hn::LoadU(d, reinterpret_cast<const float*>(group));
  if (count >= lanes_of(d)) return scales;
  return hn::IfThenElseZero(hn::FirstN(d, static_cast<std::size_t>(std::max<index_t>(count, 0))),
                            scales);
}

/// Term `term` of the words at `row`.
template <weight_format Format, class D>
HWY_INLINE hn::Vec<D> term_at(D d, const std::byte* row, [[maybe_unused]] int term,
                              [[maybe_unused]] hn::Vec<D> scales) {
  constexpr word_layout words = words_of(Format);
  [[maybe_unused]] const hn::RebindToSigned<D> di;
  if constexpr (Format == weight_format::float32) {
    return hn::LoadU(d, reinterpret_cast<const float*>(row));
  } else if constexpr (Format == weight_format::float16) {
    return load(d, reinterpret_cast<const float16*>(row));
  } else if constexpr (Format == weight_format::bfloat16) {
    const auto pair = load_words(d, row);
    return hn::BitCast(d, term == 0 ? hn::ShiftLeft<16>(pair) : hn::And(pair, hn::Set(di, -65536)));
  } else {
    // Under an exponent that gives its lowest bit the value 1, a field is a float that is too large
    // by a power of two. That takes one shift for half a word, and no conversion.
    const int bit = words.first_bit(term) % 16;
    const auto half =
        words.first_bit(term) < 16 ? load_words(d, row) : hn::ShiftRight<16>(load_words(d, row));
    const auto raised = hn::OrAnd(hn::Set(di, (127 + 23 - bit) << 23), half,
                                  hn::Set(di, (2 * words.bias - 1) << bit));
    const auto excess = hn::Set(d, static_cast<float>((1 << (23 - bit)) + words.bias));
    return hn::Mul(hn::Sub(hn::BitCast(d, raised), excess), scales);
  }
}

/// Goes through the terms of a panel, group by group.
template <weight_format Format>
class term_cursor {
  static constexpr word_layout words = words_of(Format);
  static constexpr index_t scale_rows = words.is_quantized() ? 1 : 0;

 public:
  explicit term_cursor(const panel_part& part)
      : scales(part.panel.group_of(part.first)),
        row(scales +
            (scale_rows + part.first % part.panel.group / words.terms) * part.panel.row_bytes),
        term(static_cast<int>(part.first % part.panel.group % words.terms)),
        panel_(part.panel),
        in_group_(part.panel.group - part.first % part.panel.group) {}

  /// How many of the next `count` terms lie in this group.
  index_t in_group(index_t count) const { return std::min(count, in_group_); }

  /// Skips one term, or whole words of this group.
  HWY_INLINE void advance(index_t count) {
    row += (term + count) / words.terms * panel_.row_bytes;
    term = static_cast<int>((term + count) % words.terms);
    if ((in_group_ -= count) > 0) return;
    scales += panel_.group_rows * panel_.row_bytes;
    row = scales + scale_rows * panel_.row_bytes;
    term = 0;
    in_group_ = panel_.group;
  }

  std::byte* scales;
  std::byte* row;
  int term;

 private:
  packed_panel panel_;
  index_t in_group_;
};

template <weight_format Format>
void widen(const block& to, const panel_part& from) {
  const hn::CappedTag<float, packed_columns> d;
  const index_t columns = from.columns;
  term_cursor<Format> at(from);
  for (index_t k = 0; k < from.count; ++k, at.advance(1)) {
    float* const row = typed<float>(to.at(k, 0));
    if constexpr (Format == weight_format::float64) {
      std::memcpy(row, at.row, static_cast<std::size_t>(columns) * sizeof(double));
    } else {
      for (index_t n = 0; n < columns; n += lanes_of(d)) {
        const index_t offset = n * words_of(Format).bytes;
        const auto scales = scales_at<Format>(d, at.scales + offset, columns - n);
        store_up_to(term_at<Format>(d, at.row + offset, at.term, scales), d, row + n, columns - n);
      }
    }
  }
}

/// The scales of `count` terms in `columns` columns. One that meets NaN or an infinity is not
/// finite.
template <class D>
HWY_INLINE hn::Vec<D> scales_for(D d, const block& from, index_t count, index_t columns, int most) {
  auto largest = hn::Zero(hn::RebindToSigned<D>{});
  for (index_t k = 0; k < count; ++k)
    largest =
        hn::Max(largest, magnitude_bits(d, load_up_to(d, typed<float>(from.at(k, 0)), columns)));
  const auto steps = hn::Set(d, static_cast<float>(most));
  const auto scales = hn::Div(hn::BitCast(d, largest), steps);
  // At the very top of float, a scale that was rounded up would make its largest weight infinite.
  const auto overflows = hn::And(is_inf(d, hn::Mul(scales, steps)), is_finite(d, scales));
  return hn::IfThenElse(overflows, hn::Mul(scales, hn::Set(d, 1 - 0x1p-24F)), scales);
}

/// The word of `count` terms, and zeros after them.
template <weight_format Format, class D>
HWY_INLINE auto word_for(D d, const block& from, index_t count, index_t columns,
                         [[maybe_unused]] hn::Vec<D> scales) {
  constexpr word_layout words = words_of(Format);
  const hn::RebindToUnsigned<D> du;
  auto word = hn::Zero(du);
  for (int term = 0; term < words.terms; ++term) {
    const auto x =
        term < count ? load_up_to(d, typed<float>(from.at(term, 0)), columns) : hn::Zero(d);
    auto field = hn::Zero(du);
    if constexpr (words.is_quantized()) {
      // A subnormal scale is rounded so coarsely that a term may overshoot.
      const auto most = hn::Set(d, words.bias - 1.0F);
      const auto steps = hn::IfThenZeroElse(hn::Eq(scales, hn::Zero(d)), hn::Div(x, scales));
      const auto nearest = hn::NearestInt(hn::Min(hn::Max(steps, hn::Neg(most)), most));
      field =
          hn::Add(hn::BitCast(du, nearest), hn::Set(du, static_cast<std::uint32_t>(words.bias)));
    } else {
      field = bfloat16_lanes(d, x);
    }
    word = hn::Or(word, hn::ShiftLeftSame(field, words.first_bit(term)));
  }
  return word;
}

template <weight_format Format>
bool encode(const panel_part& to, const block& from) {
  constexpr word_layout words = words_of(Format);
  const hn::CappedTag<float, packed_columns> d;
  bool is_finite = true;
  term_cursor<Format> at(to);
  for (index_t k = 0, count = 0; k < to.count; k += count, at.advance(count)) {
    count = at.in_group(std::min<index_t>(words.terms, to.count - k));
    if constexpr (Format == weight_format::float64) {
      std::memcpy(at.row, from.at(k, 0).data,
                  static_cast<std::size_t>(to.columns) * sizeof(double));
      continue;
    }
    for (index_t n = 0; n < to.columns; n += lanes_of(d)) {
      const block terms = from.at(k, n);
      const index_t left = to.columns - n;
      if constexpr (words.terms == 1) {
        using stored = std::conditional_t<words.bytes == 2, float16, float>;
        store_some(load_up_to(d, typed<float>(terms), left), d,
                   reinterpret_cast<stored*>(at.row) + n, left);
      } else {
        auto scales = hn::Zero(d);
        if constexpr (words.is_quantized()) {
          float* const kept = reinterpret_cast<float*>(at.scales) + n;
          if (at.row == at.scales + to.panel.row_bytes) {
            scales = scales_for(d, terms, at.in_group(to.count - k), left, words.bias - 1);
            is_finite =
                is_finite && hn::AllTrue(hn::RebindToSigned<decltype(d)>{},
                                         hn::Lt(magnitude_bits(d, scales), infinity_bits(d)));
            store_up_to(scales, d, kept, left);
          } else {
            scales = load_up_to(d, kept, left);
          }
        }
        store_up_to(word_for<Format>(d, terms, count, left, scales),
                    hn::RebindToUnsigned<decltype(d)>{},
                    reinterpret_cast<std::uint32_t*>(at.row) + n, left);
      }
    }
  }
  return is_finite;
}

/// Asks for the row of a panel that lies some way ahead. Memory is slower than any kernel of few
/// rows, and the hardware's own prefetcher stops at each page.
template <weight_format Format, index_t Columns>
HWY_INLINE void fetch_ahead_of(const std::byte* row) {
  constexpr word_layout words = words_of(Format);
  // Where memory is the limit, Zen 3 reads a quarter faster with the shorter distance.
  constexpr index_t distance = HWY_TARGET == HWY_AVX2 && !words.is_quantized() ? 1536 : 4096;
  for (index_t line = 0; line < Columns * words.bytes; line += 64)
    __builtin_prefetch(row + distance + line, 0, 2);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
