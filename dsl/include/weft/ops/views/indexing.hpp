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
  static constexpr std::string_view needs = "the table must have the axis";
  gather_params parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span table,
                                                  detail::shape_span indices) const {
    using namespace detail;
    int axis = checked_axis(name, parameters.axis, table.size());
    dims shape(table);
    const index_t entries = shape.erase(axis);
    for (const index_t extent : indices) shape.insert(axis++, extent);
    dims choices = shape;
    choices.push_back(entries);
    checked_volume(name, choices);
    return shape;
  }

  template <class Table, class Indices>
  constexpr auto infer(const Table& table, const Indices& indices) const {
    constexpr std::size_t rank = Table::rank + Indices::rank - 1;
    return layout<compute_t<element_of<Table>>, rank>{
        detail::to_array<rank>(shape_for(table.shape(), indices.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context,
                                                 const detail::operand& table,
                                                 const detail::operand& indices) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, static_cast<std::size_t>(table.rank()));
    return add_conversion(context.into, add_gather(context.into, table, indices, axis),
                          context.type);
  }
};

struct concat_params {
  int axis = 0;
};

struct concat_op {
  static constexpr std::string_view name = "concat";
  static constexpr std::string_view needs = "they may differ only on the axis that is joined";
  concat_params parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span a,
                                                  detail::shape_span b) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, a.size());
    dims shape(a);
    const dims other(b);
    for (int each = 0; each < shape.rank(); ++each) {
      const bool is_unknown = is_dynamic(shape[each]) || is_dynamic(other[each]);
      if (each == axis) {
        shape[axis] = is_unknown ? dynamic : shape[axis] + other[axis];
      } else if (may_equal(shape[each], other[each])) {
        shape[each] = std::max(shape[each], other[each]);
      } else {
        fail(name, "shapes ", a, " and ", b, " may differ only on axis ", parameters.axis);
      }
    }
    checked_volume(name, shape);
    return shape;
  }

  template <class A, class B>
  constexpr auto infer(const A& a, const B& b) const {
    using T = typename detail::promotion<typing::selection, bool, A, B>::operand_type;
    return layout<T, A::rank>{detail::to_array<A::rank>(shape_for(a.shape(), b.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context, const detail::operand& a,
                                                 const detail::operand& b) const {
    using namespace detail;
    const std::array<operand, 2> parts{add_conversion(context.into, a, context.type),
                                       add_conversion(context.into, b, context.type)};
    return add_concat(context.into, parts,
                      checked_axis(name, parameters.axis, context.shape.size()));
  }
};

inline namespace WEFT_BUILD {

/// The entries of `table` on `axis` that `indices` name; that axis gives way to those of `indices`.
/// An index outside the table, a negative one included, throws at the start of a run.
template <detail::subject Table, class Indices,
          detail::given<gather_params> Parameters = gather_params>
WEFT_BUILDS auto gather(const Table& table, const Indices& indices, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("gather", Table)
  WEFT_REQUIRE_OPERANDS("gather", Indices)
  WEFT_REQUIRE(
      expression<Indices> && detail::operand_class_of<Indices>.type <= detail::type_class::uint64,
      "gather: the indices must be a tensor of integers; convert them with cast<int64_t>.")
  WEFT_REQUIRE(rank_of<Table> >= 1 && rank_of<Table> + rank_of<Indices> <= max_rank + 1,
               "gather: the table needs rank 1 or more, and the result at most 8; use reshape.")
  return make_node(detail::op_with<gather_op>(parameters), table, indices);
}

template <class Indices, detail::given<gather_params> Parameters = gather_params>
WEFT_BUILDS auto gather(const Indices& indices, const Parameters& parameters) {
  return WEFT_ADAPT(gather, indices, parameters);
}

WEFT_DEFAULT_PARAMETERS(gather, gather_params, 2)

/// `a` and then `b` on `axis`. Their other extents must be equal. Chain it for more parts.
template <detail::subject A, class B, detail::given<concat_params> Parameters = concat_params>
WEFT_BUILDS auto concat(const A& a, const B& b, const Parameters& parameters) {
  WEFT_REQUIRE_TYPES("concat", typing::arithmetic, A, B)
  WEFT_REQUIRE(rank_of<A> >= 1 && rank_of<A> == rank_of<B>,
               "concat: the operands need the same rank, 1 or more; use reshape.")
  return make_node(detail::op_with<concat_op>(parameters), a, b);
}

template <class B, detail::given<concat_params> Parameters = concat_params>
WEFT_BUILDS auto concat(const B& b, const Parameters& parameters) {
  return WEFT_ADAPT(concat, b, parameters);
}

WEFT_DEFAULT_PARAMETERS(concat, concat_params, 2)

}  // namespace WEFT_BUILD
}  // namespace weft
