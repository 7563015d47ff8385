// Copies, converts and checks tensors of run-time type.
#include <weft/tensor/any_tensor.hpp>

#include <mutex>

namespace weft {
namespace {

detail::array_ref dense_layout(const void* data, dtype type, detail::shape_span shape) {
  return {data, type, shape, detail::dense_strides(shape)};
}

detail::stored_array dense_copy(std::string_view who, const detail::stored_array& source,
                                dtype type) {
  const index_t count = detail::checked_volume(who, source.layout.shape);
  const std::shared_ptr<void> storage = detail::allocate(count * size_of(type));
  detail::convert(who, source, 0, count, type, storage.get());
  return {dense_layout(storage.get(), type, source.layout.shape), storage};
}

}  // namespace

any_tensor::any_tensor(const detail::stored_array& source) {
  const bool shareable = source.owner && detail::is_plain(source);
  const detail::stored_array held =
      shareable ? source : dense_copy("any_tensor", source, source.layout.type);
  layout_ = held.layout;
  owner_ = held.owner;
}

struct any_tensor::pending_fill {
  std::once_flag once;
  std::function<void(std::byte*)> fill;
};

// The system gives the storage no pages until they are written.
any_tensor::any_tensor(detail::deferred_array source)
    : owner_(detail::allocate(detail::volume(source.shape) * size_of(source.type))),
      pending_(std::make_shared<pending_fill>()) {
  layout_ = dense_layout(owner_.get(), source.type, source.shape);
  pending_->fill = std::move(source.fill);
}

const detail::array_ref& any_tensor::layout() const {
  if (pending_) {
    std::call_once(pending_->once, [&] { std::exchange(pending_->fill, nullptr)(layout_.data); });
  }
  return layout_;
}

any_tensor any_tensor::reshaped(std::span<const index_t> new_shape) const {
  if (new_shape.size() > max_rank) {
    detail::fail("any_tensor", "shape ", new_shape, " has a rank above ", max_rank);
  }
  if (detail::checked_volume("any_tensor", new_shape) != size()) {
    detail::fail("any_tensor", "cannot reshape ", shape(), " to ", new_shape);
  }
  any_tensor other = *this;
  other.layout_ = dense_layout(layout_.data, dtype(), new_shape);
  return other;
}

void any_tensor::check_is(std::string_view who, weft::dtype type, std::size_t wanted_rank) const {
  if (dtype() != type || rank() != wanted_rank) {
    detail::fail(who, "holds ", name_of(dtype()), " of shape ", shape(), ", but ", name_of(type),
                 " of rank ", wanted_rank, " was asked for");
  }
}

any_tensor any_tensor::converted(std::string_view who, weft::dtype type) const {
  return type == dtype() ? *this : any_tensor(dense_copy(who, {layout()}, type));
}

}  // namespace weft
