// Cache blocking and packing for one matrix product.
#include "kernels/gemm/matrix_product.hpp"

#include "support/machine.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// Contiguous columns of b stream best in long runs, and four rows of a this long still fit L2.
constexpr index_t dot_depth_bytes = 32 << 10;

// Rows of a that are packed at a time: a multiple of both the register tile and a cache line.
constexpr index_t packed_rows = 96;

// A packed b is read a few percent faster, which with so few rows does not pay for packing it.
constexpr index_t most_unpacked_rows = 128;

// An unpacked b is read in bands, across a stretch whose running sums stay in L1. A line
// between the few rows of sums keeps them from competing for one set of the cache.
constexpr index_t stretch_bytes = 16 << 10;
constexpr index_t sums_gap_bytes = 64;
constexpr index_t stream_sums_bytes = stretch_bytes + most_tile_rows * sums_gap_bytes;

// Packing a thin b takes much of a product's time, so a thread keeps all of one up to this size.
constexpr index_t thin_side = 256;
constexpr index_t most_kept_bytes = 4 << 20;

// So many rows of a, packed, pay for packing b again for the next ones.
constexpr index_t most_kept_rows = 11 * packed_rows;

}  // namespace

template <class T>
matrix_product<T>::matrix_product(target_id target, dtype a_type, dtype b_type, T alpha,
                                  index_t rows, index_t columns, index_t depth, bool by_columns)
    : target_(target),
      kernels_(gemm_kernels_for<T>(target, b_type)),
      unrecorded_(target),
      a_type_(a_type),
      b_type_(b_type),
      alpha_(alpha),
      columns_(std::max<index_t>(columns, 1)),
      depth_(std::max<index_t>(depth, 1)),
      by_columns_(by_columns),
      by_dots_(by_columns || is_narrow(columns_, depth_, lanes())),
      panel_width_(by_dots_ ? 1 : std::min(panel_columns(), round_up(columns_, lanes()))),
      block_depth_(std::min(
          depth_, (by_columns ? dot_depth_bytes : block_depth_bytes) / index_t{sizeof(T)})) {
  const bool packing_pays = rows > most_unpacked_rows || columns_ % lanes() != 0;
  compact_bytes_ = packing_pays ? caches().level1 / 2 : caches().level2 / 8;
  // A block of b takes half of L2, and the blocks of one product are equally wide.
  const index_t widest =
      std::max(caches().level2 / 2 / (block_depth_ * index_t{sizeof(T)}), panel_width_);
  block_columns_ =
      by_dots_ ? columns_ : round_up(ceil_div(columns_, ceil_div(columns_, widest)), panel_width_);
  if (std::min(columns_, depth_) <= thin_side && rows > 2 * thin_side &&
      packed_elements() * index_t{sizeof(T)} <= most_kept_bytes)
    kept_blocks_ = ceil_div(columns_, block_columns_) * ceil_div(depth_, block_depth_);
}

template <class T>
void matrix_product<T>::keep_a(index_t rows) {
  if (columns_ > block_columns_ && rows > most_unpacked_rows && is_on(mechanism::kept_rows))
    kept_rows_ = std::min(rows, most_kept_rows);
}

template <class T>
index_t matrix_product<T>::memo_bytes() const {
  return by_columns_
             ? 0
             : keys_bytes() + kept_blocks_ * block_depth_ * block_columns_ * index_t{sizeof(T)};
}

template <class T>
index_t matrix_product<T>::workspace_bytes() const {
  const index_t rows = by_columns_ ? most_dot_rows : std::max(packed_rows, kept_rows_);
  return conversion_bytes + stream_sums_bytes + rows * block_depth_ * index_t{sizeof(T)};
}

template <class T>
void matrix_product<T>::import(const block& to, const block& from, dtype type, index_t rows,
                               index_t columns, std::byte* workspace) const {
  if (type == dtype_of<T>) return unrecorded_.copy(to, from, rows, columns, sizeof(T));
  convert_block(target_, to, dtype_of<T>, from, type, rows, columns, workspace);
}

template <class T>
void matrix_product<T>::pack(T* panels, index_t panel_depth, const block& b, index_t depth,
                             index_t columns, std::byte* workspace) const {
  // Contiguous rows are read a few at a time, from end to end, to keep the prefetcher on them.
  const index_t band = b.column_stride == size_of(b_type_) && !by_dots_ ? 2 * band_depth : depth;
  for (index_t k = 0; k < depth; k += band) {
    const index_t rows = std::min(band, depth - k);
    for (index_t column = 0; column < columns; column += panel_width_) {
      const index_t width = std::min(panel_width_, columns - column);
      const block panel = dense(panels + column * panel_depth, panel_width_).at(k, 0);
      import(panel, b.at(k, column), b_type_, rows, width, workspace);
      // Leftover lanes are multiplied too, and stale subnormals there would be slow.
      T zero = 0;
      if (by_dots_ || width % lanes() == 0) continue;
      unrecorded_.copy(panel.at(0, width), {reinterpret_cast<std::byte*>(&zero), 0, 0}, rows,
                       round_up(width, lanes()) - width, sizeof(T));
    }
  }
}

template <class T>
void matrix_product<T>::pack_whole(T* panels, const block& b, std::byte* workspace) const {
  pack(panels, depth_, b, depth_, columns_, workspace);
}

/// Whether b is small enough to read as it lies, or lies just as one packed panel would.
template <class T>
bool matrix_product<T>::is_compact(const request& product) const {
  constexpr index_t size = sizeof(T);
  if (product.depth * std::abs(product.b.row_stride) <= compact_bytes_) return true;
  const bool is_aligned = reinterpret_cast<std::intptr_t>(product.b.data) % (lanes() * size) == 0;
  return is_aligned && product.columns == panel_width_ &&
         product.b.row_stride == panel_width_ * size;
}

template <class T>
void matrix_product<T>::operator()(const request& product) const {
  constexpr index_t size = sizeof(T);
  if (gains_by_transposing(product)) return multiply_transposed(product);
  if (keeps_a() && product.rows > packed_rows && product.columns > block_columns_ &&
      product.first_depth >= product.depth)
    return multiply_keeping_a(product);
  const bool b_is_readable =
      product.packed_b == nullptr && !by_dots_ && product.b.column_stride == size_of(b_type_);
  // Packing pays only if b is used again, and is not compact already.
  const bool b_is_compact = b_type_ == dtype_of<T> && is_compact(product);
  const bool streams =
      !b_is_compact && product.rows <= panel_rows() && product.first_depth >= product.depth;

  index_t column = 0;
  if (b_is_readable && (b_is_compact || streams)) {
    request direct = product;
    column = direct.columns = product.columns / lanes() * lanes();
    if (streams) {
      stream(direct);
    } else {
      for (index_t k = 0; k < product.depth; k += block_depth_) {
        gemm_block<T> part = part_of(direct, k, 0, direct.columns);
        part.b = typed<T>(product.b.at(k, 0));
        part.b_stride = product.b.row_stride / size;
        part.b_panel_stride = panel_columns();
        run_rows(direct, k, part, kernels_.multiply);
      }
    }
  }
  for (; column < product.columns; column += block_columns_) {
    for (index_t k = 0; k < product.depth; k += block_depth_) {
      run_block(product, k, column,
                part_of(product, k, column, std::min(block_columns_, product.columns - column)));
    }
  }
}

template <class T>
void matrix_product<T>::multiply_keeping_a(const request& product) const {
  T* const packed = reinterpret_cast<T*>(product.workspace + conversion_bytes + stream_sums_bytes);
  const index_t step = ceil_div(product.rows, ceil_div(product.rows, kept_rows_));
  request band = product;
  for (index_t row = 0; row < product.rows; row += step) {
    band.rows = std::min(step, product.rows - row);
    band.c = product.c.at(row, 0);
    for (index_t k = 0; k < product.depth; k += block_depth_) {
      const index_t depth = std::min(block_depth_, product.depth - k);
      product.call(
          [=, this, from = product.a.at(row, k), rows = band.rows, workspace = product.workspace] {
            import(dense(packed, depth), from, a_type_, rows, depth, workspace);
          });
      for (index_t column = 0; column < product.columns; column += block_columns_) {
        gemm_block<T> part =
            part_of(band, k, column, std::min(block_columns_, product.columns - column));
        part.a = packed;
        part.a_stride = depth;
        part.a_depth_stride = 1;
        run_block(band, k, column, part);
      }
    }
  }
}

/// The block at this depth and column, still without its a and b.
template <class T>
gemm_block<T> matrix_product<T>::part_of(const request& product, index_t k, index_t column,
                                         index_t columns) const {
  gemm_block<T> part{};
  part.rows = product.rows;
  part.columns = columns;
  part.depth = std::min(block_depth_, product.depth - k);
  part.c = typed<T>(product.c.at(0, column));
  part.c_stride = product.c.row_stride / index_t{sizeof(T)};
  part.alpha = alpha_;
  part.ahead = product.ahead;
  // Blocks of b take turns on a and c, which leave the cache in between if they are large.
  const index_t bytes = product.rows * (product.columns + product.depth) * index_t{sizeof(T)};
  part.cold = is_on(mechanism::block_prefetch) && !fits_one_block() && bytes > caches().level2;
  part.add = product.add || k > 0;
  part.first_depth = product.first_depth - k;
  return part;
}

template <class T>
void matrix_product<T>::run_block(const request& product, index_t k, index_t column,
                                  gemm_block<T> part) const {
  if (by_columns_) {
    part.b = product.b.at(k, column).data;
    part.b_stride = product.b.column_stride / size_of(b_type_);
    return run_rows(product, k, part, kernels_.dot_in_place);
  }
  if (product.packed_b != nullptr) {
    part.b = reinterpret_cast<const T*>(product.packed_b) +
             (product.b_position[2] + column) * depth_ + (product.b_position[1] + k) * panel_width_;
    part.b_panel_stride = depth_ * panel_width_;
  } else {
    part.b = packed_block(product, k, column, part);
    part.b_panel_stride = block_depth_ * panel_width_;
  }
  part.b_stride = by_dots_ ? part.b_panel_stride : panel_width_;
  run_rows(product, k, part, by_dots_ ? kernels_.dot : kernels_.multiply);
}

/// Packs only what the thread lacks of a block, which under a diagonal grows from call to call.
template <class T>
const T* matrix_product<T>::packed_block(const request& product, index_t k, index_t column,
                                         const gemm_block<T>& part) const {
  const auto [matrix, top, left] = product.b_position;
  const index_t slot = ((left + column) / block_columns_ * ceil_div(depth_, block_depth_) +
                        (top + k) / block_depth_) %
                       kept_blocks_;
  packing_key& key = reinterpret_cast<packing_key*>(product.memo)[slot];
  T* const panels =
      reinterpret_cast<T*>(product.memo + keys_bytes()) + slot * block_depth_ * block_columns_;
  const packing_key wanted{{matrix, top + k, left + column}, part.depth, part.columns};
  const bool is_same = key.position == wanted.position;
  if (is_same && key.depth >= wanted.depth && key.columns >= wanted.columns) return panels;
  const index_t row = is_same && key.columns == wanted.columns ? key.depth : 0;
  const index_t first =
      is_same && key.depth == wanted.depth ? key.columns / panel_width_ * panel_width_ : 0;
  product.call(
      [=, this, from = product.b.at(k + row, column + first), workspace = product.workspace] {
        pack(panels + first * block_depth_ + row * panel_width_, block_depth_, from,
             wanted.depth - row, wanted.columns - first, workspace);
      });
  key = wanted;
  return panels;
}

/// Whether b is large and transposed, and meets too few rows to pay for packing it.
template <class T>
bool matrix_product<T>::gains_by_transposing(const request& product) const {
  const index_t width = round_up(product.rows, lanes());
  return is_on(mechanism::transposed_product) && !keeps_all() && !by_dots_ &&
         product.packed_b == nullptr && !product.add && product.first_depth >= product.depth &&
         b_type_ == dtype_of<T> && product.b.row_stride == index_t{sizeof(T)} &&
         width <= std::min(most_unpacked_rows, product.depth) &&
         width * product.depth <= block_depth_ * block_columns_;
}

/// Computes the transpose of c, for which b is read where it lies and a is packed.
template <class T>
void matrix_product<T>::multiply_transposed(const request& product) const {
  constexpr index_t size = sizeof(T);
  const index_t width = round_up(product.rows, lanes());
  T* const packed_a = reinterpret_cast<T*>(product.memo + keys_bytes());
  T* const sums = reinterpret_cast<T*>(product.workspace + conversion_bytes + stream_sums_bytes);
  *reinterpret_cast<packing_key*>(product.memo) = {};  // a takes the place of the packed block.
  product.call([=, this] {
    std::fill_n(packed_a, width * product.depth, T{0});
    import(dense(packed_a, width), product.a.transposed(), a_type_, product.depth, product.rows,
           product.workspace);
  });
  for (index_t column = 0; column < product.columns; column += packed_rows) {
    const index_t count = std::min(packed_rows, product.columns - column);
    for (index_t k = 0; k < product.depth; k += block_depth_) {
      const gemm_block<T> part{.rows = count,
                               .columns = product.rows,
                               .depth = std::min(block_depth_, product.depth - k),
                               .a = typed<T>(product.b.at(k, column)),
                               .a_stride = product.b.column_stride / size,
                               .a_depth_stride = 1,
                               .b = packed_a + k * width,
                               .b_stride = width,
                               .b_panel_stride = panel_columns(),
                               .c = sums,
                               .c_stride = width,
                               .alpha = alpha_,
                               .add = k > 0,
                               .cold = is_on(mechanism::block_prefetch)};
      product.call([=, kernel = kernels_.multiply] { kernel(part); });
    }
    product.call.copy(product.c.at(0, column), dense(sums, width).transposed(), product.rows, count,
                      size);
  }
}

/// Gives `part` its a, unless it has one. One that is half precision, or too scattered to stay in
/// cache, is packed a few rows at a time.
template <class T>
void matrix_product<T>::run_rows(const request& product, index_t k, gemm_block<T> part,
                                 void (*kernel)(const gemm_block<T>&)) const {
  constexpr index_t size = sizeof(T);
  if (part.a != nullptr) return product.call([=] { kernel(part); });
  const auto multiply = [&](const block& a) {
    part.a = typed<T>(a);
    part.a_stride = a.row_stride / size;
    part.a_depth_stride = a.column_stride / size;
    product.call([=] { kernel(part); });
  };
  const auto import_a = [&](const block& to, const block& from, index_t rows, index_t columns) {
    product.call([=, this, workspace = product.workspace] {
      import(to, from, a_type_, rows, columns, workspace);
    });
  };
  const index_t reach = part.depth * std::abs(product.a.column_stride);
  const bool is_near = product.a.column_stride == size || (!by_dots_ && reach <= caches().level1);
  if (part.depth == 0 || (a_type_ == dtype_of<T> && is_near)) {
    return multiply(product.a.at(0, k));
  }
  // A transposed a stays transposed, which makes packing it a plain copy.
  std::byte* packed = product.workspace + conversion_bytes + stream_sums_bytes;
  const bool transposed = product.a.row_stride == size_of(a_type_) && !by_dots_;
  const block to =
      transposed ? block{packed, size, packed_rows * size} : block{packed, part.depth * size, size};
  T* const c = part.c;
  for (index_t row = 0; row < product.rows; row += packed_rows) {
    part.rows = std::min(packed_rows, product.rows - row);
    part.c = c + row * part.c_stride;
    const block from = product.a.at(row, k);
    if (transposed) {
      import_a(to.transposed(), from.transposed(), part.depth, part.rows);
    } else {
      import_a(to, from, part.rows, part.depth);
    }
    multiply(to);
    part.first_depth += packed_rows;
  }
}

/// Reads b once, in place. Running sums are carried from band to band, so the bits are those of
/// the packed path.
template <class T>
void matrix_product<T>::stream(const request& product) const {
  constexpr index_t size = sizeof(T);
  T* sums = reinterpret_cast<T*>(product.workspace + conversion_bytes);
  const index_t stretch = stretch_bytes / size / product.rows / panel_columns() * panel_columns();
  const index_t sums_stride = stretch + sums_gap_bytes / size;
  for (index_t column = 0; column < product.columns; column += stretch) {
    const index_t columns = std::min(stretch, product.columns - column);
    for (index_t k = 0; k < product.depth; k += block_depth_) {
      const gemm_block<T> whole = part_of(product, k, column, columns);
      bool is_last = false;
      for (index_t done = 0, left = whole.depth; !is_last; left = whole.depth - done) {
        gemm_block<T> band = whole;
        // The kernel that writes c reads only full precision, so a half b leaves it no terms.
        is_last = left <= (b_type_ == dtype_of<T> ? band_depth : 0);
        band.depth = is_last ? left : left < band_depth ? 1 : band_depth;
        band.b = product.b.at(k + done, column).data;
        band.b_stride = product.b.row_stride / size_of(b_type_);
        band.b_panel_stride = panel_columns();
        band.carry = done == 0 ? nullptr : sums;
        band.carry_stride = sums_stride;
        if (!is_last) {
          band.c = sums;
          band.c_stride = sums_stride;
        }
        run_rows(product, k + done, band, is_last ? kernels_.multiply : kernels_.extend);
        done += band.depth;
      }
    }
  }
}

template class matrix_product<float>;
template class matrix_product<double>;

}  // namespace weft::detail
