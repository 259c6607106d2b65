// Integer arithmetic and comparisons. What wraps is done at the full width of a lane.
#include <algorithm>
#include <limits>

#include "ptx/lanewise.h"

namespace gpu_sim {
namespace {

template <class T>
using Doubled =
    std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

template <class T>
T negate(T a) {
  return static_cast<T>(-static_cast<Word<T>>(a));
}

template <class T>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate(a) : static_cast<T>(a / b);
}

template <class T>
T remainder_of(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? T{0} : static_cast<T>(a % b);
}

/// The carry flag is the third input and the second result.
template <class T, bool kSubtracts>
void add_with_carry(const Step& step, Warp& warp) {
  Lanes<T> sums;
  Lanes<uint32_t> carries;
  for (int lane = 0; lane < kLanes; ++lane) {
    const Doubled<T> a = warp.at<T>(step.in[0])[lane];
    const Doubled<T> b = Doubled<T>{warp.at<T>(step.in[1])[lane]} + warp.at<uint32_t>(step.in[2])[lane];
    const Doubled<T> sum = kSubtracts ? a - b : a + b;
    sums[lane] = static_cast<T>(sum);
    carries[lane] = sum >> 8 * sizeof(T) & 1;
  }
  warp.write(step.out[0], sums);
  warp.write(step.out[1], carries);
}

/// The sum or difference that ends `add`, `sub`, `mad` and their forms with a carry.
void finish_sum(Statement& s, Slot a, Slot b, Type type) {
  const bool subtracts = s.name.starts_with("sub");
  const bool carry_in = s.name.ends_with("c");
  const bool carry_out = s.take("cc");
  if (carry_in || carry_out) {
    const Handler run = by_width(type.wide(), [&]<class T>(T) -> Handler {
      return subtracts ? add_with_carry<T, true> : add_with_carry<T, false>;
    });
    Step& step = s.emit(run, {a, b, carry_in ? slot_of(kCarry) : s.constant(0)}, 2);
    if (carry_out) step.out[1] = slot_of(kCarry);
    return s.result(step.out[0], type);
  }
  if (s.take("sat")) {
    const Handler run = lanewise([](int32_t x, int32_t y, int32_t sign) {
      return static_cast<int32_t>(std::clamp<int64_t>(x + int64_t{y} * sign, INT32_MIN, INT32_MAX));
    });
    return s.result(s.apply(run, {a, b, s.constant(subtracts ? -1 : 1)}), type);
  }
  const Handler run = subtracts ? SIM_LANEWISE(by_width, type.wide(), [](T x, T y) { return x - y; })
                                : SIM_LANEWISE(by_width, type.wide(), [](T x, T y) { return x + y; });
  s.result(s.apply(run, {a, b}), type);
}

template <class T>
auto widening_product(T a, T b) {
  if constexpr (sizeof(T) == 2)
    return static_cast<uint32_t>(a) * static_cast<uint32_t>(b);
  else
    return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}

void decode_product(Statement& s) {
  Type type = s.type();
  Handler run = nullptr;
  if (s.take("lo")) {
    run = SIM_LANEWISE(by_width, type.wide(), [](T a, T b) { return a * b; });
  } else if (s.take("hi")) {
    run = SIM_LANEWISE(by_integer, type,
                       [](T a, T b) { return static_cast<T>(Doubled<T>{a} * b >> 8 * sizeof(T)); });
  } else if (s.take("wide")) {
    run = SIM_LANEWISE(by_integer, type, [](T a, T b) { return widening_product(a, b); });
    type.bits *= 2;
  } else {
    s.unsupported();
  }
  const Slot product = s.apply(run, {s.input(1), s.input(2)});
  if (s.name == "mul") return s.result(product, type);
  finish_sum(s, product, s.input(3, type), type);
}

/// The fields of the first operand, two halves or four bytes, times bytes of the second.
void decode_dot_product(Statement& s) {
  const Handler run = lanewise([](uint32_t a, uint32_t b, uint32_t width, uint32_t signs) {
    const auto field = [](uint32_t word, uint32_t k, uint32_t bits, bool is_signed) {
      const uint32_t top = word << (32 - bits * (k + 1));
      return is_signed ? static_cast<uint32_t>(static_cast<int32_t>(top) >> (32 - bits)) : top >> (32 - bits);
    };
    uint32_t sum = 0;
    for (uint32_t k = 0; width != 0 && k < 32 / width; ++k)
      sum += field(a, k, width, signs & 1) * field(b, k, 8, signs & 2);
    return sum;
  });
  Slot bytes = s.input(2, kU32);
  if (s.take_one_of({"lo", "hi"}) == 1)
    bytes = s.apply(lanewise([](uint32_t b) { return b >> 16; }), {bytes});
  const int signs = (s.types[0].kind == Type::Signed ? 1 : 0) | (s.types[1].kind == Type::Signed ? 2 : 0);
  const Slot sum = s.apply(
      run, {s.input(1, kU32), bytes, s.constant(s.name == "dp2a" ? 16 : 8, kU32), s.constant(signs, kU32)});
  finish_sum(s, sum, s.input(3, kU32), kU32);
}

void decode_comparison(Statement& s) {
  const Type type = s.types.back();
  enum { kLess, kLessEqual, kGreater, kGreaterEqual, kEqual = 8, kNotEqual };
  const int choice = s.take_one_of({"lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "eq", "ne"});
  if (choice < 0) s.unsupported();
  Slot a = s.input(1, type);
  Slot b = s.input(2, type);
  if (choice % 4 >= kGreater) std::swap(a, b);
  Handler run = choice % 2 == kLess ? SIM_LANEWISE(by_integer, type, [](T x, T y) { return x < y; })
                                    : SIM_LANEWISE(by_integer, type, [](T x, T y) { return x <= y; });
  if (choice == kEqual) run = SIM_LANEWISE(by_integer, type, [](T x, T y) { return x == y; });
  if (choice == kNotEqual) run = SIM_LANEWISE(by_integer, type, [](T x, T y) { return x != y; });
  finish_comparison(s, s.apply(run, {a, b}));
}

/// An operation whose operands all have the instruction's type, or null.
Handler uniform_operation(llvm::StringRef name, Type type) {
  if (name == "div") return SIM_LANEWISE(by_integer, type, [](T a, T b) { return divide(a, b); });
  if (name == "rem") return SIM_LANEWISE(by_integer, type, [](T a, T b) { return remainder_of(a, b); });
  if (name == "min") return SIM_LANEWISE(by_integer, type, [](T a, T b) { return a < b ? a : b; });
  if (name == "max") return SIM_LANEWISE(by_integer, type, [](T a, T b) { return a < b ? b : a; });
  if (name == "abs") return SIM_LANEWISE(by_integer, type, [](T a) { return a > 0 ? a : negate(a); });
  if (name == "neg") return SIM_LANEWISE(by_width, type.wide(), [](T a) { return negate(a); });
  return nullptr;
}

}  // namespace

bool decode_integer(Statement& s) {
  const llvm::StringRef name = s.name;
  if (name == "add" || name == "addc" || name == "sub" || name == "subc") {
    finish_sum(s, s.input(1), s.input(2), s.type());
  } else if (name == "mul" || name == "mad" || name == "madc") {
    decode_product(s);
  } else if (name == "dp2a" || name == "dp4a") {
    decode_dot_product(s);
  } else if (name == "setp" || name == "set") {
    decode_comparison(s);
  } else if (const Handler run = uniform_operation(name, s.type())) {
    if (name == "div" || name == "rem") s.cost = Cost::Division;
    s.result(s.apply(run, {s.input(1), s.operands.size() > 2 ? s.input(2) : 0}));
  } else {
    return false;
  }
  return true;
}

}  // namespace gpu_sim
