#include "compiler/cuda/print/helpers.h"

#include <array>
#include <string_view>

#include <llvm/ADT/STLExtras.h>

#include "compiler/cuda/intrinsics.h"
#include "compiler/kernel/abi.h"

namespace tvjit::cuda {
namespace {

static_assert(FaultRecord::Clear == 0 && FaultRecord::Claimed == 1 && FaultRecord::Ready == 2 &&
                  sizeof(FaultRecord) == 24,
              "report_bad_index spells out the record");

constexpr std::array kHelpers{
    Helper{kOnce, R"(// Keeps the compiler from working out a value again in each branch that uses it.
static __device__ __forceinline__ int once(int value) {
  asm("" : "+r"(value));
  return value;
})"},
    Helper{kStartCopy, R"(// Starts to copy a vector into shared memory. `bytes` is 16, or else 0 for zeros.
static __device__ __forceinline__ void start_copy(unsigned* shared, int place, const uint4* from, int bytes) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = (unsigned)__cvta_generic_to_shared(shared) + 16 * place;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(address), "l"(from), "r"(bytes) : "memory");
#else
  ((uint4*)shared)[place] = bytes ? *from : uint4{};
#endif
})"},
    Helper{
        kCopyPart,
        R"(// Copies some bytes of a vector, among zeros. compute-sanitizer would count a cp.async as all of it.
static __device__ __forceinline__ void copy_part(unsigned* shared, int place, const uint4* from, int first, int last) {
  uint4* to = (uint4*)shared + place;
  *to = uint4{};
#pragma unroll 1
  for (int k = first; k < last; ++k) ((char*)to)[k] = ((const char*)from)[k];
})"},
    Helper{kFinishCopies, R"(static __device__ __forceinline__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
})"},
    Helper{kLoadVector, R"(// Stays one wide access to shared memory, even if only part of it is used.
static __device__ __forceinline__ uint4 load_vector(const uint4* from, bool wanted) {
  uint4 v{};
  if (wanted)
    asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"((unsigned)__cvta_generic_to_shared(from)) : "memory");
  return v;
})"},
    Helper{kLoadWords, R"(// Stays one access to shared memory, even if only part of it is used.
static __device__ __forceinline__ uint2 load_words(const uint2* from, bool wanted) {
  uint2 v{};
  if (wanted)
    asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : "r"((unsigned)__cvta_generic_to_shared(from)) : "memory");
  return v;
})"},
    Helper{kLoadLongs, R"(// Stays one access to shared memory, even if only part of it is used.
static __device__ __forceinline__ ulonglong2 load_longs(const ulonglong2* from, bool wanted) {
  ulonglong2 v{};
  if (wanted)
    asm volatile("ld.shared.v2.u64 {%0, %1}, [%2];" : "=l"(v.x), "=l"(v.y) : "r"((unsigned)__cvta_generic_to_shared(from)) : "memory");
  return v;
})"},
    Helper{"report_bad_index", R"(// The first thread to get here leaves its index for the host to read.
static __device__ __forceinline__ void report_bad_index(void* to, unsigned kind, long long index, long long extent) {
  struct Record { unsigned state, kind; long long index, extent; };
  volatile Record* record = (Record*)to;
  if (atomicCAS((unsigned*)to, 0u, 1u) != 0) return;
  record->kind = kind;
  record->index = index;
  record->extent = extent;
  __threadfence_system();
  record->state = 2;
})"},
    Helper{
        kAddByte,
        R"(// There is no atomic for a byte, so this swaps the pair that holds it, with the other byte unchanged.
static __device__ __forceinline__ void atomic_add_byte(unsigned char* to, unsigned char value) {
  const unsigned odd = (unsigned long long)to & 1, mask = 255u << (8 * odd);
  for (unsigned short expected = 0;;) {
    const unsigned short sum = (expected & ~mask) | ((expected + (value << (8 * odd))) & mask);
    const unsigned short seen = atomicCAS((unsigned short*)(to - odd), expected, sum);
    if (seen == expected) return;
    expected = seen;
  }
})"},
    Helper{
        kClaim,
        R"(// Keeps the greatest value for each key, in a table of (tag, value) pairs. The tag 0 marks a free pair.
static __device__ __forceinline__ void claim(unsigned long long* table, unsigned long long pairs, long long key, long long value) {
  const unsigned long long tag = key ^ (1ull << 63);
  for (unsigned long long at = __umul64hi(tag * 0x9e3779b97f4a7c15ull, pairs);; at = (at + 1) & (pairs - 1)) {
    const unsigned long long seen = atomicCAS(table + 2 * at, 0ull, tag);
    if (seen != 0 && seen != tag) continue;
    atomicMax(table + 2 * at + 1, (unsigned long long)value);
    return;
  }
})"},
    Helper{kFindWinner, R"(// The value that an earlier kernel left under a key, or -1.
static __device__ __forceinline__ long long find_winner(const unsigned long long* table, unsigned long long pairs, long long key) {
  const unsigned long long tag = key ^ (1ull << 63);
  for (unsigned long long at = __umul64hi(tag * 0x9e3779b97f4a7c15ull, pairs);; at = (at + 1) & (pairs - 1)) {
    const ulonglong2 pair = ((const ulonglong2*)table)[at];
    if (pair.x == tag) return pair.y;
    if (pair.x == 0) return -1;
  }
})"},
};

}  // namespace

std::string print_helpers(std::set<std::string> callees) {
  std::string text;
  for (const llvm::ArrayRef<Helper> helpers : {float_helpers(), llvm::ArrayRef(kHelpers)}) {
    for (const Helper& helper : llvm::reverse(helpers))
      if (callees.contains(std::string(helper.name))) callees.emplace(helper.needs);
    for (const Helper& helper : helpers)
      if (callees.contains(std::string(helper.name))) text.append(helper.definition).append("\n\n");
  }
  return text;
}

}  // namespace tvjit::cuda
