#include "compiler/cuda/emit/words.h"

#include "compiler/cuda/intrinsics.h"
#include "compiler/cuda/requests.h"
#include "compiler/kernel/gpu_floats.h"

namespace tvjit::cuda {
namespace {

using ir::Code;
using ir::Value;

/// Two 16-bit floats each.
constexpr int64_t kSigns = 0x8000'8000;
constexpr int64_t kHalfOnes = 0x3c00'3c00;
constexpr int64_t kBfloatOnes = 0x3f80'3f80;

/// A 32-bit value that has `narrow` in its low bytes, and anything in the others.
Value widened(ir::Builder& builder, Value narrow) {
  const bool is_cut_word = narrow->code == Code::Convert && is_integer(narrow->operands[0]->type.element) &&
                           narrow->operands[0]->type.bytes() == kWordBytes;
  return builder.convert(is_cut_word ? narrow->operands[0] : narrow, DType::U32);
}

/// The `f32` that a 16-bit float was rounded from, or null.
Value unrounded(Value bits, DType type) {
  if (type == DType::BF16 && bits->code == Code::Convert && bits->operands[0]->callee == ir::kToBfloats)
    return bits->operands[0]->operands[0];
  const bool is_rounded = type == DType::F16 && bits->code == Code::ToHalf;
  return is_rounded && bits->operands[0]->type.element == DType::F32 ? bits->operands[0] : nullptr;
}

}  // namespace

Value Words::of(llvm::ArrayRef<Expr> elements) {
  if (llvm::all_of(elements, [&](Expr element) {
        return element->kind == Kind::Choose && element[0] == elements[0][0];
      })) {
    const Value condition = emit_(elements[0][0]), chosen = of_operands(elements, 1);
    return builder_.select(condition, chosen, of_operands(elements, 2));
  }
  if (elements.size() == 2)
    if (const Value pair = of_floats(elements[0], elements[1])) return pair;
  llvm::SmallVector<Byte, 4> bytes;
  for (const Expr element : elements) {
    const int size = size_of(element->type);
    Byte first = loaded_.lookup(element);
    if (!first.word) first.word = widened(builder_, emit_(element));
    for (int k = 0; k < size; ++k) bytes.push_back({first.word, first.index + k});
  }
  return gather_bytes(bytes);
}

Value Words::of_operands(llvm::ArrayRef<Expr> elements, int operand) {
  return of(llvm::to_vector<4>(llvm::map_range(elements, [&](Expr element) { return element[operand]; })));
}

/// Null unless both are 16-bit floats that one instruction can finish.
Value Words::of_floats(Expr low, Expr high) {
  if (low->type != high->type || (low->type != DType::F16 && low->type != DType::BF16)) return nullptr;
  if (const Value known = pairs_.lookup({low, high})) return known;
  Value pair = compute_pair(low, high);
  if (!pair) pair = round_pair(low, high);
  return pairs_[{low, high}] = pair;
}

/// An `f32` has over twice their digits, so rounding through it, as NumPy does, gives the same bits.
Value Words::compute_pair(Expr low, Expr high) {
  if (low->kind != Kind::Apply || high->kind != Kind::Apply || low->number != high->number) return nullptr;
  const auto op = static_cast<Op>(low->number);
  if (!llvm::is_contained({Op::Negative, Op::Abs, Op::Add, Op::Subtract, Op::Multiply}, op)) return nullptr;
  const Value a = of_operands({low, high}, 0);
  if (op == Op::Negative) return builder_.binary(Code::Xor, a, kSigns);
  if (op == Op::Abs) return builder_.binary(Code::And, a, kSigns ^ UINT32_MAX);

  const Value b = of_operands({low, high}, 1);
  const bool is_half = low->type == DType::F16;
  const std::string_view fma = is_half ? kFmaHalves : kFmaBfloats;
  // Adding -0 changes nothing, not even a zero's sign.
  if (op == Op::Multiply)
    return builder_.intrinsic(fma, {DType::U32}, {a, b, builder_.constant({DType::U32}, kSigns)});
  const int64_t factor = (is_half ? kHalfOnes : kBfloatOnes) | (op == Op::Subtract ? kSigns : 0);
  return builder_.intrinsic(fma, {DType::U32}, {b, builder_.constant({DType::U32}, factor), a});
}

Value Words::round_pair(Expr low, Expr high) {
  const Value first = unrounded(emit_(low), low->type), second = unrounded(emit_(high), high->type);
  if (!first || !second) return nullptr;
  return builder_.intrinsic(low->type == DType::F16 ? kToHalves : ir::kToBfloats, {DType::U32},
                            {first, second});
}

/// One permutation takes bytes from two words, so each moves those of one more word into place.
Value Words::gather_bytes(llvm::MutableArrayRef<Byte> bytes) {
  for (;;) {
    const Value first = bytes[0].word;
    const auto* other = llvm::find_if(bytes, [&](const Byte& byte) { return byte.word != first; });
    const Value second = other == bytes.end() ? first : other->word;
    int64_t selector = 0x3210;
    for (const auto [place, byte] : llvm::enumerate(bytes))
      if (byte.word == first || byte.word == second)
        selector += (byte.index + (byte.word == first ? 0 : kWordBytes) - static_cast<int64_t>(place)) *
                    (1 << (4 * place));
    if (selector == 0x3210) return first;
    const Value merged = builder_.intrinsic(kBytePermute, {DType::U32},
                                            {first, second, builder_.constant({DType::U32}, selector)});
    for (const auto [place, byte] : llvm::enumerate(bytes))
      if (byte.word == first || byte.word == second) byte = {merged, static_cast<int>(place)};
  }
}

}  // namespace tvjit::cuda
