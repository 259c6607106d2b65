#include "tools/common/made_up.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "compiler/support/float_format.h"

namespace tvjit::tools {
namespace {

using Unsigned128 = unsigned __int128;

/// Floats repeat after this many, since they are slow to make. It is prime, so that rows rarely come out
/// equal.
constexpr size_t kFloatPeriod = 4093;

/// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  /// In two's complement, from `least` to `least + width`.
  uint64_t integer(uint64_t least, uint64_t width) {
    return least + static_cast<uint64_t>((Unsigned128{width} + 1) * bits() >> 64);
  }

 private:
  uint64_t state_;
};

template <class Word, class Draw>
void fill(std::span<char> bytes, Draw draw) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    const auto word = static_cast<Word>(draw());
    std::memcpy(&bytes[at], &word, sizeof(Word));
  }
}

/// These may be indices, so they never repeat in a pattern that a cache would profit from.
void fill_integers(std::span<char> bytes, int size, const ValueRange& range, Random random) {
  const auto least = range.least.as<uint64_t>(), width = range.most.as<uint64_t>() - least;
  const auto draw = [&] { return random.integer(least, width); };
  switch (size) {
    case 1: return fill<uint8_t>(bytes, draw);
    case 2: return fill<uint16_t>(bytes, draw);
    case 4: return fill<uint32_t>(bytes, draw);
    default: return fill<uint64_t>(bytes, draw);
  }
}

void fill_bits(std::span<char> bytes, Random random) {
  const size_t whole = bytes.size() / 8 * 8;
  fill<uint64_t>(bytes.first(whole), [&] { return random.bits(); });
  fill<uint8_t>(bytes.subspan(whole), [&] { return random.bits(); });
}

uint64_t float_bits(DType type, double value) {
  llvm::APFloat rounded(value);
  bool is_inexact = false;
  rounded.convert(semantics_of(type), llvm::APFloat::rmNearestTiesToEven, &is_inexact);
  return rounded.bitcastToAPInt().getZExtValue();
}

/// Floats, complex numbers and booleans.
void fill_others(std::span<char> bytes, const Program::Port& input, Random random) {
  const auto draw = [&](bool is_imaginary) {
    if (!input.values) return static_cast<double>(static_cast<int64_t>(random.bits())) * 0x1p-62;
    const auto least = input.values->least.as<uint64_t>(), width = input.values->most.as<uint64_t>() - least;
    return is_imaginary ? 0.0 : static_cast<double>(static_cast<int64_t>(random.integer(least, width)));
  };
  const size_t parts = kind_of(input.dtype) == TypeKind::Complex ? 2 : 1, size = size_of(input.dtype) / parts;
  const size_t period = std::min(bytes.size(), kFloatPeriod * size * parts);
  for (size_t at = 0; at < period; at += size) {
    const double value = draw(at / size % parts == 1);
    const bool is_set = input.values ? value != 0 : value > 0;
    const uint64_t bits = input.dtype == DType::Bool ? uint64_t{is_set} : float_bits(input.dtype, value);
    std::memcpy(&bytes[at], &bits, size);
  }
  for (size_t at = period; at < bytes.size(); at += period)
    std::memcpy(&bytes[at], bytes.data(), std::min(period, bytes.size() - at));
}

}  // namespace

Tensor make_up(const Program::Port& input, uint64_t seed) {
  Tensor tensor = Tensor::empty(input.dtype, input.shape);
  const std::span bytes(static_cast<char*>(tensor.memory(/*writable=*/true).data),
                        tensor.size() * size_of(input.dtype));
  const Random random(Random(seed).bits());
  if (!is_integer(input.dtype))
    fill_others(bytes, input, random);
  else if (input.values)
    fill_integers(bytes, size_of(input.dtype), *input.values, random);
  else
    fill_bits(bytes, random);
  return tensor;
}

}  // namespace tvjit::tools
