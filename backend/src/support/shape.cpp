// The message for shapes that do not broadcast.
#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

void fail_to_broadcast(std::string_view who, std::initializer_list<shape_span> shapes) {
  std::string all;
  for (const shape_span each : shapes) all += text(all.empty() ? "" : " and ", each);
  fail(who, "shapes ", all, " do not broadcast");
}

}  // namespace weft::detail
