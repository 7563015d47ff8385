// CLI11 as the examples use it, and the flags that several of them have.
#pragma once

#include "support/checks.hpp"

#include <CLI/CLI.hpp>

namespace example {

class command_line : public CLI::App {
 public:
  explicit command_line(const std::string& summary) : CLI::App(summary) {
    option_defaults()->always_capture_default()->take_last();
  }

  CLI::Option* add_file(const std::string& name, std::string& path, const std::string& meaning) {
    const auto is_named = [](const std::string& given) { return given.empty() ? "is empty" : ""; };
    return add_option(name, path, meaning)->type_name("FILE")->check(is_named);
  }

  void add_threads(int& threads) {
    add_option("--threads", threads, "the most threads to use; 0 means all");
  }

  void add_repeats(int& repeats) { add_option("--repeats", repeats, "timed runs"); }

  /// Reads the flags, runs `body` unless one of them is bad or is `--help`, and gives an exit
  /// status.
  template <class Body>
  int run(int argc, char** argv, const Body& body) {
    try {
      parse(argc, argv);
    } catch (const CLI::ParseError& stop) {
      return exit(stop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return exit_status(body);
  }
};

}  // namespace example
