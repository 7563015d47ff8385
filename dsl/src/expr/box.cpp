// Counts the references of a box here, rather than in every file that copies one.
#include <weft/expr/box.hpp>

namespace weft::detail {

box::box(const void* made, void (*deleter)(const void*)) : owner_(made, deleter) {}
box::box(const box&) noexcept = default;
box::box(box&&) noexcept = default;
box& box::operator=(const box&) noexcept = default;
box& box::operator=(box&&) noexcept = default;
box::~box() = default;

}  // namespace weft::detail
