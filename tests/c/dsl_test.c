#include "check.h"

static int64_t offset_at(const tvjit_map* map, tvjit_dims coordinate) {
  int64_t offset;
  OK(tvjit_map_at(map, coordinate, &offset));
  return offset;
}

static void test_map_of_a_chain(tvjit_device device) {
  tvjit_tensor* x = counting(D(2, 3), device);
  tvjit_map *map, *same, *back, *round_trip;
  tvjit_map_form* form;
  tvjit_dims shape;
  tvjit_span span;
  tvjit_width width;
  int32_t answer;
  OK(tvjit_map_of(DO(T, x), &map));
  OK(tvjit_map_shape(map, &shape));
  CHECK(shape.size == 2 && shape.data[0] == 3 && offset_at(map, D(2, 1)) == 5);
  FAILS(tvjit_map_at(map, D(3, 0), &span.first), TVJIT_INDEX_ERROR, "outside the shape [3, 2]");
  OK(tvjit_map_get_form(map, &form));
  CHECK(form->kind == TVJIT_MAP_VIEW && form->strides.data[0] == 1 && form->strides.data[1] == 3);
  tvjit_map_form_free(form);

  OK(tvjit_map_from_strides(D(3, 2), D(1, 3), 0, &same));
  OK(tvjit_map_equals(map, same, &answer));
  CHECK(answer == TVJIT_YES);
  OK(tvjit_map_overlaps_itself(map, &answer));
  CHECK(answer == TVJIT_NO);
  OK(tvjit_map_span(map, &span));
  CHECK(span.first == 0 && span.last == 5 && span.is_exact);
  OK(tvjit_map_vector_width(map, -1, 16, &width));
  CHECK(width.elements == 1 && width.is_exact);
  OK(tvjit_map_inverse(map, NULL, &back));
  OK(tvjit_map_then(map, back, &round_trip));
  EXPECT(DO(map_apply, map, x, tvjit_int(0)), D(3, 2), 0, 3, 1, 4, 2, 5);
  EXPECT(DO(map_apply, round_trip, x, tvjit_int(0)), D(3, 2), 0, 1, 2, 3, 4, 5);
  tvjit_map_free(map);
  tvjit_map_free(same);
  tvjit_map_free(back);
  tvjit_map_free(round_trip);
}

static tvjit_tensor* combine(const char* op, const tvjit_tensor* x, int64_t number) {
  const tvjit_operand operands[] = {tvjit_of(x), tvjit_int(number)};
  return DO(apply, op, operands, 2);
}

static void test_map_of_offsets(tvjit_device device) {
  tvjit_tensor* i = DO(coordinate, D(4), 0);
  tvjit_tensor* doubled = combine("multiply", i, 2);
  tvjit_map* map;
  tvjit_map_form* form;
  char* text;
  OK(tvjit_map_from_offsets(D(4), doubled, combine("less", i, 3), &map));
  CHECK(offset_at(map, D(2)) == 4 && offset_at(map, D(3)) == TVJIT_NONE);
  tvjit_tensor* x = counting(D(5), device);
  EXPECT(DO(map_apply, map, x, tvjit_int(-1)), D(4), 0, 2, 4, -1);

  OK(tvjit_map_get_form(map, &form));
  CHECK(form->kind == TVJIT_MAP_PIECEWISE && form->box_count == 2 && form->boxes[1].case_count == 0);
  CHECK(form->boxes[0].upper.data[0] == 3 && form->boxes[0].cases[0].guard_count == 0);
  const tvjit_map_node sum = form->nodes[form->boxes[0].cases[0].offset];
  CHECK(sum.kind == TVJIT_NODE_SUM && sum.operand_count == 1 && sum.coefficients[0] == 2);
  CHECK(form->nodes[sum.operands[0]].kind == TVJIT_NODE_AXIS);
  tvjit_map_form_free(form);

  OK(tvjit_map_source(map, TVJIT_LANGUAGE_PYTHON, "evens", false, &text));
  CHECK(strstr(text, "def evens(i0):"));
  tvjit_string_free(text);
  FAILS(tvjit_map_source(map, 7, "evens", false, &text), TVJIT_VALUE_ERROR, "7 is not a language");
  tvjit_map_free(map);
}

void test_maps(tvjit_device device) {
  test_map_of_a_chain(device);
  test_map_of_offsets(device);
}

void test_kernel(tvjit_device device) {
  const char* source =
      "template <class X> __device__ void shift(tvjit::FullTensorWrap<long long, 2> out, X x, int by) {\n"
      "  *out.ptr(blockIdx.y, threadIdx.x) = x(blockIdx.y, threadIdx.x) + by;\n"
      "}";
  tvjit_tensor* out = DO(empty, TVJIT_I64, D(3, 2), device);
  tvjit_tensor* x = counting(D(2, 3), device);
  tvjit_tensor* turned = DO(T, x);
  const tvjit_kernel_argument arguments[] = {{tvjit_of(out), TVJIT_AS_WRITABLE},
                                             {tvjit_of(turned), TVJIT_AS_INLINE},
                                             {tvjit_int(10), TVJIT_AS_INLINE}};
  const tvjit_launch_options options = {D(1, 3), D(2), 0};
  tvjit_kernel* kernel;
  char* text;
  OK(tvjit_kernel_new(source, "shift", "shift.cu", &kernel));
  OK(tvjit_kernel_source(kernel, arguments, 3, &text));
  CHECK(strstr(text, source));
  tvjit_string_free(text);
  if (device.kind == TVJIT_CUDA) {
    OK(tvjit_kernel_launch(kernel, options, arguments, 3));
    EXPECT(out, D(3, 2), 10, 13, 11, 14, 12, 15);
  } else {
    FAILS(tvjit_kernel_launch(kernel, options, arguments, 3), TVJIT_VALUE_ERROR, "one is on cpu");
  }
  tvjit_kernel_free(kernel);
}
