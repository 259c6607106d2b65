// The C API, in C99. Each call means what its namesake in the C++ headers does.
//
// A call returns a status, and writes its `out` only if it succeeds. Every handle that it gives is the
// caller's to free, in any order. No pointer may be null, except that of an empty array, a `context`, a
// `release`, a stream, what is given to a `_free`, and where a comment says so. A `release(context)` is
// called once, on any thread, when tvjit has no more need of what came with it, even if the call fails.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tvjit/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// Errors

/// One for each exception of "tvjit/error.h". A null pointer or an unknown constant is a value error.
typedef int32_t tvjit_status;
enum {
  TVJIT_OK,
  TVJIT_VALUE_ERROR,
  TVJIT_AXIS_ERROR,
  TVJIT_INDEX_ERROR,
  TVJIT_TYPE_ERROR,
  TVJIT_OVERFLOW_ERROR,
  TVJIT_DEVICE_ERROR,
  TVJIT_MEMORY_ERROR,
  TVJIT_INTERNAL_ERROR
};

/// The message of this thread's last failure, valid until its next.
TVJIT_API const char* tvjit_last_error(void);
TVJIT_API const char* tvjit_version(void);

// Values

typedef struct tvjit_tensor tvjit_tensor;
typedef struct tvjit_function tvjit_function;
typedef struct tvjit_program tvjit_program;
typedef struct tvjit_stream_scope tvjit_stream_scope;
typedef void (*tvjit_release)(void* context);

typedef int32_t tvjit_dtype;
// clang-format off
enum { TVJIT_BOOL, TVJIT_I8, TVJIT_I16, TVJIT_I32, TVJIT_I64, TVJIT_U8, TVJIT_U16, TVJIT_U32, TVJIT_U64,
       TVJIT_F16, TVJIT_BF16, TVJIT_F32, TVJIT_F64, TVJIT_F8E4M3, TVJIT_F8E5M2, TVJIT_C64, TVJIT_C128 };
// clang-format on
enum { TVJIT_PAD_CONSTANT, TVJIT_PAD_EDGE, TVJIT_PAD_REFLECT, TVJIT_PAD_SYMMETRIC, TVJIT_PAD_WRAP };
enum { TVJIT_TAKE_RAISE, TVJIT_TAKE_WRAP, TVJIT_TAKE_CLIP, TVJIT_TAKE_FILL };
enum { TVJIT_PUT_RAISE, TVJIT_PUT_DROP };

/// Python's `None`, for a slice's bound, or the axis of `tvjit_repeat` and `tvjit_take`.
#define TVJIT_NONE INT64_MIN

enum { TVJIT_CPU, TVJIT_CUDA };
typedef struct tvjit_device {
  int32_t kind;
  int32_t index;
} tvjit_device;

/// Extents, strides or axes. In C, `TVJIT_DIMS(2, 3)` makes some.
typedef struct tvjit_dims {
  const int64_t* data;
  size_t size;
} tvjit_dims;
#define TVJIT_DIMS(...) \
  ((tvjit_dims){(const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

/// A tensor, or a number that takes the type of the tensor beside it.
enum { TVJIT_IS_INT, TVJIT_IS_UINT, TVJIT_IS_BOOL, TVJIT_IS_FLOAT, TVJIT_IS_TENSOR };
typedef struct tvjit_operand {
  int32_t kind;
  int64_t integer;  ///< Also the bits of an unsigned integer, and a boolean.
  double real;
  const tvjit_tensor* tensor;
} tvjit_operand;

// NOLINTBEGIN(modernize-use-nullptr)
static inline tvjit_operand tvjit_int(int64_t value) {
  const tvjit_operand operand = {TVJIT_IS_INT, value, 0, NULL};
  return operand;
}
static inline tvjit_operand tvjit_float(double value) {
  const tvjit_operand operand = {TVJIT_IS_FLOAT, 0, value, NULL};
  return operand;
}
// NOLINTEND(modernize-use-nullptr)
static inline tvjit_operand tvjit_of(const tvjit_tensor* tensor) {
  const tvjit_operand operand = {TVJIT_IS_TENSOR, 0, 0, tensor};
  return operand;
}

/// One item between the brackets of `x[...]`. An index is in `start`.
enum { TVJIT_BY_INDEX, TVJIT_BY_SLICE, TVJIT_BY_NEW_AXIS, TVJIT_BY_ELLIPSIS, TVJIT_BY_TENSOR };
typedef struct tvjit_subscript {
  int32_t kind;
  int64_t start, stop, step;
  const tvjit_tensor* tensor;
} tvjit_subscript;

typedef struct tvjit_put_options {
  int64_t axis;
  int32_t mode;
  bool unique;
  bool add;  ///< As `put_add`.
} tvjit_put_options;

typedef struct tvjit_memory {
  void* data;  ///< The element at coordinate zero.
  tvjit_dtype dtype;
  tvjit_dims shape;
  tvjit_dims strides;  ///< In elements. None means row-major.
  tvjit_device device;
  bool read_only;
} tvjit_memory;

typedef struct tvjit_info {
  tvjit_dtype dtype;
  tvjit_dims shape;  ///< Valid as long as the handle.
  int64_t size;
  tvjit_device device;
  bool is_evaluated;
} tvjit_info;

// Sources

TVJIT_API tvjit_status tvjit_empty(tvjit_dtype dtype, tvjit_dims shape, tvjit_device device,
                                   tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_input(tvjit_dtype dtype, tvjit_dims shape, tvjit_device device,
                                   tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_borrow(tvjit_memory memory, tvjit_release release, void* context,
                                    tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_from_host(const void* data, tvjit_dtype dtype, tvjit_dims shape,
                                       tvjit_device device, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_arange(int64_t start, int64_t stop, int64_t step, tvjit_dtype dtype,
                                    tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_full(tvjit_dtype dtype, tvjit_dims shape, tvjit_operand number,
                                  tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_constant(tvjit_dtype dtype, tvjit_dims shape, const tvjit_operand* numbers,
                                      size_t count, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_load_npy(const char* path, tvjit_tensor** out);

/// Another handle to the same tensor.
TVJIT_API tvjit_status tvjit_retain(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API void tvjit_tensor_free(tvjit_tensor* x);
TVJIT_API tvjit_status tvjit_get_info(const tvjit_tensor* x, tvjit_info* out);

// Views

TVJIT_API tvjit_status tvjit_index(const tvjit_tensor* x, const tvjit_subscript* subscripts, size_t count,
                                   tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_slice(const tvjit_tensor* x, int64_t axis, int64_t start, int64_t stop,
                                   int64_t step, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_narrow(const tvjit_tensor* x, int64_t axis, tvjit_operand start, int64_t length,
                                    tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_reshape(const tvjit_tensor* x, tvjit_dims shape, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_flatten(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_permute(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_transpose(const tvjit_tensor* x, int64_t a, int64_t b, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_T(const tvjit_tensor* x, tvjit_tensor** out);   // NOLINT(*-naming)
TVJIT_API tvjit_status tvjit_mT(const tvjit_tensor* x, tvjit_tensor** out);  // NOLINT(*-naming)
TVJIT_API tvjit_status tvjit_moveaxis(const tvjit_tensor* x, tvjit_dims source, tvjit_dims destination,
                                      tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_squeeze(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_squeeze_all(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_unsqueeze(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_broadcast_to(const tvjit_tensor* x, tvjit_dims shape, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_flip(const tvjit_tensor* x, tvjit_dims axes, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_flip_all(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_diagonal(const tvjit_tensor* x, int64_t offset, int64_t axis1, int64_t axis2,
                                      tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_windows(const tvjit_tensor* x, int64_t axis, int64_t size, int64_t step,
                                     tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_tile(const tvjit_tensor* x, tvjit_dims counts, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_repeat(const tvjit_tensor* x, int64_t count, int64_t axis, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_as_strided(const tvjit_tensor* x, tvjit_dims shape, tvjit_dims strides,
                                        int64_t offset, tvjit_tensor** out);
/// There is one name for each extent.
TVJIT_API tvjit_status tvjit_rearrange(const tvjit_tensor* x, const char* pattern, const char* const* names,
                                       tvjit_dims extents, tvjit_tensor** out);

// Pieces, gathers and scatters

TVJIT_API tvjit_status tvjit_pad(const tvjit_tensor* x, tvjit_dims before, tvjit_dims after, int32_t mode,
                                 tvjit_operand number, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_roll(const tvjit_tensor* x, tvjit_dims shifts, tvjit_dims axes,
                                  tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_concat(tvjit_tensor* const* parts, size_t count, int64_t axis,
                                    tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_stack(tvjit_tensor* const* parts, size_t count, int64_t axis,
                                   tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_take(const tvjit_tensor* x, const tvjit_tensor* index, int64_t axis,
                                  int32_t mode, tvjit_operand fill, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_take_along_axis(const tvjit_tensor* x, const tvjit_tensor* index, int64_t axis,
                                             tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_put(const tvjit_tensor* x, const tvjit_tensor* index, tvjit_operand values,
                                 tvjit_put_options options, tvjit_tensor** out);

// Elementwise operations

/// `op` is a name from the table in "tvjit/op.h", such as "add", "sqrt" or "where".
TVJIT_API tvjit_status tvjit_apply(const char* op, const tvjit_operand* operands, size_t count,
                                   tvjit_tensor** out);
/// That table, from which to generate bindings.
TVJIT_API size_t tvjit_op_count(void);
TVJIT_API tvjit_status tvjit_op_at(size_t position, const char** name, size_t* arity);
TVJIT_API tvjit_status tvjit_clip(tvjit_operand x, tvjit_operand low, tvjit_operand high, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_astype(const tvjit_tensor* x, tvjit_dtype dtype, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_bitcast(const tvjit_tensor* x, tvjit_dtype dtype, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_promote(tvjit_dtype a, tvjit_dtype b, tvjit_dtype* out);

// Any operation by name

/// The `kind` says which field is read. A zeroed argument is the operand 0, given by position.
enum {
  TVJIT_ARG_OPERAND,
  TVJIT_ARG_NONE,
  TVJIT_ARG_TEXT,
  TVJIT_ARG_DTYPE,
  TVJIT_ARG_INTEGERS,
  TVJIT_ARG_LIST
};
typedef struct tvjit_argument {
  const char* keyword;  ///< Null for one that is given by position.
  int32_t kind;
  tvjit_operand operand;
  const char* text;
  tvjit_dtype dtype;
  tvjit_dims integers;
  const struct tvjit_argument* items;  ///< With `count`, a list.
  size_t count;
} tvjit_argument;

/// Calls an operation of docs/reference.md, such as "repeat". The tensor of a method is its first argument.
/// `result_count` must be the number of tensors that it gives.
TVJIT_API tvjit_status tvjit_call(const char* name, const tvjit_argument* arguments, size_t count,
                                  tvjit_tensor** results, size_t result_count);

// Writes

TVJIT_API tvjit_status tvjit_assign(tvjit_tensor* x, tvjit_operand values);
TVJIT_API tvjit_status tvjit_assign_at(tvjit_tensor* x, const tvjit_subscript* subscripts, size_t count,
                                       tvjit_operand values, int32_t mode, bool unique);
TVJIT_API tvjit_status tvjit_put_in_place(tvjit_tensor* x, const tvjit_tensor* index, tvjit_operand values,
                                          tvjit_put_options options);
TVJIT_API tvjit_status tvjit_update(tvjit_tensor* x, const char* op, tvjit_operand y);

// Evaluation

TVJIT_API tvjit_status tvjit_eval(tvjit_tensor* const* tensors, size_t count);
TVJIT_API tvjit_status tvjit_contiguous(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_copy(const tvjit_tensor* x, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_to(const tvjit_tensor* x, tvjit_device device, tvjit_tensor** out);
/// Fails unless `bytes` is enough for all the elements.
TVJIT_API tvjit_status tvjit_to_host(const tvjit_tensor* x, void* destination, size_t bytes);
TVJIT_API tvjit_status tvjit_save_npy(const char* path, const tvjit_tensor* x);
/// The result keeps the elements alive until it is freed.
TVJIT_API tvjit_status tvjit_get_memory(const tvjit_tensor* x, bool writable, tvjit_memory** out);
TVJIT_API void tvjit_memory_free(tvjit_memory* memory);

// DLPack

struct DLManagedTensor;
struct DLManagedTensorVersioned;

enum { TVJIT_COPY_IF_NEEDED, TVJIT_COPY_ALWAYS, TVJIT_COPY_NEVER };
/// All zeros are the defaults.
typedef struct tvjit_export_options {
  bool has_stream;
  void* stream;
  int32_t copy;
  bool read_only;
  bool negative_strides;
} tvjit_export_options;

/// These two take over `managed`, even if they fail.
TVJIT_API tvjit_status tvjit_from_dlpack(struct DLManagedTensorVersioned* managed, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_from_legacy_dlpack(struct DLManagedTensor* managed, bool read_only,
                                                tvjit_tensor** out);
/// Borrows the memory of a `DLTensor`.
TVJIT_API tvjit_status tvjit_from_dltensor(const void* dltensor, bool read_only, tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_to_dlpack(const tvjit_tensor* x, tvjit_export_options options,
                                       struct DLManagedTensorVersioned** out);
TVJIT_API tvjit_status tvjit_to_legacy_dlpack(const tvjit_tensor* x, tvjit_export_options options,
                                              struct DLManagedTensor** out);

// Functions

/// Borrows `arguments`, and fills `results` with new handles, which tvjit frees: to return an argument,
/// retain it. Any status but TVJIT_OK becomes that of the call which ran the body.
typedef tvjit_status (*tvjit_body)(void* context, tvjit_tensor* const* arguments, size_t count,
                                   tvjit_tensor** results);

TVJIT_API tvjit_status tvjit_function_new(tvjit_body body, size_t result_count, tvjit_device device,
                                          tvjit_release release, void* context, tvjit_function** out);
TVJIT_API void tvjit_function_free(tvjit_function* function);
/// Gives new handles to results in fresh memory.
TVJIT_API tvjit_status tvjit_function_run(const tvjit_function* function, const tvjit_operand* arguments,
                                          size_t count, tvjit_tensor** results, size_t result_count);
/// Writes into `outputs`. `scratch` may be null.
TVJIT_API tvjit_status tvjit_function_call(const tvjit_function* function, const tvjit_operand* arguments,
                                           size_t count, tvjit_tensor* const* outputs, size_t output_count,
                                           tvjit_tensor* scratch);
TVJIT_API tvjit_status tvjit_function_prepare(const tvjit_function* function, const tvjit_operand* arguments,
                                              size_t count, tvjit_tensor* const* outputs, size_t output_count,
                                              size_t* scratch_bytes);

// Programs in the `.tv` text form, and dumps

typedef struct tvjit_port {
  const char* name;
  tvjit_dtype dtype;
  tvjit_dims shape;
} tvjit_port;

/// Valid as long as the program.
typedef struct tvjit_ports {
  const tvjit_port* inputs;
  size_t input_count;
  const tvjit_port* outputs;
  size_t output_count;
} tvjit_ports;

TVJIT_API tvjit_status tvjit_program_parse(const char* text, const char* file_name, tvjit_program** out);
TVJIT_API void tvjit_program_free(tvjit_program* program);
TVJIT_API tvjit_status tvjit_program_ports(const tvjit_program* program, tvjit_ports* out);
TVJIT_API tvjit_status tvjit_program_record(const tvjit_program* program, tvjit_tensor* const* inputs,
                                            size_t count, tvjit_tensor** results, size_t result_count);
TVJIT_API tvjit_status tvjit_program_function(const tvjit_program* program, tvjit_device device,
                                              tvjit_function** out);

/// `stage` is one of `tvjit-dump`'s, such as "summary" or "cuda". `arch` may be null, for the default GPU.
TVJIT_API tvjit_status tvjit_dump(tvjit_tensor* const* outputs, size_t count, const char* stage,
                                  const char* arch, char** out);
TVJIT_API tvjit_status tvjit_program_dump(const tvjit_program* program, const char* stage, const char* arch,
                                          char** out);
TVJIT_API void tvjit_string_free(char* text);

// Index maps

typedef struct tvjit_map tvjit_map;

enum { TVJIT_MAP_VIEW, TVJIT_MAP_STRIDED, TVJIT_MAP_PIECEWISE, TVJIT_MAP_GENERAL };
enum { TVJIT_NO, TVJIT_YES, TVJIT_UNKNOWN };
enum { TVJIT_LANGUAGE_C, TVJIT_LANGUAGE_CUDA, TVJIT_LANGUAGE_PYTHON };
// clang-format off
enum { TVJIT_NODE_AXIS, TVJIT_NODE_SUM, TVJIT_NODE_QUOTIENT, TVJIT_NODE_MINIMUM, TVJIT_NODE_AND,
       TVJIT_NODE_OR, TVJIT_NODE_XOR };
// clang-format on

/// These three are the parts of `MapExpressions`.
typedef struct tvjit_map_node {
  int32_t kind;
  int64_t number;
  const int* operands;
  const int64_t* coefficients;  ///< Of a sum alone.
  size_t operand_count;
} tvjit_map_node;

typedef struct tvjit_map_case {
  const int* guards;
  size_t guard_count;
  int offset;
} tvjit_map_case;

typedef struct tvjit_map_box {
  tvjit_dims lower, upper;
  const tvjit_map_case* cases;
  size_t case_count;
} tvjit_map_box;

typedef struct tvjit_map_form {
  int32_t kind;
  tvjit_dims extents, strides;  ///< With `offset`, the stride map of the first two kinds.
  int64_t offset;
  const tvjit_map_node* nodes;
  size_t node_count;
  const tvjit_map_box* boxes;
  size_t box_count;
} tvjit_map_form;

typedef struct tvjit_span {
  int64_t first, last;
  bool is_exact;
} tvjit_span;

typedef struct tvjit_width {
  int32_t elements;
  bool is_exact;
} tvjit_width;

TVJIT_API tvjit_status tvjit_map_of(const tvjit_tensor* chain, tvjit_map** out);
/// No strides means row-major.
TVJIT_API tvjit_status tvjit_map_from_strides(tvjit_dims shape, tvjit_dims strides, int64_t offset,
                                              tvjit_map** out);
/// `valid` may be null.
TVJIT_API tvjit_status tvjit_map_from_offsets(tvjit_dims shape, const tvjit_tensor* offsets,
                                              const tvjit_tensor* valid, tvjit_map** out);
/// One of `coordinates(shape)`.
TVJIT_API tvjit_status tvjit_coordinate(tvjit_dims shape, int64_t axis, tvjit_tensor** out);
TVJIT_API void tvjit_map_free(tvjit_map* map);

/// Valid as long as the map.
TVJIT_API tvjit_status tvjit_map_shape(const tvjit_map* map, tvjit_dims* out);
TVJIT_API tvjit_status tvjit_map_get_form(const tvjit_map* map, tvjit_map_form** out);
TVJIT_API void tvjit_map_form_free(tvjit_map_form* form);
/// Gives TVJIT_NONE where the map is invalid.
TVJIT_API tvjit_status tvjit_map_at(const tvjit_map* map, tvjit_dims coordinate, int64_t* out);
TVJIT_API tvjit_status tvjit_map_then(const tvjit_map* map, const tvjit_map* inner, tvjit_map** out);
/// `source` may be null.
TVJIT_API tvjit_status tvjit_map_inverse(const tvjit_map* map, const tvjit_dims* source, tvjit_map** out);
/// These two give TVJIT_NO, TVJIT_YES or TVJIT_UNKNOWN.
TVJIT_API tvjit_status tvjit_map_equals(const tvjit_map* map, const tvjit_map* other, int32_t* out);
TVJIT_API tvjit_status tvjit_map_overlaps_itself(const tvjit_map* map, int32_t* out);
TVJIT_API tvjit_status tvjit_map_span(const tvjit_map* map, tvjit_span* out);
TVJIT_API tvjit_status tvjit_map_vector_width(const tvjit_map* map, int64_t axis, int32_t most,
                                              tvjit_width* out);
TVJIT_API tvjit_status tvjit_map_apply(const tvjit_map* map, const tvjit_tensor* source, tvjit_operand fill,
                                       tvjit_tensor** out);
TVJIT_API tvjit_status tvjit_map_source(const tvjit_map* map, int32_t language, const char* name,
                                        bool any_batch, char** out);

// The caller's own CUDA kernels

typedef struct tvjit_kernel tvjit_kernel;

enum { TVJIT_AS_INLINE, TVJIT_AS_READABLE, TVJIT_AS_WRITABLE };
typedef struct tvjit_kernel_argument {
  tvjit_operand value;
  int32_t form;
} tvjit_kernel_argument;

typedef struct tvjit_launch_options {
  tvjit_dims grid, block;  ///< Along x, y and z. Those left out are 1.
  int32_t shared_bytes;
} tvjit_launch_options;

TVJIT_API tvjit_status tvjit_kernel_new(const char* source, const char* entry, const char* file_name,
                                        tvjit_kernel** out);
TVJIT_API void tvjit_kernel_free(tvjit_kernel* kernel);
TVJIT_API tvjit_status tvjit_kernel_launch(const tvjit_kernel* kernel, tvjit_launch_options options,
                                           const tvjit_kernel_argument* arguments, size_t count);
TVJIT_API tvjit_status tvjit_kernel_source(const tvjit_kernel* kernel, const tvjit_kernel_argument* arguments,
                                           size_t count, char** out);

// Devices, streams, memory and threads

TVJIT_API tvjit_status tvjit_device_parse(const char* text, tvjit_device* out);
TVJIT_API tvjit_status tvjit_device_best(tvjit_device* out);
TVJIT_API tvjit_status tvjit_device_description(tvjit_device device, char** out);
TVJIT_API tvjit_status tvjit_cuda_device_count(int32_t* out);
TVJIT_API tvjit_status tvjit_synchronize(tvjit_device device);
TVJIT_API tvjit_status tvjit_poll_errors(tvjit_device device);

/// Sends this thread's work to `stream` until the scope is freed, which this thread must do, innermost scope
/// first. `is_permanent` promises that the stream is never destroyed.
TVJIT_API tvjit_status tvjit_stream_scope_new(tvjit_device device, void* stream, bool is_permanent,
                                              tvjit_stream_scope** out);
TVJIT_API void tvjit_stream_scope_free(tvjit_stream_scope* scope);
TVJIT_API tvjit_status tvjit_current_stream(tvjit_device device, void** out);

/// As `Allocator::allocate` and `Allocator::release`.
typedef void* (*tvjit_allocate)(void* context, size_t bytes, void* stream);
typedef void (*tvjit_deallocate)(void* context, void* data, size_t bytes, void* stream);
/// Two null functions bring back tvjit's pool.
TVJIT_API tvjit_status tvjit_set_allocator(tvjit_device device, tvjit_allocate allocate,
                                           tvjit_deallocate deallocate, tvjit_release release, void* context);

/// Calls `task(work, i)` for each `i` in `[0, count)`, on any threads, and returns when all are done.
typedef void (*tvjit_parallel_for)(void* context, int64_t count, void (*task)(void* work, int64_t i),
                                   void* work);
/// A null function brings back tvjit's threads.
TVJIT_API tvjit_status tvjit_set_parallel_for(tvjit_parallel_for parallel_for, tvjit_release release,
                                              void* context);

typedef struct tvjit_stats {
  int64_t compiles, disk_hits, launches, allocations, live_bytes;
} tvjit_stats;
TVJIT_API tvjit_status tvjit_get_stats(tvjit_stats* out);

#ifdef __cplusplus
}
#endif
