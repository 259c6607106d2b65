#pragma once

#include <string.h>

#include "tvjit/tvjit.h"

/// Ends the program, with the place and tvjit's last message, unless `holds`.
void check(bool holds, const char* text, const char* file, int line);
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == TVJIT_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(tvjit_last_error(), text))

/// Frees `x` when the test ends.
tvjit_tensor* keep(tvjit_tensor* x);

/// The result of `tvjit_<name>(...)`, which must succeed. Only one argument of a call may be another `DO`.
extern tvjit_tensor* result;
#define DO(name, ...) (OK(tvjit_##name(__VA_ARGS__, &result)), keep(result))

/// Whether `x` has this shape and, as integers, these elements.
bool holds(const tvjit_tensor* x, tvjit_dims shape, tvjit_dims elements);
#define D TVJIT_DIMS
#define EXPECT(x, shape, ...) CHECK(holds(x, shape, D(__VA_ARGS__)))

/// The `i64` elements 0, 1, 2, ... in memory.
tvjit_tensor* counting(tvjit_dims shape, tvjit_device device);

void test_views(tvjit_device device);
void test_pieces(tvjit_device device);
void test_elementwise(tvjit_device device);
void test_by_name(tvjit_device device);
void test_writes(tvjit_device device);
void test_errors(tvjit_device device);
void test_memory(tvjit_device device);
void test_dlpack(tvjit_device device);
void test_function(tvjit_device device);
void test_program(tvjit_device device);
void test_device(tvjit_device device);
void test_maps(tvjit_device device);
void test_kernel(tvjit_device device);
void test_host_hooks(tvjit_device device);
