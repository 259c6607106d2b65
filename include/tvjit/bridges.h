#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "tvjit/tensor.h"
#include "tvjit/tensor_ref.h"
#include "tvjit/tensor_view.h"
#include "tvjit/tensor_wrap.h"

/// The ways between the fixed-rank accessors and `Tensor`. None of them copies.
namespace tvjit {
namespace detail {

template <int N, class Index>
Dims to_dims(const Coord<N, Index>& coord) {
  Dims dims;
  for (int axis = 0; axis < N; ++axis) dims.push_back(coord[axis]);
  return dims;
}

/// The wrap's extents, with its strides in bytes.
template <class T, int N>
Shape byte_map(const FullTensorWrap<T, N>& wrap) {
  return {Dims(std::span(wrap.shapes(), N)), Dims(std::span(wrap.strides(), N))};
}

/// How the axes of a packed image layout, in memory order, become (n, h, w, c) and back.
template <class Layout>
struct PackedImages;

template <>
struct PackedImages<layout::TensorNHWC> {
  static constexpr int kRank = 4;
  static Tensor to_nhwc(const Tensor& images) { return images; }
  static Tensor from_nhwc(const Tensor& images) { return images; }
};

template <>
struct PackedImages<layout::TensorNCHW> {
  static constexpr int kRank = 4;
  static Tensor to_nhwc(const Tensor& images) { return images.permute({0, 2, 3, 1}); }
  static Tensor from_nhwc(const Tensor& images) { return images.permute({0, 3, 1, 2}); }
};

template <int Interleave>
struct PackedImages<layout::TensorNCxHWx<Interleave>> {
  static constexpr int kRank = 5;

  static Tensor to_nhwc(const Tensor& images) {
    const Dims& shape = images.shape();
    if (shape[4] != Interleave)
      throw ValueError("convert_layout: the last extent of " + to_string(shape) +
                       " must be the interleave, " + std::to_string(Interleave));
    return images.permute({0, 2, 3, 1, 4}).reshape({shape[0], shape[2], shape[3], shape[1] * Interleave});
  }

  static Tensor from_nhwc(const Tensor& images) {
    const Dims& shape = images.shape();
    const int64_t spare = (Interleave - shape[3] % Interleave) % Interleave;
    const Tensor whole = spare == 0 ? images : images.pad({{}, {}, {}, {0, spare}});
    return whole.reshape({shape[0], shape[1], shape[2], (shape[3] + spare) / Interleave, Interleave})
        .permute({0, 3, 1, 2, 4});
  }
};

}  // namespace detail

/// Rearranges images from one of `TensorNHWC`, `TensorNCHW` and `TensorNCxHWx<k>` to another, as one lazy
/// chain. The axes are in memory order: (n, h, w, c), (n, c, h, w) or (n, c / k, h, w, k). Zeros fill up the
/// last group of an interleaved result. `channels` keeps only that many, and so drops them again.
template <class From, class To>
Tensor convert_layout(const Tensor& images, std::optional<int64_t> channels = std::nullopt) {
  using Source = detail::PackedImages<From>;
  if (images.rank() != Source::kRank)
    throw ValueError("convert_layout: the source layout has " + std::to_string(Source::kRank) +
                     " axes, but the shape is " + to_string(images.shape()));
  const Tensor nhwc = Source::to_nhwc(images);
  return detail::PackedImages<To>::from_nhwc(channels ? nhwc.narrow(3, Scalar(0), *channels) : nhwc);
}

template <class T, class Layout>
  requires layout::kIsStrided<Layout>
TensorView<T> as_view(const FixedTensorView<T, Layout>& view) {
  return {view.data(), Shape(detail::to_dims(view.extent()), detail::to_dims(view.layout().strides()))};
}

/// Throws ValueError for a stride that is no whole number of elements.
template <class T, int N>
TensorView<T> as_view(const FullTensorWrap<T, N>& wrap) {
  constexpr int64_t kSize = sizeof(T);
  Shape shape = detail::byte_map(wrap);
  for (int axis = 0; axis < N; ++axis) {
    if (shape.dims[axis] > 1 && shape.strides[axis] % kSize != 0)
      throw ValueError("the stride of axis " + std::to_string(axis) + " is " +
                       std::to_string(shape.strides[axis]) +
                       " bytes, which is no multiple of the element's " + std::to_string(kSize) +
                       "; use as_bytes, then bitcast");
    shape.strides[axis] /= kSize;
  }
  return {wrap.ptr(), std::move(shape)};
}

/// The bytes of each element as a new last axis. Takes any pitch and any element, such as `uchar3`.
template <class T, int N>
auto as_bytes(const FullTensorWrap<T, N>& wrap) {
  using Byte = typename FullTensorWrap<T, N>::Byte;
  Shape shape = detail::byte_map(wrap);
  shape.dims.push_back(sizeof(T));
  shape.strides.push_back(1);
  return TensorView<Byte>(reinterpret_cast<Byte*>(wrap.ptr()), Shape(shape.dims, shape.strides));
}

/// `Tensor::borrow` for anything that `as_view` takes. The axes are those of the accessor's coordinates, so
/// (n, h, w, c) under every image layout.
template <class Accessor>
  requires requires(Accessor accessor) { as_view(accessor); }
Tensor borrow(const Accessor& accessor, Device device = {}) {
  return Tensor::borrow(as_view(accessor), device);
}

/// Interleaved channels have no single stride, so this tensor may be a value, and not an alias.
template <class T, int Interleave>
Tensor borrow(const FixedTensorView<T, layout::TensorNCxHWx<Interleave>>& view, Device device = {}) {
  using Layout = layout::TensorNCxHWx<Interleave>;
  const FixedTensorView storage(view.data(), view.layout().storage, Layout::storage_extent(view.extent()));
  return convert_layout<Layout, layout::TensorNHWC>(borrow(storage, device), view.extent().c());
}

/// Throws ValueError unless the view has `N` axes.
template <int N, class T>
FullTensorWrap<T, N> as_wrap(const TensorView<T>& view) {
  if (view.ndim() != N)
    throw ValueError("as_wrap: the shape " + to_string(view.shape()) + " does not have " + std::to_string(N) +
                     " axes");
  Coord<N, LongIndex> strides;
  Coord<N, LongIndex> extents;
  for (int axis = 0; axis < N; ++axis) {
    strides[axis] = static_cast<LongIndex>(view.stride(axis) * sizeof(T));
    extents[axis] = view.dim(axis);
  }
  return {view.data() + view.offset(), strides, extents};
}

/// Evaluates `tensor` and points at its memory, on its device, for as long as `Tensor::view` would.
template <class T, int N>
FullTensorWrap<T, N> as_wrap(const Tensor& tensor) {
  return as_wrap<N>(tensor.view<T>());
}

}  // namespace tvjit
