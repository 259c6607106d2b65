// Runs each test of the C API on the host and on the GPU, simulated or real, and checks that it leaks no
// memory.
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

enum { most_elements = 64, most_kept = 128 };

tvjit_tensor* result;
static tvjit_tensor* kept[most_kept];
static int kept_count;

void check(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text, tvjit_last_error());
  exit(1);
}

tvjit_tensor* keep(tvjit_tensor* x) {
  CHECK(kept_count < most_kept);
  return kept[kept_count++] = x;
}

static bool are_equal(tvjit_dims a, tvjit_dims b) {
  return a.size == b.size && memcmp(a.data, b.data, a.size * sizeof *a.data) == 0;
}

bool holds(const tvjit_tensor* x, tvjit_dims shape, tvjit_dims elements) {
  int64_t values[most_elements];
  tvjit_info info;
  OK(tvjit_get_info(x, &info));
  OK(tvjit_to_host(info.dtype == TVJIT_I64 ? x : DO(astype, x, TVJIT_I64), values, sizeof values));
  return are_equal(info.shape, shape) && are_equal((tvjit_dims){values, info.size}, elements);
}

tvjit_tensor* counting(tvjit_dims shape, tvjit_device device) {
  int64_t values[most_elements];
  for (int i = 0; i < most_elements; ++i) values[i] = i;
  return DO(from_host, values, TVJIT_I64, shape, device);
}

static void run(void (*test)(tvjit_device), tvjit_device device) {
  tvjit_stats stats;
  test(device);
  while (kept_count > 0) tvjit_tensor_free(kept[--kept_count]);
  OK(tvjit_synchronize(device));
  OK(tvjit_get_stats(&stats));
  CHECK(stats.live_bytes == 0);
}

int main(void) {
  void (*const tests[])(tvjit_device) = {
      test_views,    test_pieces,  test_elementwise, test_writes, test_errors, test_memory, test_dlpack,
      test_function, test_program, test_device,      test_maps,   test_kernel, test_by_name};
  int32_t gpus = 0;
  OK(tvjit_cuda_device_count(&gpus));
  for (int32_t kind = TVJIT_CPU; kind <= (gpus > 0 ? TVJIT_CUDA : TVJIT_CPU); ++kind) {
    puts(kind == TVJIT_CPU ? "cpu" : "cuda");
    for (size_t i = 0; i < sizeof tests / sizeof *tests; ++i) run(tests[i], (tvjit_device){kind, 0});
  }
  run(test_host_hooks, (tvjit_device){TVJIT_CPU, 0});
  return 0;
}
