// Moves, logic, shifts and bit fields.
#include <algorithm>

#include <llvm/Support/MathExtras.h>

#include "ptx/lanewise.h"

namespace gpu_sim {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
T low_bits(uint32_t count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

template <class T>
T shift_left(T a, uint32_t count) {
  return count >= kBits<T> ? 0 : a << count;
}

template <class T>
T shift_right(T a, uint32_t count) {
  if (count >= kBits<T> && std::is_unsigned_v<T>) return 0;
  return static_cast<T>(a >> std::min(count, kBits<T> - 1));
}

template <class T>
T extract_field(T a, uint8_t start, uint8_t length) {
  if (length == 0) return 0;
  const uint32_t unused = kBits<T> - std::min<uint32_t>(length, kBits<T>);
  return static_cast<T>(static_cast<T>(static_cast<Word<T>>(shift_right(a, start)) << unused) >> unused);
}

template <class T>
T insert_field(T field, T into, uint8_t start, uint8_t length) {
  const T mask = shift_left(low_bits<T>(length), start);
  return (into & ~mask) | (shift_left(field, start) & mask);
}

template <class T>
uint32_t highest_bit(T a, bool as_shift) {
  const auto magnitude = static_cast<Word<T>>(std::cmp_less(a, 0) ? ~a : a);
  if (!magnitude) return ~0U;
  return as_shift ? std::countl_zero(magnitude) : std::bit_width(magnitude) - 1;
}

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  uint32_t result = 0;
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> 4 * i;
    const uint32_t byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

uint32_t look_up_logic(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (int row = 0; row < 8; ++row)
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

void decode_permute(Statement& s) {
  // Each mode is four fixed sets of selectors, here with the first in the low bits.
  constexpr std::array<uint64_t, 6> kModes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                           0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                           0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  Slot selectors = s.input(3);
  if (const int mode = s.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); mode >= 0)
    selectors = s.apply(lanewise([](uint64_t sets, uint32_t c) { return uint16_t(sets >> 16 * (c & 3)); }),
                        {s.constant(kModes[mode], kU64), selectors});
  const Handler run = lanewise([](uint32_t a, uint32_t b, uint32_t c) { return permute_bytes(a, b, c); });
  s.result(s.apply(run, {s.input(1), s.input(2), selectors}));
}

void decode_funnel_shift(Statement& s) {
  const bool left = s.take_one_of({"l", "r"}) == 0;
  const Handler limit = s.take_one_of({"wrap", "clamp"}) == 0
                            ? lanewise([](uint32_t n) { return n & 31; })
                            : lanewise([](uint32_t n) { return std::min(n, 32U); });
  const Handler run = lanewise([](uint32_t low, uint32_t high, uint32_t count, bool leftward) {
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> ((leftward ? 32 - count : count) & 63));
  });
  s.result(s.apply(run, {s.input(1), s.input(2), s.apply(limit, {s.input(3)}), s.constant(left)}));
}

Handler logic(llvm::StringRef name, bool wide) {
  if (name == "and") return SIM_LANEWISE(by_width, wide, [](T a, T b) { return a & b; });
  if (name == "or") return SIM_LANEWISE(by_width, wide, [](T a, T b) { return a | b; });
  if (name == "xor") return SIM_LANEWISE(by_width, wide, [](T a, T b) { return a ^ b; });
  return nullptr;
}

Handler selection(Type type) {
  return SIM_LANEWISE(by_width, type.wide(), [](T a, T b, bool first) { return first ? a : b; });
}

Handler negation() {
  return lanewise([](bool a) { return !a; });
}

/// An operation, with a letter for its result and each input: T for the instruction's type, and w for 32
/// bits.
std::pair<Handler, llvm::StringRef> operation(llvm::StringRef name, Type type) {
  const bool wide = type.wide();
  if (const Handler run = logic(name, wide)) return {run, "TTT"};
  if (name == "not" && type.kind == Type::Predicate) return {negation(), "TT"};
  if (name == "not") return {SIM_LANEWISE(by_width, wide, [](T a) { return ~a; }), "TT"};
  if (name == "selp") return {selection(type), "TTTw"};
  if (name == "shl")
    return {SIM_LANEWISE(by_width, wide, [](T a, uint32_t n) { return shift_left(a, n); }), "TTw"};
  if (name == "shr")
    return {SIM_LANEWISE(by_integer, type, [](T a, uint32_t n) { return shift_right(a, n); }), "TTw"};
  if (name == "popc") return {SIM_LANEWISE(by_width, wide, [](T a) { return std::popcount(a); }), "wT"};
  if (name == "clz") return {SIM_LANEWISE(by_width, wide, [](T a) { return std::countl_zero(a); }), "wT"};
  if (name == "brev") return {SIM_LANEWISE(by_width, wide, [](T a) { return llvm::reverseBits(a); }), "TT"};
  if (name == "bfe")
    return {
        SIM_LANEWISE(by_integer, type, [](T a, uint8_t at, uint8_t n) { return extract_field(a, at, n); }),
        "TTww"};
  if (name == "bfi")
    return {SIM_LANEWISE(by_width, wide,
                         [](T a, T b, uint8_t at, uint8_t n) { return insert_field(a, b, at, n); }),
            "TTTww"};
  if (name == "lop3")
    return {lanewise([](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
              return look_up_logic(a, b, c, table);
            }),
            "wwwww"};
  return {nullptr, ""};
}

/// The inputs are the parts, of `immediate` bits each. Missing ones are zero.
template <class T>
void pack(const Step& step, Warp& warp) {
  Lanes<T> whole{};
  const T mask = low_bits<T>(step.immediate);
  for (int part = 0; step.in[part]; ++part)
    for (int lane = 0; lane < kLanes; ++lane)
      whole[lane] |= (warp.at<uint32_t>(step.in[part])[lane] & mask) << part * step.immediate;
  warp.write(step.out[0], whole);
}

template <class T>
void unpack(const Step& step, Warp& warp) {
  const Lanes<T> whole = warp.at<T>(step.in[0]);
  for (int part = 0; part < step.out.size() && step.out[part]; ++part) {
    Lanes<uint32_t> piece;
    for (int lane = 0; lane < kLanes; ++lane) piece[lane] = whole[lane] >> part * step.immediate;
    warp.write(step.out[part], piece);
  }
}

}  // namespace

bool decode_move(Statement& s) {
  if (s.name != "mov") return false;
  s.cost = Cost::Move;
  const auto destinations = s.operand(0).elements();
  const auto sources = s.operand(1).elements();
  const int parts = static_cast<int>(std::max(destinations.size(), sources.size()));
  if (parts == 1) {
    s.assign(destinations[0], s.input(sources[0], s.type()), s.type());
    return true;
  }
  const bool packs = sources.size() > 1;
  llvm::SmallVector<Slot, 4> inputs;
  for (const Operand& source : sources) inputs.push_back(s.input(source, packs ? kU32 : s.type()));
  const Handler run =
      by_width(s.type().wide(), [&]<class T>(T) -> Handler { return packs ? pack<T> : unpack<T>; });
  Step& step = s.emit(run, inputs, packs ? 1 : parts);
  step.immediate = s.type().bits / parts;
  step.copies = true;
  const auto results = step.out;
  for (size_t i = 0; i < destinations.size(); ++i)
    s.assign(destinations[i], results[i], packs ? s.type() : kU32);
  return true;
}

bool decode_bits(Statement& s) {
  if (s.name == "prmt") {
    decode_permute(s);
  } else if (s.name == "shf") {
    decode_funnel_shift(s);
  } else if (s.name == "bfind") {
    const Handler run =
        SIM_LANEWISE(by_integer, s.type(), [](T a, bool shift) { return highest_bit(a, shift); });
    s.result(s.apply(run, {s.input(1), s.constant(s.take("shiftamt"))}), kU32);
  } else if (const auto [run, signature] = operation(s.name, s.type()); run) {
    llvm::SmallVector<Slot, 4> inputs;
    for (size_t i = 1; i < signature.size(); ++i)
      inputs.push_back(s.input(i, signature[i] == 'T' ? s.type() : kU32));
    s.result(s.apply(run, inputs), signature[0] == 'T' ? s.type() : kU32);
  } else {
    return false;
  }
  return true;
}

void finish_comparison(Statement& s, Slot holds) {
  const auto destinations = s.operand(0).elements();
  llvm::SmallVector<Slot, 2> results{holds};
  if (destinations.size() == 2) results.push_back(s.apply(negation(), {holds}));
  for (const llvm::StringRef name : {"and", "or", "xor"})
    if (s.take(name))
      for (Slot& result : results) result = s.apply(logic(name, false), {result, s.input(3, kPredicate)});
  if (s.name == "set") {
    if (s.type().is_half()) s.unsupported();
    const Slot truth = s.constant(s.type().is_float() ? std::bit_cast<uint32_t>(1.0F) : ~0U);
    results[0] = s.apply(selection(kU32), {truth, s.constant(0), results[0]});
  }
  for (size_t i = 0; i < results.size(); ++i) s.assign(destinations[i], results[i], kU32);
}

}  // namespace gpu_sim
