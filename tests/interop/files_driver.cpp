// Loads files with weft and saves them again, for check_files.py. Each line of input is a job:
//   <npy | safetensors> <the element type to convert to, or "same"> <source> <destination>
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
  const weft::any_tensor values = weft::load_npy(from);
  if (values.rank() == 3 && type == "float") {
    weft::save_npy(to, weft::load_npy<float, 3>(from));
  } else if (values.rank() == 3 && type == "int64") {
    weft::save_npy(to, weft::load_npy<std::int64_t, 3>(from));
  } else {
    weft::save_npy(to, convert(values, type));
  }
}

void copy_safetensors(const std::string& type, const std::string& from, const std::string& to) {
  weft::registers converted;
  for (const auto& [name, values] : weft::load_safetensors(from)) {
    converted = converted.with(name, convert(values, type));
  }
  weft::save_safetensors(to, converted);
}

}  // namespace

int main() {
  for (std::string format, type, from, to; std::cin >> format >> type >> from >> to;) {
    try {
      (format == "npy" ? copy_npy : copy_safetensors)(type, from, to);
      std::cout << "ok" << std::endl;
    } catch (const weft::error& failure) {
      std::cout << failure.what() << std::endl;
    }
  }
}
