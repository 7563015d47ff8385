// Command-line flags, each bound to a variable whose present value is its default.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace example {

/// A `bool` is a switch, a string names a file, and anything else is a number.
class flag {
 public:
  template <class T>
  flag(std::string_view name, T& variable, std::string_view meaning)
      : name_(name), meaning_(meaning) {
    if constexpr (std::is_same_v<T, bool>) {
      set_ = [&variable](const std::string&) { return variable = true; };
    } else if constexpr (std::is_same_v<T, std::string>) {
      operand_ = "FILE";
      set_ = [&variable](const std::string& text) { return !(variable = text).empty(); };
    } else {
      operand_ = std::is_integral_v<T> ? "INTEGER" : "NUMBER";
      meaning_ += " (" + (std::ostringstream() << variable).str() + ")";
      set_ = [&variable](const std::string& text) { return read(text, variable); };
    }
  }

  const std::string& name() const { return name_; }
  bool takes_operand() const { return !operand_.empty(); }

  void set(const std::string& text) const {
    if (set_(text)) return;
    throw std::invalid_argument("expected " + name_ + " " + operand_ + ", but got '" + text + "'");
  }

  friend std::ostream& operator<<(std::ostream& stream, const flag& each) {
    return stream << "  " << std::left << std::setw(24) << each.name_ + " " + each.operand_
                  << each.meaning_ << '\n';
  }

 private:
  static bool read(const std::string& text, int& number) {
    std::istringstream stream(text);
    return stream >> number && stream.eof();
  }

  // Streams do not read "-inf" or "nan", which are useful mask values.
  static bool read(const std::string& text, double& number) {
    char* end = nullptr;
    number = std::strtod(text.c_str(), &end);
    return !text.empty() && *end == '\0';
  }

  std::string name_;
  std::string meaning_;
  std::string operand_;
  std::function<bool(const std::string&)> set_;
};

/// Reads `--name value` and `--name=value`; throws for a bad flag. After `--help` it gives false.
inline bool parse_flags(int argc, char** argv, std::string_view summary,
                        const std::vector<flag>& flags) {
  for (int next = 1; next < argc;) {
    const std::string word = argv[next++];
    if (word == "--help" || word == "-h") {
      std::cout << summary << "\n\nFlags, with their defaults in brackets:\n";
      for (const flag& each : flags) std::cout << each;
      return false;
    }
    const std::string name = word.substr(0, word.find('='));
    const auto found = std::ranges::find(flags, name, &flag::name);
    if (found == flags.end()) throw std::invalid_argument("unknown flag " + name + "; try --help");
    if (name != word) {
      if (!found->takes_operand()) throw std::invalid_argument(name + " takes no value");
      found->set(word.substr(name.size() + 1));
    } else {
      found->set(found->takes_operand() && next < argc ? argv[next++] : "");
    }
  }
  return true;
}

}  // namespace example
