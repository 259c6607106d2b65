#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check.h"

typedef struct Counts {
  int releases, calls, live;
} Counts;

static void count_release(void* context) { ++((Counts*)context)->releases; }

static tvjit_info info_of(const tvjit_tensor* x) {
  tvjit_info info;
  OK(tvjit_get_info(x, &info));
  return info;
}

void test_memory(tvjit_device device) {
  tvjit_tensor* x = counting(D(2, 2), device);
  tvjit_memory* memory = NULL;
  OK(tvjit_get_memory(DO(T, x), true, &memory));
  CHECK(memory->strides.data[1] == 2 && memory->device.kind == device.kind && !memory->read_only);

  Counts counts = {0};
  tvjit_tensor* borrowed = NULL;
  OK(tvjit_borrow(*memory, count_release, &counts, &borrowed));
  EXPECT(borrowed, D(2, 2), 0, 2, 1, 3);
  OK(tvjit_assign(borrowed, tvjit_int(7)));
  CHECK(counts.releases == 0);
  tvjit_tensor_free(borrowed);
  OK(tvjit_synchronize(device));
  CHECK(counts.releases == 1);
  FAILS(tvjit_borrow(*memory, count_release, &counts, NULL), TVJIT_VALUE_ERROR, "null");
  CHECK(counts.releases == 2);
  tvjit_memory_free(memory);

  tvjit_tensor* lazy = DO(astype, x, TVJIT_I8);
  CHECK(!info_of(lazy).is_evaluated);
  OK(tvjit_eval(&lazy, 1));
  CHECK(info_of(lazy).is_evaluated);
  const tvjit_tensor* copy = DO(copy, x);
  OK(tvjit_assign(DO(contiguous, x), tvjit_int(1)));
  EXPECT(x, D(2, 2), 1, 1, 1, 1);

  char path[] = "c-test-XXXXXX";
  close(mkstemp(path));
  OK(tvjit_save_npy(path, copy));
  const tvjit_tensor* loaded = DO(to, DO(load_npy, path), device);
  remove(path);
  CHECK(info_of(loaded).device.kind == device.kind);
  EXPECT(loaded, D(2, 2), 7, 7, 7, 7);
}

void test_dlpack(tvjit_device device) {
  const tvjit_tensor* reversed = DO(flip_all, counting(D(3), device));
  struct DLManagedTensorVersioned* versioned = NULL;
  FAILS(tvjit_to_dlpack(reversed, (tvjit_export_options){.copy = TVJIT_COPY_NEVER}, &versioned),
        TVJIT_VALUE_ERROR, "negative strides");
  OK(tvjit_to_dlpack(reversed, (tvjit_export_options){.negative_strides = true}, &versioned));
  OK(tvjit_update(DO(from_dlpack, versioned), "add", tvjit_int(1)));

  struct DLManagedTensor* legacy = NULL;
  OK(tvjit_to_legacy_dlpack(reversed, (tvjit_export_options){0}, &legacy));
  FAILS(tvjit_assign(DO(from_legacy_dlpack, legacy, true), tvjit_int(0)), TVJIT_VALUE_ERROR, "read-only");
  EXPECT(DO(from_dltensor, legacy, true), D(3), 3, 2, 1);  // It begins with its DLTensor.

  // The test would leak this if a failure did not take it over.
  OK(tvjit_to_dlpack(reversed, (tvjit_export_options){0}, &versioned));
  FAILS(tvjit_from_dlpack(versioned, NULL), TVJIT_VALUE_ERROR, "null");
}

static tvjit_status scale(void* context, tvjit_tensor* const* arguments, size_t count,
                          tvjit_tensor** results) {
  ++((Counts*)context)->calls;
  if (count != 2) return TVJIT_TYPE_ERROR;
  const tvjit_operand operands[] = {tvjit_of(arguments[0]), tvjit_of(arguments[1])};
  return tvjit_apply("multiply", operands, 2, results);
}

void test_function(tvjit_device device) {
  Counts counts = {0};
  tvjit_function* function = NULL;
  OK(tvjit_function_new(scale, 1, device, count_release, &counts, &function));
  tvjit_tensor* output = DO(empty, TVJIT_I64, D(3), device);
  tvjit_operand arguments[] = {tvjit_of(DO(input, TVJIT_I64, D(3), device)), tvjit_int(2)};
  size_t scratch_bytes = 1;
  OK(tvjit_function_prepare(function, arguments, 2, &output, 1, &scratch_bytes));
  CHECK(scratch_bytes == 0);
  arguments[0] = tvjit_of(counting(D(3), device));
  OK(tvjit_function_call(function, arguments, 2, &output, 1, NULL));
  EXPECT(output, D(3), 0, 2, 4);
  CHECK(counts.calls == 1);
  arguments[1] = tvjit_int(5);
  OK(tvjit_function_run(function, arguments, 2, &output, 1));
  EXPECT(keep(output), D(3), 0, 5, 10);

  FAILS(tvjit_function_run(function, arguments, 2, NULL, 0), TVJIT_VALUE_ERROR, "places for 0");
  FAILS(tvjit_function_run(function, arguments, 1, &output, 1), TVJIT_TYPE_ERROR, "the body returned");
  arguments[1] = tvjit_of(counting(D(2), device));
  FAILS(tvjit_function_run(function, arguments, 2, &output, 1), TVJIT_VALUE_ERROR, "multiply");
  CHECK(counts.releases == 0);
  tvjit_function_free(function);
  CHECK(counts.releases == 1);
}

void test_program(tvjit_device device) {
  tvjit_program* program = NULL;
  FAILS(tvjit_program_parse("output(y)", "a.tv", &program), TVJIT_VALUE_ERROR, "a.tv:1:8");
  OK(tvjit_program_parse("x = input(i64, [2, 3]); output(x.T)", "a.tv", &program));
  tvjit_ports ports;
  OK(tvjit_program_ports(program, &ports));
  CHECK(ports.input_count == 1 && strcmp(ports.inputs[0].name, "x") == 0 &&
        ports.inputs[0].dtype == TVJIT_I64);
  CHECK(ports.output_count == 1 && ports.outputs[0].shape.data[0] == 3);

  tvjit_tensor *x = counting(D(2, 3), device), *y = NULL;
  OK(tvjit_program_record(program, &x, 1, &y, 1));
  EXPECT(keep(y), D(3, 2), 0, 3, 1, 4, 2, 5);
  char* text = NULL;
  OK(tvjit_dump(&y, 1, "cuda", "sm_80", &text));
  CHECK(strstr(text, "__global__"));
  tvjit_string_free(text);
  OK(tvjit_program_dump(program, "graph", NULL, &text));
  CHECK(strstr(text, "x = input("));
  tvjit_string_free(text);

  tvjit_function* function = NULL;
  OK(tvjit_program_function(program, device, &function));
  tvjit_program_free(program);
  OK(tvjit_function_run(function, (tvjit_operand[]){tvjit_of(x)}, 1, &y, 1));
  tvjit_function_free(function);
  EXPECT(keep(y), D(3, 2), 0, 3, 1, 4, 2, 5);
}

void test_device(tvjit_device device) {
  tvjit_device parsed, best;
  OK(tvjit_device_parse("cuda:3", &parsed));
  OK(tvjit_device_best(&best));
  CHECK(parsed.kind == TVJIT_CUDA && parsed.index == 3 && best.kind >= device.kind);
  char* description = NULL;
  OK(tvjit_device_description(device, &description));
  CHECK(*description != '\0' && strchr(tvjit_version(), '.'));
  tvjit_string_free(description);

  void *const per_thread_stream = (void*)2, *current = NULL;
  tvjit_stream_scope* scope = NULL;
  OK(tvjit_stream_scope_new(device, per_thread_stream, false, &scope));
  OK(tvjit_current_stream(device, &current));
  CHECK(current == (device.kind == TVJIT_CUDA ? per_thread_stream : NULL));
  EXPECT(DO(flip_all, counting(D(2), device)), D(2), 1, 0);
  tvjit_stream_scope_free(scope);
  OK(tvjit_current_stream(device, &current));
  CHECK(current == NULL);
  OK(tvjit_poll_errors(device));
}

static void* allocate(void* context, size_t bytes, void* stream) {
  void* data = NULL;
  CHECK(stream == NULL && posix_memalign(&data, 64, bytes) == 0);
  ++((Counts*)context)->live;
  return data;
}

static void deallocate(void* context, void* data, size_t bytes, void* stream) {
  CHECK(stream == NULL && bytes > 0);
  --((Counts*)context)->live;
  free(data);
}

static void backwards(void* context, int64_t count, void (*task)(void*, int64_t), void* work) {
  ++((Counts*)context)->calls;
  while (count-- > 0) task(work, count);
}

void test_host_hooks(tvjit_device device) {
  Counts counts = {0};
  FAILS(tvjit_set_allocator(device, allocate, NULL, NULL, NULL), TVJIT_VALUE_ERROR, "deallocate is null");
  OK(tvjit_set_allocator(device, allocate, deallocate, count_release, &counts));
  OK(tvjit_set_parallel_for(backwards, count_release, &counts));
  tvjit_tensor* large = NULL;
  OK(tvjit_copy(DO(arange, 0, 1 << 21, 1, TVJIT_I64), &large));
  CHECK(counts.live == 1 && counts.calls > 0);
  OK(tvjit_set_allocator(device, NULL, NULL, NULL, NULL));
  OK(tvjit_set_parallel_for(NULL, NULL, NULL));
  CHECK(counts.releases == 1);  // The allocator still has memory to take back.

  tvjit_memory* memory = NULL;
  OK(tvjit_get_memory(large, false, &memory));
  tvjit_tensor_free(large);
  for (int64_t i = 0; i < 1 << 21; ++i) CHECK(((const int64_t*)memory->data)[i] == i);
  tvjit_memory_free(memory);
  CHECK(counts.live == 0 && counts.releases == 2);
}
