#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tvjit/program.h"

namespace tvjit {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

constexpr const char* kInputs = "x = input(f32, [2, 3, 4]); i = input(i64, [5])\n";

std::string graph_of(const std::string& text) { return Program::parse(text).dump("graph"); }
std::string over_inputs(const std::string& expression) { return kInputs + ("output(" + expression + ")"); }

std::string times(const std::string& text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

template <class E = Error>
void expect_refusal(const std::string& text, const std::string& message) {
  EXPECT_THAT([&] { Program::parse(text, "p.tv"); }, ThrowsMessage<E>(HasSubstr(message)))
      << text.substr(0, 200);
}

TEST(Language, DeclaresPorts) {
  const Program program = Program::parse(
      "a = input(u64, (2, 3), values=[1, 2**64])\nb = a.T\noutput(b, input(bool, "
      "a.shape[1:]))\noutput(a[0])");
  ASSERT_EQ(program.inputs().size(), 2);
  EXPECT_EQ(program.inputs()[0].name, "a");
  EXPECT_EQ(program.inputs()[0].values->least.as<uint64_t>(), 1);
  EXPECT_EQ(program.inputs()[0].values->most.as<uint64_t>(), UINT64_MAX);
  EXPECT_EQ(program.inputs()[1].dtype, DType::Bool);
  EXPECT_EQ(program.inputs()[1].shape, Dims{3});
  ASSERT_EQ(program.outputs().size(), 3);
  EXPECT_EQ(program.outputs()[0].name, "b");
  EXPECT_EQ(program.outputs()[0].shape, (Dims{3, 2}));
  EXPECT_EQ(program.outputs()[2].name, "out2");
}

TEST(Language, ChecksTheTensorsThatItIsGiven) {
  const Program program = Program::parse("x = input(i32, [3]); output(x.flip())");
  const auto record = [&](const std::vector<Tensor>& inputs) {
    return [&, inputs] { return program.record(inputs); };
  };
  EXPECT_THAT(record({}), ThrowsMessage<ValueError>(HasSubstr("1 input, but is given 0")));
  EXPECT_THAT(record({Tensor::input(DType::I64, {3})}),
              ThrowsMessage<TypeError>(HasSubstr("given as i64 [3]")));
  EXPECT_THAT(record({Tensor::input(DType::I32, {4})}),
              ThrowsMessage<ValueError>(HasSubstr("declared as i32 [3]")));
  EXPECT_THAT(program.function()({Tensor::from<int32_t>({1, 2, 3})})[0].to_vector<int32_t>(),
              ElementsAre(3, 2, 1));
}

TEST(Language, WorksOutConstantsAsPythonDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {"-7 // 2", "-4.0"},
      {"7 // -2", "-4.0"},
      {"-7 % 3", "2.0"},
      {"7 % -3", "-2.0"},
      {"7 / 2", "3.5"},
      {"-2 ** 2", "-4.0"},
      {"2 ** -1", "0.5"},
      {"2 ** 3 ** 2", "512.0"},
      {"2 ** -1 * 4", "2.0"},
      {"10 - 3 - 2", "5.0"},
      {"1 + 2 * 3 << 1", "14.0"},
      {"6 & 3 | 8 ^ 1", "11.0"},
      {"~5", "-6.0"},
      {"-9 >> 1", "-5.0"},
      {"-1 >> 999", "-1.0"},
      {"2**100 // 2**98", "4.0"},
      {"1 // 0.1", "9.0"},
      {"-5.5 % 2", "0.5"},
      {"-0.0", "-0.0"},
      {"True + True", "2.0"},
      {"(1 < 2) + (2.5 == 2)", "1.0"},
      {"nan != nan", "1.0"},
      {"-inf", "-inf"},
      {"1e999", "inf"},
      {"1_000", "1000.0"},
      {"0xFf + 0b11 + 0o17", "273.0"},
      {".5 + 1. + 25E-2", "1.75"},
      {"((1, 2) + (3,) * 2)[::-2][1]", "2.0"},
      {"[*[1, 2], 3][-3]", "1.0"},
  };
  for (const auto& [expression, value] : cases)
    EXPECT_THAT(graph_of(std::string("output(full(f64, [], ") + expression + "))"),
                HasSubstr(std::string("full(f64, [], ") + value + ")"))
        << expression;
}

TEST(Language, TakesEverySpellingOfACall) {
  const std::pair<const char*, const char*> cases[] = {
      {"x.reshape([6, 4])", "x.reshape(6, 4,)"},
      {"x.reshape(*x.shape[:-1], 2, -1)", "x.reshape((2, 3, 2, 2))"},
      {"x.take(axis=1, index=i, mode='wrap')", "x.take(i, 1, \"wrap\")"},
      {"x.pad(1)", "x.pad([[1, 1]] * x.ndim)"},
      {"x.pad((1, 2), value=3)", "x.pad([(1, 2)], 'constant', 3)"},
      {"x[:, [2, 0]]", "x[:, (2, 0), ::]"},
      {"x[:, [2, 0]]", "x[:, constant(i64, [2, 0])]"},
      {"x[(1, 2)]", "x[1, 2,]"},
      {"x[:2**100]", "x[None:None:None]"},
      {"[x, +x.astype(x.dtype)]", "x, x.astype(f32)"},
      {"floor_divide(x, 2)", "x // 2"},
      {"clip(x, None, 1)", "minimum(x, 1)"},
      {"x * [1, 2, 3, 4.5]", "x * constant(f64, [1, 2, 3, 4.5])"},
      {"clip(i.astype(u8), None, 300)[::-1]", "i.astype(u8).astype(u8)[::-1]"},
      {"x.narrow(2, 1, 2)", "x[:, :, 1:3]"},
      {"permute_dims(x, axes=(2, 0, 1))", "x.permute(2, 0, 1)"},
      {"expand_dims(x)", "x.unsqueeze(0)"},
      {"x.unstack(1)[2]", "x.moveaxis(1, 0)[2]"},
      {"broadcast_arrays(i, x[..., :1])[0]", "i.broadcast_to(2, 3, 5)"},
      {"x.rearrange('a b (x y) -> a b x y', x=2)", "x.rearrange('a b (c y) -> a b c y', c=2)"},
      {"concat((x, i), None)", "concat([x.flatten(), i.flatten()])"},
  };
  for (const auto& [one, other] : cases)
    EXPECT_EQ(graph_of(over_inputs(one)), graph_of(over_inputs(other))) << one;
}

TEST(Language, UnpacksAndUpdatesNames) {
  const Program program = Program::parse(std::string(kInputs) +
                                         "a, b, c = x.shape\na, b = b, a\nc *= a + 1\n"
                                         "output(full(u8, (a, b, c), 0))");
  EXPECT_EQ(program.outputs()[0].shape, (Dims{3, 2, 16}));
}

TEST(Language, ReadsFilesAsPeopleSaveThem) {
  const std::string expected = graph_of("x = input(f32, [1000, 2])\noutput(x.T)\n");
  for (const char* text : {
           "x = input(f32, [1000, 2])\r\noutput(x.T)\r\n",
           "x = input(f32, [1000, 2])\routput(x.T)",
           "\xEF\xBB\xBFx = input(f32, [1_000, 2,],)\noutput(x.T,);",
           "\tx\t=\tinput(f32, [1000, 2])  \n\n    output(x . T)  # no final newline",
           "# Gr\u00F6\u00DFe, and in Latin-1: Gr\366\337e\nx = input(f32, [1000, 2]); output(x.T)",
           "'''About\nthis.'''\nx = input(f32, [  # rows\n  1000,\r\n  2\n])\noutput(x\n.T)",
           "x = \\\r\n input(f32, [1000, 2])\noutput(x.T)",
       })
    EXPECT_EQ(graph_of(text), expected) << text;
}

TEST(Errors, GiveThePlaceTheLineAndACaret) {
  EXPECT_THAT([] { Program::parse("x = input(f32, [4])\r\n\tgr\u00F6\u00DFe = x.reshape(5)\r\n", "p.tv"); },
              ThrowsMessage<ValueError>(AllOf(StartsWith("p.tv:2:12: reshape"),
                                              EndsWith("\n gr\u00F6\u00DFe = x.reshape(5)\n           ^"))));
}

TEST(Errors, KeepTheirTypes) {
  expect_refusal<AxisError>(over_inputs("x.flip(3)"), "p.tv:2:10:");
  expect_refusal<AxisError>(over_inputs("x.transpose(0, 2**32)"), "4294967296");
  expect_refusal<IndexError>(over_inputs("x[2]"), "p.tv:2:9:");
  expect_refusal<IndexError>(over_inputs("x[2**64]"), "18446744073709551616");
  expect_refusal<TypeError>(over_inputs("x << 1"), "p.tv:2:10:");
  expect_refusal<OverflowError>(over_inputs("i.astype(u8) + 300"), "300");
}

TEST(Errors, NameTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "1:1: the program has no output"},
      {"x = input(f32, [4]\noutput(x)", "1:10: this '(' is never closed"},
      {"x = [1, 2)", "expected ',' or ']', but found ')'"},
      {"x = 'abc\ny = 'd'", "1:5: this string is never closed"},
      {"x = 1 +", "expected a value, but found the end of the line"},
      {"x = 1x", "'1x' is not a number"},
      {"x = 1.2.3", "'1.2.3' is not a number"},
      {"x = 0x", "'0x' is not a number"},
      {"x = 010", "cannot start with 0"},
      {"x = \u22121", "(U+2212); type it again in ASCII"},
      {"x = \xFF", "not UTF-8"},
      {"\xFF\xFEx", "UTF-16"},
      {"True = 1", "only a name"},
      {"() = 1", "only a list or a tuple"},
      {"a, b = 1, 2, 3", "2 names for 3 values"},
      {"x = *[1]", "after an item with '*'"},
      {"x = 1 // 0", "division by zero"},
      {"x = (-1) ** 0.5", "not a finite real number"},
      {"x = 2 ** 127", "less than 2**127"},
      {"x = 1 < 2 < 3", "do not chain"},
      {"x = input(u8, [4], values=[0, 257])", "u8 cannot take values from 0 to 256"},
      {"x = input(u8, [4], values=[3, 3])", "low < high"},
      {"x = input(f32, [8 / 2])", "// divides"},
      {"x = constant(i32, [[1, 2], [3]])", "ragged"},
      {"rows = 1; x = rosw + rowz", "'rosw' is not defined"},
      {"rows = 1; x = rowz", "did you mean rows?"},
      {"x = arange(3); x.flip()", "never used"},
      {"x = arange(3).flip(0, axis=0)", "`axis` is given twice"},
      {"x = arange(3).windows(0)", "`size` is missing"},
      {"x = arange(3).pad(1, 'circular')", "one of 'constant', 'edge', 'reflect', 'symmetric', 'wrap'"},
      {"x = arange(3)[True]", "takes an integer, not a bool"},
  };
  for (const auto& [text, message] : cases) expect_refusal(text, message);
}

TEST(Errors, GiveOurSpellingOfAnotherLibrarys) {
  const std::pair<const char*, const char*> cases[] = {
      {"x.astype(float32)", "use f32"},
      {"x.astype(torch.bfloat16)", "use bf16"},
      {"x.view(6, 4)", "use x.reshape(*shape)"},
      {"np.pad(x, 1)", "use x.pad(widths, mode="},
      {"torch.nn.functional.pad(x, (1, 1))", "use x.pad("},
      {"torch.cat([x, x], dim=0)", "use concat(parts, axis)"},
      {"concat([x, x], dim=0)", "no keyword `dim`; it is called as concat(parts, axis=0)"},
      {"x[np.newaxis]", "use None"},
      {"x.put_in_place(i, 0)", "use x.put("},
      {"x.sqrt()", "use sqrt(x)"},
      {"rearrange(x, 'a b c -> c b a')", "use x.rearrange("},
      {"x.transpose(2, 0, 1)", "use permute, T or mT"},
      {"x.transpose()", "use permute, T or mT"},
      {"x.permte(0, 1, 2)", "did you mean x.permute(*axes)?"},
      {"x if i else x", "use where("},
      {"x)\nx[0] = (1", "use x = x.put("},
      {"x)\nimport (numpy", "needs no imports"},
  };
  for (const auto& [expression, message] : cases) expect_refusal(over_inputs(expression), message);
}

TEST(Limits, AreRefusedBeforeTheyCost) {
  EXPECT_NO_THROW(Program::parse("output(" + times("(", 99) + "1" + times(")", 100)));
  for (const char* opener : {"(", "[", "-", "2**", "abs(", "x["})
    expect_refusal("y = " + times(opener, 100'000), "more than 100 levels");
  expect_refusal("a = 0\n" + times("a = [a]\n", 200), "nested at most 100 deep");
  expect_refusal("a = 0\n" + times("a = [a, a]\n", 60), "list items");
  expect_refusal("a = [0] * 10**30", "list items");
  expect_refusal("a = arange(2**40).unstack()", "more than the limit");
  expect_refusal("a = 3 ** 10**30", "less than 2**127");
  expect_refusal("a = " + times("9", 100'000), "at most 400 characters");
  expect_refusal("a = input(f32, [1] * 65)", "64");
  expect_refusal(std::string((16 << 20) + 1, ' '), "at most 16 MiB");
}

TEST(Limits, LongChainsNeedNoStack) {
  const Program program =
      Program::parse(over_inputs("x" + times(".T", 100'001) + ", 0" + times("+1", 100'000)));
  EXPECT_EQ(program.outputs()[0].shape, (Dims{4, 3, 2}));
}

}  // namespace
}  // namespace tvjit
