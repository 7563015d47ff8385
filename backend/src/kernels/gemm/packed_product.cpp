// Cuts a product into chunks of a, and multiplies each by one panel of b after another.
#include "kernels/gemm/packed_product.hpp"

#include "support/mechanisms.hpp"

#include <numeric>

namespace weft::detail {
namespace {

constexpr index_t float_block_depth = block_depth_bytes / index_t{sizeof(float)};

// A chunk of a is read again for every panel, so it should stay in L2.
constexpr index_t chunk_bytes = 512 << 10;

// A shorter segment would spend more time on its scales than on its products.
constexpr index_t least_segment = 16;

// The terms of a plain b that are converted at a time, on their way into a panel.
constexpr index_t encoded_depth = 64;
constexpr index_t staging_bytes = encoded_depth * packed_columns * index_t{sizeof(float)};

/// Segments lie within groups and within blocks, so that no way of cutting the depth changes them.
index_t segment_length(const packed_matrix& b) {
  if (b.group < b.depth) return std::gcd(b.group, float_block_depth);
  return std::min(float_block_depth, round_up(b.group, least_segment));
}

}  // namespace

/// A chunk of a, and one panel of b.
struct packed_product::chunk {
  template <class T>
  gemm_block<T> block_at(index_t k, index_t depth, double alpha) const {
    constexpr index_t size = sizeof(T);
    gemm_block<T> part{};
    part.rows = rows;
    part.columns = b.columns;
    part.first_depth = part.depth = depth;
    part.a = typed<T>(a.at(0, k));
    part.a_stride = a.row_stride / size;
    part.a_depth_stride = 1;
    part.c = typed<T>(c);
    part.c_stride = c.row_stride / size;
    part.alpha = static_cast<T>(alpha);
    part.add = add || k > 0;
    part.ahead = ahead;
    return part;
  }

  index_t rows;
  block a;
  panel_part b;  ///< It has no data if b is plain
  block plain_b;
  block c;
  bool add;
  std::byte* workspace;
  lookahead* ahead = nullptr;
};

auto packed_product::arithmetic_for(target_id target, const packed_matrix& b, precision allowed)
    -> arithmetic {
  if (allowed == precision::full) return arithmetic::exact;
  const dot_kernels dots = dot_kernels_for(target);
  if (allowed == precision::bfloat16 && b.format == weight_format::bfloat16 && dots.multiply_pairs)
    return arithmetic::pairs;
  // Quantizing a row pays only if it then meets enough weights.
  const bool takes_bytes = allowed == precision::int8 && words_of(b.format).is_quantized() &&
                           b.columns >= packed_columns && b.depth >= 2 * least_segment &&
                           dots.int8.multiply != nullptr && segment_length(b) >= least_segment;
  return takes_bytes ? arithmetic::bytes : arithmetic::exact;
}

packed_product::packed_product(target_id target, const packed_matrix& b, dtype b_type,
                               arithmetic method, double alpha, index_t rows)
    : target_(target),
      b_(b),
      b_type_(b_type),
      method_(method),
      alpha_(alpha),
      rows_(std::max<index_t>(rows, 1)),
      size_(size_of(b.type())),
      segment_length_(segment_length(b)),
      kernels_(packed_kernels_for(target, b.format)),
      dots_(method == arithmetic::exact ? dot_kernels{} : dot_kernels_for(target)) {
  const index_t block = std::min(block_depth(), round_up(b.depth, 2));
  panel_bytes_ = staging_bytes + (rows > most_streaming_rows ? block * packed_columns * size_ : 0);
  // No chunk has more elements than this, however many of the rows it has.
  const index_t most_rows = std::min(rows_, rows_at_a_time);
  const index_t elements = std::min(most_rows * round_up(b.depth, block_depth()),
                                    std::max(span_for(1), most_rows * block_depth()));
  copy_bytes_ = elements * size_;
  // Pairs take 2 bytes a term, and bytes with their segments at most 1.5.
  narrow_bytes_ = method == arithmetic::exact ? 0 : 2 * elements;
}

double packed_product::cycles() const {
  const double gain = method_ == arithmetic::bytes ? 3 : method_ == arithmetic::pairs ? 2 : 1;
  const double bytes = static_cast<double>(b_.column_bytes()) / static_cast<double>(b_.depth);
  const index_t lanes = gemm_kernels_for<float>(target_).lanes * 4 / size_;
  return (1 / gain + 4 * bytes / static_cast<double>(rows_)) /
         static_cast<double>(std::max<index_t>(lanes, 1));
}

index_t packed_product::span_for(index_t rows) const {
  const index_t size = method_ == arithmetic::bytes ? 1 : method_ == arithmetic::pairs ? 2 : size_;
  return std::max<index_t>(chunk_bytes / (rows * block_depth() * size), 1) * block_depth();
}

void packed_product::operator()(const product_request& product) const {
  const index_t rows = round_up(ceil_div(product.rows, ceil_div(product.rows, rows_at_a_time)), 6);
  for (index_t row = 0; row < product.rows; row += rows) {
    product_request part = product;
    part.rows = std::min(rows, product.rows - row);
    part.c = product.c.at(row, 0);
    const index_t span = span_for(part.rows);
    for (index_t k = 0; k < product.depth; k += span) {
      part.depth = std::min(span, product.depth - k);
      part.a = product.a.at(row, k);
      if (product.packed_b == nullptr) part.b = product.b.at(k, 0);
      part.b_position[1] = product.b_position[1] + k;
      part.add = product.add || k > 0;
      product.call([=, this] { multiply_chunk(part); });
    }
  }
}

/// Aims `each` at one panel after another. With many rows, it fetches the next one meanwhile.
void packed_product::for_each_panel(const product_request& product, chunk& each,
                                    const auto& multiply) const {
  const index_t top = product.b_position[1], left = product.b_position[2];
  const index_t panel_bytes = b_.column_bytes() * packed_columns,
                term_bytes = ceil_div(panel_bytes, b_.depth);
  packed_matrix b = b_;
  b.data = product.packed_b;
  for (index_t column = 0; column < product.columns; column += packed_columns) {
    each.b.first = top;
    each.b.count = product.depth;
    each.b.columns = std::min(packed_columns, product.columns - column);
    each.c = product.c.at(0, column);
    lookahead next_panel(0.8 * static_cast<double>(each.rows * each.b.columns * product.depth));
    const bool is_last = left + column + packed_columns >= b.columns;
    if (b.data == nullptr) {
      each.plain_b = product.b.at(0, column);
    } else if (column == 0 || is_last) {
      each.b.panel = b.panel(left + column);
    } else {
      each.b.panel.data += panel_bytes;
    }
    if (b.data != nullptr && !is_last && each.rows > 2 && is_on(mechanism::block_prefetch))
      next_panel.add(
          {each.b.panel.data + panel_bytes + top * term_bytes, product.depth * term_bytes});
    each.ahead = &next_panel;
    multiply();
  }
}

void packed_product::multiply_chunk(const product_request& product) const {
  std::byte* const copy = product.workspace + conversion_bytes + panel_bytes_;
  std::byte* const narrow = copy + copy_bytes_;
  const index_t rows = product.rows, depth = product.depth;
  chunk each{rows, product.a, {}, product.b, product.c, product.add, product.workspace};
  const auto convert_a = [&](const block& to, dtype type) {
    convert_block(target_, to, type, product.a, b_.type(), rows, depth, product.workspace);
    each.a = to;
  };
  if (method_ == arithmetic::pairs) {
    const block halves = dense(reinterpret_cast<bfloat16*>(narrow), round_up(depth, 2));
    for (index_t row = 0; depth % 2 != 0 && row < rows; ++row)
      *typed<bfloat16>(halves.at(row, depth)) = {};
    convert_a(halves, dtype::bfloat16);
    return for_each_panel(product, each, [&] { multiply_pairs(each); });
  }
  if (product.a.column_stride != size_) convert_a({copy, depth * size_, size_}, b_.type());
  if (method_ == arithmetic::exact) {
    return for_each_panel(product, each, [&] {
      size_ == sizeof(float) ? multiply_exactly<float>(each) : multiply_exactly<double>(each);
    });
  }
  const byte_kernels& bytes = b_.format == weight_format::int8 ? dots_.int8 : dots_.int4;
  const index_t count = ceil_div(depth, segment_length_);
  auto* const segments = reinterpret_cast<segment*>(narrow);
  const byte_rows quantized{reinterpret_cast<std::int8_t*>(segments + rows * count), segments,
                            segment_length_, count};
  bytes.quantize(quantized, each.block_at<float>(0, depth, alpha_));
  for_each_panel(product, each, [&] {
    bytes.multiply(each.block_at<float>(0, depth, alpha_), quantized, each.b);
  });
}

template <class T>
void packed_product::multiply_exactly(const chunk& each) const {
  for (index_t k = 0; k < each.b.count; k += block_depth()) {
    const panel_part b{each.b.panel, each.b.first + k, std::min(block_depth(), each.b.count - k),
                       each.b.columns};
    gemm_block<T> part = each.block_at<T>(k, b.count, alpha_);
    if constexpr (std::same_as<T, float>) {
      if (each.rows <= most_streaming_rows) {
        kernels_.multiply(part, b);
        continue;
      }
    }
    const gemm_kernels<T> plain = gemm_kernels_for<T>(target_);
    block panel = block{b.panel.data, b.panel.row_bytes, sizeof(T)};
    if (b_.format == format_for(dtype_of<T>)) {
      panel = panel.at(b.first, 0);
    } else {
      const index_t width = round_up(b.columns, std::min(plain.lanes, packed_columns));
      panel = dense(reinterpret_cast<T*>(each.workspace + conversion_bytes), width);
      // Spare lanes are multiplied too, and stale subnormals there would be slow.
      if (width > b.columns) std::fill_n(typed<T>(panel), b.count * width, T{0});
      kernels_.widen(panel, b);
    }
    part.b = panel.data;
    part.b_stride = panel.row_stride / size_;
    part.b_panel_stride = plain.panel_columns;
    plain.multiply(part);
  }
}

void packed_product::multiply_pairs(const chunk& each) const {
  for (index_t k = 0; k < each.b.count; k += block_depth()) {
    const index_t count = std::min(block_depth(), each.b.count - k);
    gemm_block<float> part = each.block_at<float>(k, ceil_div(count, 2), alpha_);
    packed_panel panel = each.b.panel;
    if (panel.data == nullptr) {
      const packed_matrix own{weight_format::bfloat16, count, packed_columns, count,
                              each.workspace + conversion_bytes + staging_bytes};
      encode(own, each.plain_b.at(k, 0), count, each.b.columns, each.workspace);
      panel = own.panel(0);
    } else {
      panel.data += (each.b.first + k) / 2 * panel.row_bytes;
    }
    part.b = panel.data;
    part.b_stride = panel.row_bytes / size_;
    part.b_panel_stride = dots_.panel_columns;
    dots_.multiply_pairs(part);
  }
}

void packed_product::encode(const packed_matrix& to, const block& b, index_t depth, index_t columns,
                            std::byte* workspace) const {
  for (index_t k = 0; k < depth; k += encoded_depth) {
    for (index_t column = 0; column < columns; column += packed_columns) {
      const panel_part part{to.panel(column), k, std::min(encoded_depth, depth - k),
                            std::min(packed_columns, columns - column)};
      block terms = b.at(k, column);
      if (b_type_ != dtype::float32 || b.column_stride != size_) {
        terms = dense(reinterpret_cast<float*>(workspace + conversion_bytes), packed_columns);
        convert_block(target_, terms, dtype::float32, b.at(k, column), b_type_, part.count,
                      part.columns, workspace);
      }
      kernels_.encode(part, terms);
    }
  }
}

void packed_product::pack_whole(std::byte* to, const block& b, std::byte* workspace) const {
  packed_matrix whole = b_;
  whole.data = to;
  encode(whole, b, b_.depth, b_.columns, workspace);
  std::fill(to + b_.bytes(), to + matrix_bytes(), std::byte{});
}

}  // namespace weft::detail
