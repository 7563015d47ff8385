// Loads files with weft and saves them again, for check_files.py. Each line of input is a job:
//   <npy | npz | safetensors> <the element type to convert to, or "same"> <source> <destination>
#include <weft/io.hpp>

#include <iostream>
#include <string>

namespace {

weft::any_tensor convert(const weft::any_tensor& values, const std::string& type) {
  for (int code = 0; code <= static_cast<int>(weft::dtype::float64); ++code) {
    const auto candidate = static_cast<weft::dtype>(code);
    if (name_of(candidate) == type) return values.converted(candidate);
  }
  if (type != "same") throw weft::error("unknown element type " + type);
  return values;
}

void copy_npy(const std::string& type, const std::string& from, const std::string& to) {
  if (type == "bfloat16") return weft::save_npy(to, weft::load_npy<weft::bfloat16, 1>(from));
  const weft::any_tensor values = weft::load_npy(from);
  if (values.rank() == 3 && type == "float") {
    weft::save_npy(to, weft::load_npy<float, 3>(from));
  } else if (values.rank() == 3 && type == "int64") {
    weft::save_npy(to, weft::load_npy<std::int64_t, 3>(from));
  } else {
    weft::save_npy(to, convert(values, type));
  }
}

/// Leaves out what is unreadable.
weft::registers convert(const weft::registers& all, const std::string& type) {
  weft::registers converted;
  for (const auto& [name, values] : all) converted = converted.with(name, convert(values, type));
  return converted;
}

void copy(const std::string& format, const std::string& type, const std::string& from,
          const std::string& to) {
  if (format == "npy") return copy_npy(type, from, to);
  if (format == "npz") return weft::save_npz(to, convert(weft::load_npz(from), type));
  weft::save_safetensors(to, convert(weft::load_safetensors(from), type),
                         weft::load_safetensors_metadata(from));
}

}  // namespace

int main() {
  for (std::string format, type, from, to; std::cin >> format >> type >> from >> to;) {
    try {
      copy(format, type, from, to);
      std::cout << "ok" << std::endl;
    } catch (const weft::error& failure) {
      std::cout << failure.what() << std::endl;
    }
  }
}
