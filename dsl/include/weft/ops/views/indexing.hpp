// Ops that rearrange elements by copying them: `gather` and `concat`.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {

struct gather_params {
  int axis = 0;
};

struct gather_op {
  static constexpr std::string_view name = "gather";
  gather_params parameters;

  detail::dims shape_for(detail::shape_span table, detail::shape_span indices) const;

  template <class Table, class Indices>
  auto infer(const Table& table, const Indices& indices) const {
    constexpr std::size_t rank = Table::rank + Indices::rank - 1;
    return layout<compute_t<element_of<Table>>, rank>{
        detail::to_array<rank>(shape_for(table.shape(), indices.shape()))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& table,
                        const detail::operand& indices) const;
};

struct concat_params {
  int axis = 0;
};

struct concat_op {
  static constexpr std::string_view name = "concat";
  concat_params parameters;

  detail::dims shape_for(detail::shape_span a, detail::shape_span b) const;

  template <class A, class B>
  auto infer(const A& a, const B& b) const {
    using T = typename detail::promotion<typing::selection, bool, A, B>::operand_type;
    return layout<T, A::rank>{detail::to_array<A::rank>(shape_for(a.shape(), b.shape()))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& a,
                        const detail::operand& b) const;
};

inline namespace WEFT_BUILD {

/// The entries of `table` on `axis` that `indices` name; that axis gives way to those of `indices`.
/// An index outside the table, a negative one included, throws at the start of a run.
template <detail::subject Table, class Indices>
auto gather(const Table& table, const Indices& indices, const gather_params& parameters = {}) {
  WEFT_REQUIRE_OPERANDS("gather", Table)
  WEFT_REQUIRE_OPERANDS("gather", Indices)
  WEFT_REQUIRE(
      expression<Indices> && detail::operand_class_of<Indices>.type <= detail::type_class::uint64,
      "gather: the indices must be a tensor of integers; convert them with cast<int64_t>.")
  WEFT_REQUIRE(rank_of<Table> >= 1 && rank_of<Table> + rank_of<Indices> <= max_rank + 1,
               "gather: the table needs rank 1 or more, and the result at most 8; use reshape.")
  return make_node(gather_op{parameters}, table, indices);
}

template <class Indices>
auto gather(const Indices& indices, const gather_params& parameters = {}) {
  return WEFT_ADAPT(gather, indices, parameters);
}

/// `a` and then `b` on `axis`. Their other extents must be equal. Chain it for more parts.
template <detail::subject A, class B>
auto concat(const A& a, const B& b, const concat_params& parameters = {}) {
  WEFT_REQUIRE_TYPES("concat", typing::arithmetic, A, B)
  WEFT_REQUIRE(rank_of<A> >= 1 && rank_of<A> == rank_of<B>,
               "concat: the operands need the same rank, 1 or more; use reshape.")
  return make_node(concat_op{parameters}, a, b);
}

template <class B>
auto concat(const B& b, const concat_params& parameters = {}) {
  return WEFT_ADAPT(concat, b, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
