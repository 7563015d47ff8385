// The loops around a user's scalar code, compiled for each target so that it inlines there.
#if defined(WEFT_VECTOR_SCALAR_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_VECTOR_SCALAR_LOOPS_INL_H
#undef WEFT_VECTOR_SCALAR_LOOPS_INL_H
#else
#define WEFT_VECTOR_SCALAR_LOOPS_INL_H
#endif

#include <weft/backend/abi/build_tag.hpp>
#include <weft/backend/abi/statistic.hpp>

#include <hwy/highway.h>

#include <cstring>
#include <memory>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
inline namespace WEFT_BUILD {

/// `Types` names the statistic's `rules` and the `element` type that it reads.
template <class Types>
class custom_accumulator final : public accumulator {
  using rules_type = typename Types::rules;
  using T = typename Types::element;
  using state = decltype(std::declval<const rules_type&>().start());

 public:
  explicit custom_accumulator(const rules_type& rules) : rules_(rules) {}

  void take_rows(std::byte* batch, index_t first, const strips& rows) const override {
    const auto [data, stride, length, count, lengths, windows] = rows;
    for (index_t row = 0; row < count; ++row) {
      const T* x = reinterpret_cast<const T*>(data + row * stride);
      state running = rules_.start();
      for (index_t i = 0; i < length; ++i) rules_.accumulate(running, x[i]);
      std::construct_at(states(batch) + first + row, running);
    }
  }

  void take_columns(std::byte* batch, index_t first, const strips& columns) const override {
    const auto [data, stride, length, count, lengths, windows] = columns;
    state* running = states(batch) + first;
    std::uninitialized_fill_n(running, count, rules_.start());
    for (index_t row = 0; row < length; ++row) {
      const T* x = reinterpret_cast<const T*>(data + row * stride);
      for (index_t i = 0; i < count; ++i) rules_.accumulate(running[i], x[i]);
    }
  }

  void save(const std::byte* batch, index_t count, std::byte* saved,
            index_t stride) const override {
    for (index_t i = 0; i < count; ++i)
      std::memcpy(saved + i * stride, batch + i * state_bytes(), sizeof(state));
  }

  void merge(std::byte* batch, index_t first, index_t count, const std::byte* saved,
             index_t stride) const override {
    for (index_t i = 0; i < count; ++i)
      rules_.merge(states(batch)[first + i], *reinterpret_cast<const state*>(saved + i * stride));
  }

  void finish(std::byte* batch, index_t count, double, batch_results results) const override {
    auto* to = reinterpret_cast<decltype(rules_.finish(*states(batch)))*>(results.data);
    for (index_t i = 0; i < count; ++i) to[i] = rules_.finish(states(batch)[i]);
  }

  index_t state_bytes() const override { return sizeof(state); }

 private:
  static state* states(std::byte* batch) { return reinterpret_cast<state*>(batch); }

  rules_type rules_;
};

template <class Types>
std::shared_ptr<const accumulator> make_accumulator(const typename Types::rules& rules) {
  return std::make_shared<const custom_accumulator<Types>>(rules);
}

template <class Op, std::size_t... Outer>
HWY_INLINE void generate_row(const Op& op, const index_t* index, index_t count,
                             typename Op::value_type* row, std::index_sequence<Outer...>) {
  const index_t first = index[sizeof...(Outer)];
  for (index_t i = 0; i < count; ++i) {
    row[i] = static_cast<typename Op::value_type>(op.function(index[Outer]..., first + i));
  }
}

template <class Op>
void generate(const void* op, const index_t* index, index_t count, void* row) {
  generate_row(*static_cast<const Op*>(op), index, count,
               static_cast<typename Op::value_type*>(row),
               std::make_index_sequence<Op::rank - 1>{});
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
