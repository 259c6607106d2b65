// Floating-point arithmetic. 16-bit floats are worked on as doubles, and approximations are made accurately.
#include "ptx/formats.h"
#include "ptx/lanewise.h"

namespace gpu_sim {
namespace {

/// A NaN gives way to a number, and -0 is less than +0.
template <class T>
T least(T a, T b) {
  return a < b || std::isnan(b) || (a == b && std::signbit(a)) ? a : b;
}

/// `a * b + c` for 16-bit floats. An inexact sum is made odd, so that rounding it again is right.
double fma_for_narrowing(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (error == 0 || !std::isfinite(sum) || std::bit_cast<uint64_t>(sum) & 1) return sum;
  return std::nextafter(sum, error * HUGE_VAL);
}

Handler extremum(Statement& s, Type type) {
  const bool is_min = s.name == "min";
  if (!s.take("NaN"))
    return is_min ? SIM_LANEWISE(by_precision, type, [](T a, T b) { return least(a, b); })
                  : SIM_LANEWISE(by_precision, type, [](T a, T b) { return -least(-a, -b); });
  return is_min ? SIM_LANEWISE(by_precision, type,
                               [](T a, T b) { return std::isunordered(a, b) ? a + b : least(a, b); })
                : SIM_LANEWISE(by_precision, type,
                               [](T a, T b) { return std::isunordered(a, b) ? a + b : -least(-a, -b); });
}

Handler operation(Statement& s, Type type) {
  const llvm::StringRef name = s.name;
  if (name == "add") return SIM_LANEWISE(by_precision, type, [](T a, T b) { return a + b; });
  if (name == "sub") return SIM_LANEWISE(by_precision, type, [](T a, T b) { return a - b; });
  if (name == "mul") return SIM_LANEWISE(by_precision, type, [](T a, T b) { return a * b; });
  if (name == "div") return SIM_LANEWISE(by_precision, type, [](T a, T b) { return a / b; });
  if (name == "fma" && type.is_half())
    return lanewise([](double a, double b, double c) { return fma_for_narrowing(a, b, c); });
  if (name == "fma" || name == "mad")
    return SIM_LANEWISE(by_precision, type, [](T a, T b, T c) { return std::fma(a, b, c); });
  if (name == "min" || name == "max") return extremum(s, type);
  if (name == "abs") return SIM_LANEWISE(by_precision, type, [](T a) { return std::abs(a); });
  if (name == "neg") return SIM_LANEWISE(by_precision, type, [](T a) { return -a; });
  if (name == "rcp") return SIM_LANEWISE(by_precision, type, [](T a) { return 1 / a; });
  if (name == "sqrt") return SIM_LANEWISE(by_precision, type, [](T a) { return std::sqrt(a); });
  if (name == "rsqrt")
    return SIM_LANEWISE(by_precision, type, [](T a) { return T(1 / std::sqrt(double{a})); });
  if (name == "ex2") return SIM_LANEWISE(by_precision, type, [](T a) { return std::exp2(a); });
  if (name == "lg2") return SIM_LANEWISE(by_precision, type, [](T a) { return std::log2(a); });
  if (name == "sin") return SIM_LANEWISE(by_precision, type, [](T a) { return std::sin(a); });
  if (name == "cos") return SIM_LANEWISE(by_precision, type, [](T a) { return std::cos(a); });
  if (name == "tanh") return SIM_LANEWISE(by_precision, type, [](T a) { return std::tanh(a); });
  if (name == "copysign")
    return SIM_LANEWISE(by_width, type.wide(),
                        [](T sign, T a) { return (a & ~T{0} >> 1) | (sign & ~(~T{0} >> 1)); });
  return nullptr;
}

/// An operand, or the upper half of a paired one, in the precision that it is worked on in.
Slot operand_value(Statement& s, size_t index, Type type, bool flushes, bool upper = false) {
  Slot value = s.input(index, type);
  if (upper) value = s.apply(lanewise([](uint32_t pair) { return pair >> 16; }), {value});
  if (flushes) value = flush(s, value, type);
  return type.is_half() ? widen(s, value, type) : value;
}

void decode_arithmetic(Statement& s, Handler run) {
  const Type type = s.type();
  const bool flushes = s.take("ftz");
  const int mode = take_rounding(s);
  const int limit = take_clamp(s);
  s.ignore({"approx", "full"});
  const auto compute = [&](bool upper) {
    llvm::SmallVector<Slot, 3> inputs;
    for (size_t i = 1; i < s.operands.size(); ++i)
      inputs.push_back(operand_value(s, i, type, flushes, upper));
    Slot value = clamp(s, apply_rounded(s, mode, run, inputs), type, limit);
    if (type.is_half()) value = narrow(s, value, type, mode);
    return flushes ? flush(s, value, type) : value;
  };
  const Slot lower = compute(false);
  s.result(type.paired ? pair_up(s, lower, compute(true)) : lower);
}

void decode_comparison(Statement& s) {
  const Type type = s.types.back();
  // The position of each is a set of outcomes, less one: 1 is less, 2 equal, 4 greater and 8 unordered.
  const int outcomes = 1 + s.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                          "leu", "gtu", "neu", "geu"});
  if (!outcomes || type.paired) s.unsupported();
  const bool flushes = s.take("ftz");
  const Handler run = SIM_LANEWISE(by_precision, type, [](T a, T b, uint32_t accepted) {
    return (accepted & ((a < b) | (a == b) << 1 | (a > b) << 2 | std::isunordered(a, b) << 3)) != 0;
  });
  const Slot a = operand_value(s, 1, type, flushes);
  finish_comparison(s, s.apply(run, {a, operand_value(s, 2, type, flushes), s.constant(outcomes)}));
}

void decode_class_test(Statement& s) {
  // PTX counts zero as normal.
  constexpr std::array kClasses{1 << FP_ZERO | 1 << FP_SUBNORMAL | 1 << FP_NORMAL,
                                1 << FP_INFINITE,
                                ~(1 << FP_NAN),
                                1 << FP_NAN,
                                1 << FP_ZERO | 1 << FP_NORMAL,
                                1 << FP_SUBNORMAL};
  const int choice = s.take_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (choice < 0) s.unsupported();
  const Handler run = SIM_LANEWISE(by_precision, s.type(),
                                   [](T a, uint32_t classes) { return classes >> std::fpclassify(a) & 1; });
  s.result(s.apply(run, {s.input(1), s.constant(kClasses[choice])}), kPredicate);
}

}  // namespace

bool decode_float(Statement& s) {
  if (s.types.empty() || !s.types.back().is_float()) return false;
  if (s.name == "setp" || s.name == "set") {
    decode_comparison(s);
  } else if (s.name == "testp") {
    decode_class_test(s);
  } else if (const Handler run = operation(s, s.type())) {
    decode_arithmetic(s, run);
  } else {
    return false;
  }
  return true;
}

}  // namespace gpu_sim
