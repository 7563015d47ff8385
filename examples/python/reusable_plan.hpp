// A plan that is prepared once, and then run on whichever arrays Python passes.
#pragma once

#include <weft/weft.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace extension {

namespace nb = nanobind;

/// An array of NumPy, PyTorch or JAX. nanobind checks its type, rank, layout and device.
template <class T, std::size_t Rank>
using array = nb::ndarray<T, nb::ndim<Rank>, nb::c_contig, nb::device::cpu>;

/// Stands for an argument while the plan is prepared, and between calls. Its memory is written
/// only for an argument that overlaps another, so as a rule the system never has to provide it.
template <class T, std::size_t Rank>
struct slot {
  slot(std::string called, const weft::shape_t<Rank>& shape)
      : name(std::move(called)), view(unwritten(shape)) {}

  std::string name;
  weft::tensor_view<T, Rank> view;

 private:
  static weft::tensor_view<T, Rank> unwritten(const weft::shape_t<Rank>& shape) {
    weft::index_t count = 1;
    for (const weft::index_t extent : shape) count *= extent;
    const std::shared_ptr<T[]> memory(new T[static_cast<std::size_t>(count)]);
    return {memory.get(), shape, memory};
  }
};

struct reusable_plan {
  weft::plan plan;
  std::mutex in_use;  ///< A plan runs one call at a time, and calls do not hold the GIL.
};

/// One run of a plan on the caller's arrays. Afterwards the plan is back in its slots, since the
/// next call's arrays may lie where other arguments of this one did.
class call {
 public:
  explicit call(reusable_plan& shared) : plan_(shared.plan), lock_(shared.in_use) {}
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call() {
    for (const loan& each : loans_) each.give_back();
  }

  template <class T, std::size_t Rank>
  call& reads(const slot<T, Rank>& place, const array<const T, Rank>& given) {
    const auto values = checked_view(place, given);
    // `rebind` tells operands apart by their memory, so one that shares another's is copied.
    if (is_lent(bytes_of(values))) {
      std::copy_n(values.data(), values.size(), place.view.data());
    } else {
      lend(place, values);
    }
    return *this;
  }

  template <class T, std::size_t Rank>
  call& writes(const slot<T, Rank>& place, const array<T, Rank>& given) {
    const auto values = checked_view(place, given);
    if (is_lent(bytes_of(values))) throw weft::error(place.name + " overlaps another argument");
    lend(place, values);
    return *this;
  }

  void run() const { plan_.run(); }

 private:
  using bytes = std::span<const std::byte>;

  struct loan {
    bytes memory;
    std::function<void()> give_back;
  };

  template <class T, std::size_t Rank, class Array>
  static auto checked_view(const slot<T, Rank>& place, const Array& given) {
    const weft::shape_t<Rank>& shape = place.view.shape();
    if (!std::equal(shape.begin(), shape.end(), given.shape_ptr())) {
      std::ostringstream message;
      message << place.name << " must have shape " << weft::view(shape) << ", but has "
              << weft::view(given.shape_ptr(), {Rank});
      throw weft::error(message.str());
    }
    return weft::view(given.data(), shape);
  }

  static bytes bytes_of(const auto& values) {
    return std::as_bytes(std::span(values.data(), static_cast<std::size_t>(values.size())));
  }

  bool is_lent(bytes memory) const {
    return std::ranges::any_of(loans_, [&](const loan& other) {
      return std::less{}(memory.data(), other.memory.data() + other.memory.size()) &&
             std::less{}(other.memory.data(), memory.data() + memory.size());
    });
  }

  void lend(const auto& place, const auto& values) {
    plan_.rebind(place.view, values);
    loans_.push_back(
        {bytes_of(values), [this, &place, values] { plan_.rebind(values, place.view); }});
  }

  weft::plan& plan_;
  std::scoped_lock<std::mutex> lock_;
  std::vector<loan> loans_;
};

}  // namespace extension
