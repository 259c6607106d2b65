#pragma once

#include "tvjit/coord.h"

namespace tvjit {
namespace detail {

template <class T>
struct Memory {
  using Byte = unsigned char;
  using Void = void;
};
template <class T>
struct Memory<const T> {
  using Byte = const unsigned char;
  using Void = const void;
};

template <class From, class To>
inline constexpr bool kAddsConst = false;
template <class T>
inline constexpr bool kAddsConst<T, const T> = true;

/// How many of the members `x`, `y`, `z` and `w` a type such as CUDA's `int3` has.
template <class V, class = void>
inline constexpr int kUpToW = 3;
template <class V>
inline constexpr int kUpToW<V, decltype(void(V::w))> = 4;
template <class V, class = void>
inline constexpr int kUpToZ = 2;
template <class V>
inline constexpr int kUpToZ<V, decltype(void(V::z))> = kUpToW<V>;
template <class V, class = void>
inline constexpr int kComponents = 1;
template <class V>
inline constexpr int kComponents<V, decltype(void(V::y))> = kUpToZ<V>;

}  // namespace detail

/// A pointer with `N` extents and `N` strides in bytes, as pitched images have. `T` may be const.
/// Trivially copyable, so it can be a kernel's argument. Offsets have 64 bits. Nothing is checked.
template <class T, int N>
class FullTensorWrap {
 public:
  using ValueType = T;
  using Byte = typename detail::Memory<T>::Byte;
  /// Made from a braced list or an array of any integer type.
  using Indices = Coord<N, LongIndex>;
  static constexpr int kNumDimensions = N;
  static constexpr int kVariableStrides = N;
  static constexpr int kConstantStrides = 0;

  FullTensorWrap() = default;
  /// `strides` and `shapes` run from the first axis to the last.
  TVJIT_HOST_DEVICE FullTensorWrap(typename detail::Memory<T>::Void* data, const Indices& strides,
                                   const Indices& shapes)
      : data_(static_cast<Byte*>(data)), strides_(strides), shapes_(shapes) {}
  /// Adds const.
  template <class U, detail::EnableIf<detail::kAddsConst<U, T>> = 0>
  TVJIT_HOST_DEVICE FullTensorWrap(const FullTensorWrap<U, N>& other)
      : data_(other.data_), strides_(other.strides_), shapes_(other.shapes_) {}

  /// `N` strides, in bytes.
  [[nodiscard]] TVJIT_HOST_DEVICE const LongIndex* strides() const { return strides_.data(); }
  /// `N` extents.
  [[nodiscard]] TVJIT_HOST_DEVICE const LongIndex* shapes() const { return shapes_.data(); }

  /// The address at any number of coordinates, from the first axis on. The rest are zero.
  template <class... Coordinates>
  [[nodiscard]] TVJIT_HOST_DEVICE T* ptr(Coordinates... coordinates) const {
    static_assert(sizeof...(Coordinates) <= N, "more coordinates than axes");
    const LongIndex prefix[N] = {static_cast<LongIndex>(coordinates)...};
    return address(prefix);
  }

  /// The element at an `int1` to `int4` or the like, whose `x` is the last axis.
  template <class Vector, class = decltype(Vector::x)>
  TVJIT_HOST_DEVICE T& operator[](const Vector& at) const {
    static_assert(detail::kComponents<Vector> == N, "the subscript needs one component for each axis");
    if constexpr (N == 1)
      return *ptr(at.x);
    else if constexpr (N == 2)
      return *ptr(at.y, at.x);
    else if constexpr (N == 3)
      return *ptr(at.z, at.y, at.x);
    else
      return *ptr(at.w, at.z, at.y, at.x);
  }
  /// The element at `{x, y, ...}`, from the last axis to the first.
  TVJIT_HOST_DEVICE T& operator[](const Indices& reversed) const {
    Indices at;
    for (int axis = 0; axis < N; ++axis) at[axis] = reversed[N - 1 - axis];
    return *address(at);
  }

 private:
  template <class, int>
  friend class FullTensorWrap;

  [[nodiscard]] TVJIT_HOST_DEVICE T* address(const Indices& at) const {
    return reinterpret_cast<T*>(data_ + at.dot(strides_));
  }

  Byte* data_ = nullptr;
  Indices strides_;
  Indices shapes_;
};

}  // namespace tvjit
