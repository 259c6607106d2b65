// Each call must hand its arguments to the right operation, in the right order. What those compute is tested
// elsewhere.
#include "check.h"

static tvjit_tensor* list(int64_t a, int64_t b) {
  const tvjit_operand numbers[] = {tvjit_int(a), tvjit_int(b)};
  return DO(constant, TVJIT_I64, D(2), numbers, 2);
}

void test_views(tvjit_device device) {
  const tvjit_tensor* x = counting(D(2, 3), device);
  const tvjit_tensor* deep = DO(unsqueeze, x, D(0));
  const tvjit_subscript subscripts[] = {{TVJIT_BY_NEW_AXIS},
                                        {TVJIT_BY_INDEX, -1},
                                        {TVJIT_BY_ELLIPSIS},
                                        {TVJIT_BY_SLICE, TVJIT_NONE, TVJIT_NONE, -2}};
  EXPECT(DO(index, x, subscripts, 4), D(1, 2), 5, 3);
  EXPECT(DO(slice, x, 1, 1, TVJIT_NONE, 1), D(2, 2), 1, 2, 4, 5);
  EXPECT(DO(narrow, x, 1, tvjit_int(0), 2), D(2, 2), 0, 1, 3, 4);
  EXPECT(DO(reshape, x, D(3, -1)), D(3, 2), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(flatten, x), D(6), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(permute, deep, D(2, 0, 1)), D(3, 1, 2), 0, 3, 1, 4, 2, 5);
  EXPECT(DO(transpose, deep, 0, 1), D(2, 1, 3), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(T, deep), D(3, 2, 1), 0, 3, 1, 4, 2, 5);
  EXPECT(DO(mT, deep), D(1, 3, 2), 0, 3, 1, 4, 2, 5);
  EXPECT(DO(moveaxis, deep, D(0), D(2)), D(2, 3, 1), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(squeeze, DO(unsqueeze, x, D(0, 3)), D(0)), D(2, 3, 1), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(squeeze_all, deep), D(2, 3), 0, 1, 2, 3, 4, 5);
  EXPECT(DO(flip, x, D(0)), D(2, 3), 3, 4, 5, 0, 1, 2);
  EXPECT(DO(flip_all, x), D(2, 3), 5, 4, 3, 2, 1, 0);
  EXPECT(DO(diagonal, x, 1, 0, 1), D(2), 1, 5);
  EXPECT(DO(as_strided, x, D(2), D(3), 1), D(2), 1, 4);
  EXPECT(DO(windows, counting(D(5), device), 0, 3, 2), D(2, 3), 0, 1, 2, 2, 3, 4);
  const char* const names[] = {"b"};
  EXPECT(DO(rearrange, counting(D(6), device), "(a b) -> b a", names, D(3)), D(3, 2), 0, 3, 1, 4, 2, 5);

  const tvjit_tensor* pair = counting(D(1, 2), device);
  EXPECT(DO(broadcast_to, pair, D(2, 2)), D(2, 2), 0, 1, 0, 1);
  EXPECT(DO(tile, pair, D(1, 2)), D(1, 4), 0, 1, 0, 1);
  EXPECT(DO(repeat, pair, 2, 0), D(2, 2), 0, 1, 0, 1);
  EXPECT(DO(repeat, pair, 2, TVJIT_NONE), D(4), 0, 0, 1, 1);
}

void test_pieces(tvjit_device device) {
  tvjit_tensor* x = counting(D(3), device);
  tvjit_tensor* parts[] = {x, DO(arange, 9, 3, -2, TVJIT_I64)};
  EXPECT(DO(pad, x, D(1), D(2), TVJIT_PAD_CONSTANT, tvjit_int(7)), D(6), 7, 0, 1, 2, 7, 7);
  EXPECT(DO(pad, x, D(1), D(2), TVJIT_PAD_REFLECT, tvjit_int(0)), D(6), 1, 0, 1, 2, 1, 0);
  EXPECT(DO(roll, x, D(1), D(0)), D(3), 2, 0, 1);
  EXPECT(DO(concat, parts, 2, 0), D(6), 0, 1, 2, 9, 7, 5);
  EXPECT(DO(stack, parts, 2, 1), D(3, 2), 0, 9, 1, 7, 2, 5);

  const tvjit_subscript by_tensor = {.kind = TVJIT_BY_TENSOR, .tensor = list(2, 0)};
  EXPECT(DO(index, x, &by_tensor, 1), D(2), 2, 0);
  EXPECT(DO(take, x, list(2, 5), TVJIT_NONE, TVJIT_TAKE_FILL, tvjit_int(8)), D(2), 2, 8);
  EXPECT(DO(take_along_axis, x, list(1, 0), -1), D(2), 1, 0);
  EXPECT(DO(put, x, list(2, 5), tvjit_int(8), (tvjit_put_options){.mode = TVJIT_PUT_DROP}), D(3), 0, 1, 8);
  EXPECT(DO(put, x, list(1, 1), tvjit_int(8), (tvjit_put_options){.add = true}), D(3), 0, 17, 2);
}

void test_elementwise(tvjit_device device) {
  const tvjit_tensor* x = counting(D(3), device);
  const tvjit_operand operands[] = {tvjit_of(x), tvjit_int(7), tvjit_of(x)};
  EXPECT(DO(apply, "subtract", operands, 2), D(3), -7, -6, -5);
  EXPECT(DO(apply, "where", operands, 3), D(3), 0, 7, 7);
  EXPECT(DO(apply, "multiply", (tvjit_operand[]){tvjit_of(x), tvjit_float(2.5)}, 2), D(3), 0, 2, 5);
  EXPECT(DO(clip, tvjit_of(x), tvjit_int(1), tvjit_int(9)), D(3), 1, 1, 2);
  EXPECT(DO(bitcast, x, TVJIT_I32), D(6), 0, 0, 1, 0, 2, 0);
  EXPECT(DO(full, TVJIT_U64, D(1), (tvjit_operand){TVJIT_IS_UINT, -1}), D(1), -1);
  EXPECT(DO(full, TVJIT_I8, D(1), (tvjit_operand){TVJIT_IS_BOOL, 5}), D(1), 1);

  tvjit_dtype promoted = TVJIT_BOOL;
  OK(tvjit_promote(TVJIT_U8, TVJIT_I8, &promoted));
  CHECK(promoted == TVJIT_I16);

  const char* name = NULL;
  size_t arity = 0;
  for (size_t position = 0; position < tvjit_op_count(); ++position) {
    OK(tvjit_op_at(position, &name, &arity));
    DO(apply, name, operands, arity);
    FAILS(tvjit_apply(name, operands, arity - 1, &result), TVJIT_TYPE_ERROR, name);
  }
  FAILS(tvjit_op_at(tvjit_op_count(), &name, &arity), TVJIT_INDEX_ERROR, "there is no operation");
}

#define ARGS(...) \
  (tvjit_argument[]){__VA_ARGS__}, sizeof((tvjit_argument[]){__VA_ARGS__}) / sizeof(tvjit_argument)
#define CALL(name, ...) (OK(tvjit_call(name, ARGS(__VA_ARGS__), &result, 1)), keep(result))

void test_by_name(tvjit_device device) {
  tvjit_tensor* row = counting(D(3), device);
  const tvjit_argument x = {.operand = tvjit_of(row)}, one = {.operand = tvjit_int(1)};
  const tvjit_argument none = {.kind = TVJIT_ARG_NONE}, both[] = {x, x};
  EXPECT(CALL("repeat", x, {.kind = TVJIT_ARG_INTEGERS, .integers = D(2, 0, 1)}), D(3), 0, 0, 2);
  EXPECT(CALL("reshape", x, one, {.operand = tvjit_int(-1)}), D(1, 3), 0, 1, 2);
  EXPECT(CALL("T", x), D(3), 0, 1, 2);
  EXPECT(CALL("pad", x, one, {"mode", TVJIT_ARG_TEXT, .text = "wrap"}), D(5), 2, 0, 1, 2, 0);
  EXPECT(CALL("stack", {.kind = TVJIT_ARG_LIST, .items = both, .count = 2}, one), D(3, 2), 0, 0, 1, 1, 2, 2);
  EXPECT(CALL("bitcast", x, {.kind = TVJIT_ARG_DTYPE, .dtype = TVJIT_I32}), D(6), 0, 0, 1, 0, 2, 0);
  EXPECT(CALL("clip", x, none, one), D(3), 0, 1, 1);
  EXPECT(CALL("multiply", x, {.operand = tvjit_float(2.5)}), D(3), 0, 2, 5);
  EXPECT(CALL("sum", x, none, {"keepdims", .operand = {TVJIT_IS_BOOL, 1}}), D(1), 3);
  EXPECT(CALL("einsum", {.kind = TVJIT_ARG_TEXT, .text = "i,j->i"}, x, x), D(3), 0, 3, 6);

  tvjit_tensor* parts[3] = {NULL};
  FAILS(tvjit_call("unstack", &x, 1, parts, 2), TVJIT_VALUE_ERROR, "3 results, but places for 2");
  CHECK(!parts[0]);
  OK(tvjit_call("unstack", &x, 1, parts, 3));
  for (int k = 0; k < 3; ++k) EXPECT(DO(flatten, keep(parts[k])), D(1), k);

  OK(tvjit_call("split", ARGS(x, {.kind = TVJIT_ARG_INTEGERS, .integers = D(1)}), parts, 2));
  EXPECT(keep(parts[0]), D(1), 0);
  EXPECT(keep(parts[1]), D(2), 1, 2);

  FAILS(tvjit_call("put_in_place", ARGS(x, one, {.operand = tvjit_int(9)}), parts, 1), TVJIT_VALUE_ERROR,
        "0 results");
  OK(tvjit_call("put_add_in_place", ARGS(x, one, {.operand = tvjit_int(7)}), NULL, 0));
  EXPECT(row, D(3), 0, 8, 2);

  const tvjit_argument loop = {.kind = TVJIT_ARG_LIST, .items = &loop, .count = 1};
  FAILS(tvjit_call("stack", &loop, 1, parts, 1), TVJIT_VALUE_ERROR, "nested");
  FAILS(tvjit_call("permte", &x, 1, parts, 1), TVJIT_VALUE_ERROR, "did you mean x.permute(*axes)");
  FAILS(tvjit_call("windows", ARGS(x, one), parts, 1), TVJIT_TYPE_ERROR, "`size` is missing");
  FAILS(tvjit_call("astype", ARGS(x, one), parts, 1), TVJIT_TYPE_ERROR, "takes a type");
  FAILS(tvjit_call("flip", ARGS(x, {.kind = 99}), parts, 1), TVJIT_VALUE_ERROR, "kind of argument");
}

void test_writes(tvjit_device device) {
  tvjit_tensor* x = counting(D(3), device);
  OK(tvjit_assign(DO(retain, x), tvjit_of(DO(flip_all, x))));
  EXPECT(x, D(3), 2, 1, 0);
  const tvjit_subscript second = {TVJIT_BY_INDEX, 1};
  OK(tvjit_assign_at(x, &second, 1, tvjit_int(5), TVJIT_PUT_RAISE, false));
  OK(tvjit_update(x, "subtract", tvjit_int(1)));
  EXPECT(x, D(3), 1, 4, -1);
  OK(tvjit_put_in_place(x, list(0, 0), tvjit_int(3), (tvjit_put_options){.add = true}));
  OK(tvjit_put_in_place(x, list(2, 9), tvjit_int(6), (tvjit_put_options){.mode = TVJIT_PUT_DROP}));
  EXPECT(x, D(3), 7, 4, 6);
}

void test_errors(tvjit_device device) {
  tvjit_tensor* x = counting(D(3), device);
  tvjit_tensor* out = x;
  int64_t values[3];
  FAILS(tvjit_reshape(x, D(2, 2), &out), TVJIT_VALUE_ERROR, "reshape");
  FAILS(tvjit_flip(x, D(1), &out), TVJIT_AXIS_ERROR, "axis 1");
  FAILS(tvjit_transpose(x, 0, INT64_C(1) << 32, &out), TVJIT_AXIS_ERROR, "4294967296");
  FAILS(tvjit_full(TVJIT_U8, D(1), tvjit_int(256), &out), TVJIT_OVERFLOW_ERROR, "256");
  FAILS(tvjit_full(TVJIT_U8, D(1), tvjit_of(x), &out), TVJIT_TYPE_ERROR, "must be a number");
  FAILS(tvjit_to(x, (tvjit_device){TVJIT_CUDA, 99}, &out), TVJIT_DEVICE_ERROR, "cuda:99");
  FAILS(tvjit_empty(TVJIT_U8, D(INT64_C(1) << 50), device, &out), TVJIT_MEMORY_ERROR, "cannot allocate");
  FAILS(tvjit_astype(x, TVJIT_C128 + 1, &out), TVJIT_VALUE_ERROR, "is not a type");
  FAILS(tvjit_pad(x, D(1), D(1), -1, tvjit_int(0), &out), TVJIT_VALUE_ERROR, "is not a mode");
  FAILS(tvjit_pad(x, D(1), D(1, 1), 0, tvjit_int(0), &out), TVJIT_VALUE_ERROR, "widths");
  FAILS(tvjit_apply("plus", NULL, 0, &out), TVJIT_VALUE_ERROR, "'plus'");
  FAILS(tvjit_reshape(x, (tvjit_dims){NULL, 1}, &out), TVJIT_VALUE_ERROR, "tvjit_reshape: an array is null");
  FAILS(tvjit_assign(x, tvjit_of(NULL)), TVJIT_VALUE_ERROR, "a tensor is null");
  FAILS(tvjit_stack(&x, (size_t)-1, 0, &out), TVJIT_VALUE_ERROR, "too long");
  FAILS(tvjit_to_host(x, values, sizeof values - 1), TVJIT_VALUE_ERROR, "do not fit");
  FAILS(tvjit_to_host(x, NULL, sizeof values), TVJIT_VALUE_ERROR, "is null");
  CHECK(out == x);

  const tvjit_tensor* stray = DO(take, x, counting(D(4), device), 0, TVJIT_TAKE_RAISE, tvjit_int(0));
  FAILS(tvjit_to_host(DO(slice, stray, 0, 1, 4, 1), values, sizeof values), TVJIT_INDEX_ERROR, "3");
}
