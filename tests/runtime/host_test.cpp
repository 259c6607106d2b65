#include <gmock/gmock.h>

#include "runtime/backend.h"
#include "runtime/toolchain.h"

namespace tvjit {
namespace {

const KernelSource iota{"iota", R"(
define void @iota(ptr %arguments, i64 %first, i64 %last) {
entry:
  %out = load ptr, ptr %arguments
  br label %loop
loop:
  %i = phi i64 [%first, %entry], [%next, %loop]
  %at = getelementptr i64, ptr %out, i64 %i
  store i64 %i, ptr %at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %last
  br i1 %more, label %loop, label %done
done:
  ret void
})"};

TEST(Host, RunsAKernel) {
  Backend& host = backend_of(Device::cpu());
  const StoragePtr out = host.allocate(8000);
  uint64_t arguments[] = {reinterpret_cast<uintptr_t>(out->data)};
  host.launch({host.load(iota), {1000, 2}, arguments});
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(reinterpret_cast<int64_t*>(out->data)[i], i);
}

}  // namespace
}  // namespace tvjit
