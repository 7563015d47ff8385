// Aligned storage for tensors and scratch.
#include <weft/backend/abi/shape.hpp>

#include <new>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

namespace weft::detail {
namespace {

constexpr std::align_val_t line_alignment{64};

// Large tensors overrun the TLB with small pages. The advice is a hint, so failure is harmless.
void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, memory, bytes) != nullptr) {
    madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace

std::shared_ptr<void> allocate(index_t bytes) {
  const auto size = static_cast<std::size_t>(std::max<index_t>(bytes, 1));
  void* memory = ::operator new(size, line_alignment);
  advise_huge_pages(memory, size);
  return {memory, [](void* block) { ::operator delete(block, line_alignment); }};
}

}  // namespace weft::detail
