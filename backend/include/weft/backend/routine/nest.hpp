// A routine is a whole evaluation with static extents, lowered while its file compiles. This is
// what it consists of: values in flat memory, and the loop nests that compute them.
//
// These structs have plain arrays and no initializers, which compilers evaluate many times faster.
#pragma once

#include <weft/backend/abi/statistic.hpp>

#include <bit>
#include <string_view>

namespace weft::detail {

/// What a routine is given for a leaf, and keeps for a value: an address, or the bits of a number.
using word = std::uintptr_t;
static_assert(sizeof(word) == sizeof(double));

enum class home : std::uint8_t {
  position,  ///< Nowhere: each element is its own offset
  leaf,      ///< The caller's memory
  number,    ///< The bits of a word from the caller
  literal,   ///< The bits of a word that is known already
  stack,
};

/// How a nest indexes a value. Index i on an axis adds `i / divisor * step` elements to `offset`.
struct nest_port {
  int value;
  home where;
  dtype type;
  index_t size;  ///< Of the whole value, all of which may be read
  index_t offset;
  index_t step[max_axes];
  index_t divisor[max_axes];
};

enum class nest_kind : std::uint8_t {
  loop,       ///< An elementwise form of its inputs
  copy,       ///< Its input, converted. With limits, padding comes from a second input.
  gather,     ///< The entries of its first input that its second names
  product,    ///< The sum of the products of its two inputs
  statistic,  ///< A built-in one, of its input
  lengths,    ///< Its first input, checked, plus its second
  offsets,    ///< The same for the offset of a diagonal
  indices,    ///< Its input, checked
};

inline constexpr int most_nest_ports = 48;

/// Loops over `rank` axes, of which the first `kept` index the result and the others are pooled.
struct nest {
  nest_kind kind;
  int rank;
  int kept;
  index_t extent[max_axes];

  /// The result, the inputs, and for each limit a position and the length that it must be below.
  nest_port port[most_nest_ports];
  int ports;
  int limits;

  std::size_t form;  ///< Which of the routine's forms a loop has
  int cost;          ///< Of that form, in multiply-adds
  summary statistic;
  double number;    ///< A product's alpha, or a statistic's epsilon
  index_t stride;   ///< Between the entries of a table, or the fields of a statistic
  index_t bound;    ///< How many entries a table has
  const char* who;  ///< The op that a failed check names

  bool has_slack;  ///< Whole vectors may be stored past the end of a row

  constexpr bool is_check() const { return kind >= nest_kind::lengths; }
  constexpr int first_limit() const { return ports - 2 * limits; }

  constexpr index_t volume(int first, int end) const {
    index_t product = 1;
    for (int axis = first; axis < end; ++axis) product *= extent[axis];
    return product;
  }
};

/// When a value is computed. Checks, and what they need, come before anything that may write.
enum class phase : std::uint8_t { checks, work, batch_checks, batch_work };

struct routine_value {
  home where;
  dtype type;
  index_t size;
  word place;  ///< Its slot among the caller's words, its bits, or its offset on the stack

  /// How far apart the items of a batch lie. Zero if the value is the same for all.
  index_t item_stride;

  int first_nest;
  int nests;  ///< Several if each writes a part
  phase when;

  /// Twins are values that are computed in the same way, from leaves of the same types. If their
  /// leaves turn out to be the same ones, only the earlier twin is computed. This is the first.
  int family;
  bool has_twins;

  /// For a later twin, the slot that holds its offset on the stack: its own, or an earlier twin's.
  int twin_slot;

  int sink;  ///< One more than the sink whose destination can hold it, or 0
};

// A routine that would need more goes the ordinary way.
inline constexpr int most_routine_nests = 256;
inline constexpr int most_routine_values = 768;
inline constexpr int most_routine_sinks = 32;

struct routine {
  routine_value value[most_routine_values];  ///< The first holds the positions
  int values;
  nest step[most_routine_nests];
  int steps;
  nest sink[most_routine_sinks];
  int sinks;
  int slots;  ///< The caller's words: those of the leaves, and then the `twin_slot`s

  index_t chunk;  ///< How many items of a batch it takes at a time, or 0 if there is no batch
  index_t stack_bytes;
  index_t work;  ///< In multiply-adds
};

/// Never defined, so a call ends the constant expression: the evaluation goes the ordinary way.
void decline_routine();

constexpr void decline_unless(bool suits) {
  if (!suits && std::is_constant_evaluated()) decline_routine();
}

template <element T>
constexpr word to_word(T number) {
  using bits = std::conditional_t<sizeof(T) <= 2,
                                  std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;
  return std::bit_cast<bits>(number);
}

template <element T>
constexpr T from_word(word bits) {
  if constexpr (sizeof(T) == 1) {
    return static_cast<T>(bits);
  } else if constexpr (sizeof(T) == 2) {
    return std::bit_cast<T>(static_cast<std::uint16_t>(bits));
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(static_cast<std::uint32_t>(bits));
  } else {
    return std::bit_cast<T>(bits);
  }
}

/// Whether two nests do the same to whatever they are given.
constexpr bool same_work(const nest& a, const nest& b) {
  if (a.kind != b.kind || a.rank != b.rank || a.kept != b.kept || a.ports != b.ports ||
      a.limits != b.limits || a.statistic != b.statistic || a.stride != b.stride ||
      a.bound != b.bound || to_word(a.number) != to_word(b.number) || a.form != b.form) {
    return false;
  }
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.extent[axis] != b.extent[axis]) return false;
  }
  for (int k = 0; k < a.ports; ++k) {
    const nest_port &x = a.port[k], &y = b.port[k];
    if (x.where != y.where || x.type != y.type || x.size != y.size || x.offset != y.offset)
      return false;
    for (int axis = 0; axis < a.rank; ++axis) {
      if (x.step[axis] != y.step[axis] || x.divisor[axis] != y.divisor[axis]) return false;
    }
  }
  return true;
}

/// A run of indices on one axis of a nest: `extent` of them, `scale` apart.
struct axis_piece {
  int axis;
  index_t extent;
  index_t scale;
};

/// Gives a nest new axes.
constexpr void remap(nest& loops, const axis_piece* pieces, int kept, int rank) {
  for (int k = 0; k < loops.ports; ++k) {
    nest_port& port = loops.port[k];
    const nest_port old = port;
    for (int axis = 0; axis < rank; ++axis) {
      const axis_piece& piece = pieces[axis];
      port.step[axis] = piece.extent == 1 ? 0 : old.step[piece.axis] * piece.scale;
      port.divisor[axis] = piece.extent == 1 ? 1 : old.divisor[piece.axis];
    }
  }
  for (int axis = 0; axis < rank; ++axis) loops.extent[axis] = pieces[axis].extent;
  loops.kept = kept;
  loops.rank = rank;
}

}  // namespace weft::detail
