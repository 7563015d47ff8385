// Parses the subscripts of `einsum` while a file compiles.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct literal {
  constexpr literal(const char (&given)[Size]) { std::copy_n(given, Size, text); }
  constexpr operator std::string_view() const { return {text, Size - 1}; }

  char text[Size] = {};
};

/// The names of some axes. Those that "..." stands for are named by digits: the last is
/// always '7', so that they line up from the right, as in broadcasting.
struct letters {
  constexpr const char* begin() const { return items; }
  constexpr const char* end() const { return items + size; }
  constexpr bool has(char letter) const { return std::find(begin(), end(), letter) != end(); }
  constexpr void add(char letter) { items[size++] = letter; }

  /// Each of them that passes `test`, once.
  constexpr letters only(const auto& test) const {
    letters result;
    for (const char letter : *this) {
      if (test(letter) && !result.has(letter)) result.add(letter);
    }
    return result;
  }

  constexpr letters among(const letters& others) const {
    return only([&](char letter) { return others.has(letter); });
  }
  constexpr letters except(const letters& others) const {
    return only([&](char letter) { return !others.has(letter); });
  }

  /// The letters of both, once each.
  constexpr letters operator+(const letters& more) const {
    letters result = among(*this);
    for (const char letter : more.except(*this)) result.add(letter);
    return result;
  }

  char items[4 * max_rank] = {};
  std::size_t size = 0;
};

inline constexpr std::size_t most_einsum_operands = 3;

struct subscripts {
  enum class fault { none, character, operand_count, rank, result, too_many_axes };

  letters operands[most_einsum_operands];
  letters result;
  fault mistake = fault::none;
};

constexpr bool is_letter(char each) {
  return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z');
}

/// The letters of one term, whose "..." stands for `unnamed` axes.
constexpr subscripts::fault read_term(std::string_view term, index_t unnamed, letters& names) {
  bool has_dots = false;
  for (std::size_t k = 0; k < term.size(); ++k) {
    if (names.size > max_rank) return subscripts::fault::too_many_axes;
    if (term.substr(k, 3) == "..." && !std::exchange(has_dots, true)) {
      for (index_t axis = unnamed; axis > 0; --axis) names.add(static_cast<char>('8' - axis));
      k += 2;
    } else if (is_letter(term[k])) {
      names.add(term[k]);
    } else if (term[k] != ' ') {
      return subscripts::fault::character;
    }
  }
  return subscripts::fault::none;
}

/// With no "->", the result has the unnamed axes, and then the letters that occur once, in order.
constexpr letters implicit_result(const subscripts& parsed) {
  letters result;
  for (char letter = '0'; letter <= 'z'; ++letter) {
    index_t uses = 0;
    for (const letters& each : parsed.operands) uses += std::ranges::count(each, letter);
    if (is_letter(letter) ? uses == 1 : uses > 0) result.add(letter);
  }
  return result;
}

/// For one to three operands of these ranks.
constexpr subscripts parse_subscripts(std::string_view text,
                                      std::initializer_list<std::size_t> ranks) {
  using enum subscripts::fault;
  const auto failing = [](subscripts::fault mistake) { return subscripts{{}, {}, mistake}; };
  const std::size_t arrow = text.find("->");
  std::string_view terms = text.substr(0, arrow);
  if (ranks.size() > most_einsum_operands ||
      std::cmp_not_equal(std::ranges::count(terms, ',') + 1, ranks.size()))
    return failing(operand_count);

  subscripts parsed;
  letters all;
  for (letters* next = parsed.operands; const std::size_t axes : ranks) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const index_t unnamed = static_cast<index_t>(axes) - std::ranges::count_if(term, is_letter);
    if (const auto mistake = read_term(term, unnamed, *next); mistake != none)
      return failing(mistake);
    if (next->size != axes) return failing(rank);
    all = all + *next++;
  }
  const letters unnamed = all.only([](char letter) { return !is_letter(letter); });
  if (arrow == std::string_view::npos) {
    parsed.result = implicit_result(parsed);
  } else {
    parsed.mistake =
        read_term(text.substr(arrow + 2), static_cast<index_t>(unnamed.size), parsed.result);
    if (parsed.mistake != none) return parsed;
  }
  if (parsed.result.among(all).size != parsed.result.size || unnamed.except(parsed.result).size > 0)
    return failing(result);
  return all.size > max_rank ? failing(too_many_axes) : parsed;
}

}  // namespace weft::detail
