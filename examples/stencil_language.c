// A small language for stencils over an image, lowered to tvjit through the C API. tvjit fuses a whole
// program into one kernel. Usage: stencil_language [cpu|cuda]
//
//   program = {letter "=" sum ";"} sum        The image is `x`.
//   sum     = product {("+" | "-") product}
//   product = factor {("*" | "/") factor}
//   factor  = number | "(" sum ")" | "|" sum "|" | letter ["[" integer "," integer "]"]
//
// `a[dy, dx]` is the neighbour at that distance, where the edge repeats.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "tvjit/tvjit.h"

enum { height = 12, width = 20, letters = 26 };

typedef struct {
  const char* next;
  tvjit_tensor* variables[letters];
} Parser;

static void check(tvjit_status status) {
  if (status == TVJIT_OK) return;
  fprintf(stderr, "%s\n", tvjit_last_error());
  exit(1);
}

static void require(const Parser* parser, bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "expected %s at \"%s\"\n", what, parser->next);
  exit(1);
}

static char peek(Parser* parser) {
  while (isspace(*parser->next)) ++parser->next;
  return *parser->next;
}

static bool accept(Parser* parser, char symbol) { return peek(parser) == symbol && ++parser->next; }

static double number(Parser* parser) {
  char* end;
  const double value = strtod(parser->next, &end);
  require(parser, end > parser->next, "a number");
  parser->next = end;
  return value;
}

/// Frees its operands. `b` is null for an operation that takes one.
static tvjit_tensor* apply(const char* op, tvjit_tensor* a, tvjit_tensor* b) {
  const tvjit_operand operands[] = {tvjit_of(a), tvjit_of(b)};
  tvjit_tensor* result;
  check(tvjit_apply(op, operands, b ? 2 : 1, &result));
  tvjit_tensor_free(a);
  tvjit_tensor_free(b);
  return result;
}

/// A neighbour is a slice of the padded image. Neither moves any data.
static tvjit_tensor* neighbour(const tvjit_tensor* image, int64_t dy, int64_t dx) {
  const tvjit_dims margin = TVJIT_DIMS(llabs(dy), llabs(dx));
  const int64_t top = llabs(dy) + dy, left = llabs(dx) + dx;
  const tvjit_subscript window[] = {{TVJIT_BY_SLICE, top, top + height, 1, NULL},
                                    {TVJIT_BY_SLICE, left, left + width, 1, NULL}};
  tvjit_tensor *padded, *result;
  check(tvjit_pad(image, margin, margin, TVJIT_PAD_EDGE, tvjit_int(0), &padded));
  check(tvjit_index(padded, window, 2, &result));
  tvjit_tensor_free(padded);
  return result;
}

static tvjit_tensor* variable(Parser* parser) {
  const tvjit_tensor* image = parser->variables[*parser->next - 'a'];
  require(parser, image, "a variable that has a value");
  ++parser->next;
  if (!accept(parser, '[')) return neighbour(image, 0, 0);
  const int64_t dy = (int64_t)number(parser);
  require(parser, accept(parser, ','), ",");
  const int64_t dx = (int64_t)number(parser);
  require(parser, accept(parser, ']'), "]");
  return neighbour(image, dy, dx);
}

static tvjit_tensor* sum(Parser* parser);

static tvjit_tensor* factor(Parser* parser) {
  tvjit_tensor* value;
  if (islower(peek(parser))) return variable(parser);
  if (accept(parser, '(')) {
    value = sum(parser);
    require(parser, accept(parser, ')'), ")");
  } else if (accept(parser, '|')) {
    value = apply("abs", sum(parser), NULL);
    require(parser, accept(parser, '|'), "|");
  } else {
    check(tvjit_full(TVJIT_F32, TVJIT_DIMS(height, width), tvjit_float(number(parser)), &value));
  }
  return value;
}

static tvjit_tensor* product(Parser* parser) {
  tvjit_tensor* value = factor(parser);
  for (char symbol; symbol = peek(parser), accept(parser, '*') || accept(parser, '/');)
    value = apply(symbol == '*' ? "multiply" : "divide", value, factor(parser));
  return value;
}

static tvjit_tensor* sum(Parser* parser) {
  tvjit_tensor* value = product(parser);
  for (char symbol; symbol = peek(parser), accept(parser, '+') || accept(parser, '-');)
    value = apply(symbol == '+' ? "add" : "subtract", value, product(parser));
  return value;
}

/// The lazy result of a program.
static tvjit_tensor* lower(const char* text, const tvjit_tensor* image) {
  Parser parser = {text, {NULL}};
  check(tvjit_retain(image, &parser.variables['x' - 'a']));
  while (islower(peek(&parser))) {
    const char* start = parser.next++;
    if (!accept(&parser, '=')) {
      parser.next = start;
      break;
    }
    tvjit_tensor* value = sum(&parser);
    require(&parser, accept(&parser, ';'), ";");
    tvjit_tensor_free(parser.variables[*start - 'a']);
    parser.variables[*start - 'a'] = value;
  }
  tvjit_tensor* result = sum(&parser);
  require(&parser, peek(&parser) == '\0', "the end");
  for (int k = 0; k < letters; ++k) tvjit_tensor_free(parser.variables[k]);
  return result;
}

static int clamp(int k, int extent) { return k < 0 ? 0 : k >= extent ? extent - 1 : k; }
static int pixel(int y, int x) { return (y * 31 + x * x * 7) % 64; }
static int blurred(int y, int x) {
  y = clamp(y, height);
  return pixel(y, clamp(x - 1, width)) + 2 * pixel(y, x) + pixel(y, clamp(x + 1, width));
}

int main(int argc, char** argv) {
  float pixels[height][width], edges[height][width];
  for (int k = 0; k < height * width; ++k) pixels[k / width][k % width] = (float)pixel(k / width, k % width);
  tvjit_device device;
  tvjit_tensor* image;
  check(argc > 1 ? tvjit_device_parse(argv[1], &device) : tvjit_device_best(&device));
  check(tvjit_from_host(pixels, TVJIT_F32, TVJIT_DIMS(height, width), device, &image));

  tvjit_tensor* result = lower("b = x[0, -1] + 2 * x + x[0, 1]; |(b[1, 0] - b[-1, 0]) / 4|", image);
  check(tvjit_to_host(result, edges, sizeof edges));
  tvjit_tensor_free(result);
  tvjit_tensor_free(image);

  int wrong = 0;
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) wrong += edges[y][x] != abs(blurred(y + 1, x) - blurred(y - 1, x)) / 4.0;
  tvjit_stats stats;
  check(tvjit_get_stats(&stats));
  printf("%d wrong pixels, %d launch\n", wrong, (int)stats.launches);
  return wrong == 0 && stats.launches == 1 ? 0 : 1;
}
