// Trains the transformer of model.hpp on the lines of a text file.
#include <weft/io.hpp>

#include "model.hpp"
#include "support/checks.hpp"
#include "support/command_line.hpp"

#include <chrono>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace train {
namespace {

using lines = std::vector<std::string>;

lines read_lines(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument(path + ": cannot be read");
  lines all;
  for (std::string line; std::getline(file, line);) {
    if (line.find('\0') != std::string::npos)
      throw std::invalid_argument(path + ": holds a zero byte; save it as UTF-8");
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    std::ranges::replace(line, '\r', '\n');
    std::istringstream parts(line);
    for (std::string part; std::getline(parts, part);) {
      if (!part.empty()) all.push_back(part);
    }
  }
  if (all.empty()) throw std::invalid_argument(path + ": has no text");
  return all;
}

lines generated_lines() {
  const lines words{"the warp", "a shuttle", "each thread", "crosses",
                    "lifts",    "follows",   "slowly"};
  std::mt19937 engine;
  lines all(500);
  for (std::string& line : all) {
    line = words[engine() % 3] + ' ' + words[3 + engine() % 3] + ' ' + words[engine() % 3];
    while (engine() % 3 == 0) line += ' ' + words[6];
  }
  return all;
}

/// Each byte predicts the next, from one line feed to another. Longer lines are cut at the context.
void load_batch(trainer& model, const lines& text, index_t step) {
  for (int b = 0; b < batch; ++b) {
    const std::string line = '\n' + text.begin()[(step * batch + b) % std::ssize(text)] + '\n';
    model.lengths(b) = static_cast<int>(std::min<index_t>(std::ssize(line) - 1, context));
    for (int t = 0; t < model.lengths(b); ++t) {
      model.inputs(b, t) = static_cast<unsigned char>(line.begin()[t]);
      model.targets(b, t) = static_cast<unsigned char>(line.begin()[t + 1]);
    }
  }
}

/// Calls `visit(name, tensor)` for all that a checkpoint holds.
void for_each_saved(trainer& model, weft::tensor<index_t, 0>& step, const auto& visit) {
  visit("step", step);
  visit("scale", model.scale);
  visit("updates", model.updates);
  for (parameter& p : model.parameters) {
    visit(p.name, p.master);
    visit(p.name + ".m", p.m);
    visit(p.name + ".v", p.v);
  }
}

void draw(const weft::tensor<float, 1>& losses) {
  constexpr int rows = 10;
  const index_t columns = std::min<index_t>(losses.size(), 64);
  const float top = std::ranges::max(losses);
  for (int row = rows; row > 0; --row) {
    const float level = top * (static_cast<float>(row) - 0.5F) / rows;
    std::cout << std::fixed << std::setprecision(2) << std::setw(6) << level << " |";
    for (index_t column = 0; column < columns; ++column)
      std::cout << (losses(column * losses.size() / columns) >= level ? '#' : ' ');
    std::cout << '\n';
  }
}

struct settings {
  std::string text, resume, save, losses;
  int steps = 100, threads = 0;
};

weft::tensor<float, 1> run(const settings& given) {
  if (given.steps < 0) throw std::invalid_argument("--steps must not be negative");
  const lines text = given.text.empty() ? generated_lines() : read_lines(given.text);
  trainer model;
  weft::tensor<index_t, 0> step;
  if (!given.resume.empty()) {
    const weft::registers saved = weft::load_safetensors(given.resume);
    for_each_saved(
        model, step,
        [&]<class T, std::size_t Rank>(const std::string& name, weft::tensor<T, Rank>& to) {
          weft::eval(weft::into(to, saved.get<T, Rank>(name)));
        });
    if (step() < 0 || step() > index_t{1} << 48)
      throw std::invalid_argument(given.resume + ": step is out of range");
  }
  const weft::plan plan = model.prepare_step({.threads = given.threads});

  weft::tensor<float, 1> losses({given.steps});
  const auto start = std::chrono::steady_clock::now();
  for (float& loss : losses) {
    load_batch(model, text, step()++);
    plan.run();
    loss = model.loss();
    if (step() % 20 == 0) std::cout << "step " << step() << ": loss " << loss << std::endl;
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  if (given.steps > 0) {
    draw(losses);
    std::cout << time.count() / given.steps << " ms a step\n";
  }

  if (!given.losses.empty()) weft::save_npy(given.losses, losses);
  std::vector<weft::registers::value_type> state;
  for_each_saved(model, step, [&](const std::string& name, const auto& values) {
    state.emplace_back(name, values);
  });
  if (!given.save.empty()) weft::save_safetensors(given.save, weft::registers(state));
  return losses;
}

}  // namespace
}  // namespace train

int main(int argc, char** argv) {
  train::settings given;
  example::command_line flags(
      "Trains a small transformer. With no flags, checks that the loss falls.");
  flags.add_file("--text", given.text, "lines to learn, in order; by default generated ones");
  flags.add_option("--steps", given.steps, "batches of 16 lines to train on");
  flags.add_file("--resume", given.resume, "a checkpoint to start from");
  flags.add_file("--save", given.save, "where to write a checkpoint, as .safetensors");
  flags.add_file("--losses", given.losses, "where to write each step's loss, as .npy");
  flags.add_threads(given.threads);
  return flags.run(argc, argv, [&] {
    const auto losses = train::run(given);
    if (argc == 1) {
      example::require(losses(given.steps - 1) < losses(0) / 8, "the loss falls to an eighth");
    }
  });
}
