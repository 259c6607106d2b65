#pragma once

// The headers built on this one (coord.h, layout.h, tensor_ref.h and tensor_wrap.h) also compile under NVRTC.
// So they use no standard header, and keep to C++17, its default.

/// Makes a function callable from the host and from a kernel.
#ifdef __CUDACC__
#define TVJIT_HOST_DEVICE __host__ __device__
#else
#define TVJIT_HOST_DEVICE
#endif

namespace tvjit {

/// `int64_t`, without the header.
using LongIndex = long;
static_assert(sizeof(LongIndex) == 8);

namespace detail {

template <bool Condition>
struct Require {};
template <>
struct Require<true> {
  using Type = int;
};

/// `std::enable_if_t<Condition, int>`.
template <bool Condition>
using EnableIf = typename Require<Condition>::Type;

}  // namespace detail
}  // namespace tvjit
