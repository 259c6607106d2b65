// Loads, stores, atomics and asynchronous copies.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "machine/block.h"
#include "ptx/formats.h"
#include "ptx/lanewise.h"
#include "violation.h"

namespace gpu_sim {
namespace {

template <class T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

Lanes<uint64_t> addresses_of(const Warp& warp, Slot base, int64_t offset) {
  Lanes<uint64_t> addresses = warp.at<uint64_t>(base);
  for (uint64_t& address : addresses) address += offset;
  return addresses;
}

Places places_of(const Step& step, Warp& warp, Access access) {
  return locate(warp, {step.space, access, step.bytes, warp.active},
                addresses_of(warp, step.in[0], step.immediate));
}

template <class T>
void load(const Step& step, Warp& warp) {
  const Places places = places_of(step, warp, Access::Read);
  for (size_t item = 0; item < step.bytes / sizeof(T); ++item) {
    Lanes<Word<T>> values;
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = to_word(read<T>(places[lane] + item * sizeof(T)));
    warp.write(step.out[item], values);
  }
}

/// A load from a named parameter, which is the same for every lane.
template <class T>
void load_parameter(const Step& step, Warp& warp) {
  const std::byte* place =
      locate_parameter(*warp.block, warp.at<uint64_t>(step.in[0])[0] + step.immediate, step.bytes);
  for (size_t item = 0; item < step.bytes / sizeof(T); ++item) {
    Lanes<Word<T>> values;
    values.fill(to_word(read<T>(place + item * sizeof(T))));
    warp.write(step.out[item], values);
  }
}

template <class T>
void store(const Step& step, Warp& warp) {
  const Places places = places_of(step, warp, Access::Write);
  for (size_t item = 0; item < step.bytes / sizeof(T); ++item) {
    const auto& values = warp.at<Word<T>>(step.in[item + 1]);
    for_each_lane(warp.active, [&](int lane) {
      const auto value = static_cast<T>(values[lane]);
      std::memcpy(places[lane] + item * sizeof(T), &value, sizeof(T));
    });
  }
}

/// `Update` gives the new value from the old one and two operands.
template <class T, class Update>
void update_atomically(const Step& step, Warp& warp) {
  const Places places = places_of(step, warp, Access::Atomic);
  Lanes<Word<T>> previous{};
  for_each_lane(warp.active, [&](int lane) {
    const T old = read<T>(places[lane]);
    const T value = Update{}(old, from_word<T>(warp.at<Word<T>>(step.in[1])[lane]),
                             from_word<T>(warp.at<Word<T>>(step.in[2])[lane]));
    std::memcpy(places[lane], &value, sizeof(T));
    previous[lane] = to_word(old);
  });
  warp.write(step.out[0], previous);
}

template <class T, class Update>
Handler atomic(Update /*update*/) {
  return update_atomically<T, Update>;
}

template <class Format>
Handler atomic_half_add(bool paired) {
  static constexpr auto kAdd = [](uint16_t a, uint16_t b) {
    return Format::narrow(Format::widen(a) + Format::widen(b));
  };
  if (!paired) return atomic<uint16_t>([](uint16_t a, uint16_t b, uint16_t) { return kAdd(a, b); });
  return atomic<uint32_t>(
      [](uint32_t a, uint32_t b, uint32_t) { return kAdd(a, b) | uint32_t{kAdd(a >> 16, b >> 16)} << 16; });
}

Handler atomic_float_add(Type type, Space space) {
  if (type.kind == Type::BFloat) return atomic_half_add<BHalf>(type.paired);
  if (type.bits == 16) return atomic_half_add<Half>(type.paired);
  if (type.wide()) return atomic<double>([](double a, double b, double) { return a + b; });
  if (space == Space::Shared) return atomic<float>([](float a, float b, float) { return a + b; });
  return atomic<float>(
      [](float a, float b, float) { return flush_subnormal(flush_subnormal(a) + flush_subnormal(b)); });
}

template <class T>
Handler atomic_integer(Statement& s) {
  if (s.take("add")) return atomic<T>([](T a, T b, T) { return T(Word<T>(a) + Word<T>(b)); });
  if (s.take("min")) return atomic<T>([](T a, T b, T) { return std::min(a, b); });
  if (s.take("max")) return atomic<T>([](T a, T b, T) { return std::max(a, b); });
  if constexpr (std::is_unsigned_v<T>) {
    if (s.take("and")) return atomic<T>([](T a, T b, T) { return T(a & b); });
    if (s.take("or")) return atomic<T>([](T a, T b, T) { return T(a | b); });
    if (s.take("xor")) return atomic<T>([](T a, T b, T) { return T(a ^ b); });
    if (s.take("exch")) return atomic<T>([](T, T b, T) { return b; });
    if (s.take("cas")) return atomic<T>([](T a, T b, T c) { return a == b ? c : a; });
    if (s.take("inc")) return atomic<T>([](T a, T b, T) { return T(a >= b ? 0 : a + 1); });
    if (s.take("dec")) return atomic<T>([](T a, T b, T) { return T(a == 0 || a > b ? b : a - 1); });
  }
  s.unsupported();
}

/// The inputs are the destination, the source, and how many bytes to read; the rest become zero.
void start_copy(const Step& step, Warp& warp) {
  AsyncCopy copy{.mask = warp.active, .bytes = step.bytes, .destinations = warp.at<uint64_t>(step.in[0])};
  const auto& sources = warp.at<uint64_t>(step.in[1]);
  const auto& sizes = warp.at<uint32_t>(step.in[2]);
  Mask reading = 0;
  for_each_lane(warp.active, [&](int lane) {
    if (sizes[lane] > step.bytes || (sizes[lane] && sources[lane] % step.bytes))
      violate(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned or oversized source: {0} bytes at {1:x}",
              sizes[lane], sources[lane]);
    reading |= Mask{sizes[lane] != 0} << lane;
  });
  // As in compute-sanitizer, all of a source must be there, even if only a part of it is copied.
  if (reading) {
    const Places places =
        locate(warp, {Space::Global, Access::Read, step.bytes, reading}, addresses_of(warp, step.in[1], 0));
    for_each_lane(reading, [&](int lane) { std::memcpy(&copy.data[lane][0], places[lane], sizes[lane]); });
  }
  warp.copies.push_back(copy);
}

void commit_copies(const Step& /*step*/, Warp& warp) {
  for (AsyncCopy& copy : warp.copies) copy.commits += (copy.mask & warp.active) != 0;
}

/// Finishes all but the last `immediate` groups.
void wait_for_copies(const Step& step, Warp& warp) {
  for (AsyncCopy& copy : warp.copies) {
    const Mask mask = copy.mask & warp.active;
    if (!mask || copy.commits <= step.immediate) continue;
    const Places places = locate(warp, {Space::Shared, Access::Write, copy.bytes, mask}, copy.destinations);
    for_each_lane(mask, [&](int lane) { std::memcpy(places[lane], copy.data[lane].data(), copy.bytes); });
    copy.mask &= ~mask;
  }
  std::erase_if(warp.copies, [](const AsyncCopy& copy) { return !copy.mask; });
  if (warp.block->counter) warp.block->counter->land_loads(warp);
}

Space take_space(Statement& s) {
  constexpr std::array kSpaces{Space::Generic, Space::Global, Space::Constant,  Space::Shared,
                               Space::Shared,  Space::Local,  Space::Parameter, Space::Parameter};
  return kSpaces[1 + s.take_one_of(
                         {"global", "const", "shared", "shared::cta", "local", "param", "param::entry"})];
}

/// Takes hints for caches, and orderings, which all hold when one warp runs at a time.
void ignore_hints(Statement& s) {
  s.ignore({"L1::", "L2::"});
  while (s.take_one_of({"nc",  "ca",       "cg",   "cs",      "lu",      "cv",      "wb",
                        "wt",  "volatile", "weak", "relaxed", "acquire", "release", "acq_rel",
                        "cta", "gpu",      "sys",  "noftz",   "v2",      "v4"}) >= 0) {
  }
}

/// A variable knows its space better than the instruction: a call's parameters are in local memory.
Step& emit_access(Statement& s, Handler run, Space space, Operand address, llvm::ArrayRef<Slot> values,
                  int items) {
  if (address.space >= Space::Shared) space = address.space;
  const auto offset =
      static_cast<int64_t>(address.kind == Operand::Register ? std::exchange(address.bits, 0) : 0);
  llvm::SmallVector<Slot, 5> inputs{s.input(address, kU64)};
  inputs.append(values.begin(), values.end());
  Step& step = s.emit(run, inputs, s.name == "st" ? 0 : items);
  step.space = space;
  step.immediate = offset;
  step.bytes = items * s.type().bytes();
  return step;
}

/// The integer type that moves the same bits.
Type storage_of(Type type) {
  return {type.kind == Type::Signed ? Type::Signed : Type::Unsigned, 8 * type.bytes()};
}

void decode_load(Statement& s, Space space) {
  const auto destinations = s.operand(0).elements();
  const bool named = s.operand(1).space == Space::Parameter;
  if (space == Space::Parameter) s.cost = Cost::Move;
  const Handler run = by_integer_or_byte(
      storage_of(s.type()), [&]<class T>(T) -> Handler { return named ? load_parameter<T> : load<T>; });
  const auto results =
      emit_access(s, run, space, s.operand(1), {}, static_cast<int>(destinations.size())).out;
  for (size_t i = 0; i < destinations.size(); ++i) s.assign(destinations[i], results[i], s.type());
}

void decode_store(Statement& s, Space space) {
  llvm::SmallVector<Slot, 4> values;
  for (const Operand& value : s.operand(1).elements()) values.push_back(s.input(value, s.type()));
  const Handler run = by_integer_or_byte(
      storage_of(s.type()), []<class T>(T) -> Handler { return store<std::make_unsigned_t<T>>; });
  emit_access(s, run, space, s.operand(0), values, static_cast<int>(values.size()));
}

void decode_atomic(Statement& s, Space space) {
  const size_t address = s.name == "atom" ? 1 : 0;
  const bool compares = llvm::is_contained(s.modifiers, "cas");
  const Handler run = s.type().is_float() && s.take("add")
                          ? atomic_float_add(s.type(), space)
                          : by_integer(s.type(), [&]<class T>(T) { return atomic_integer<T>(s); });
  const std::array values{s.input(address + 1), compares ? s.input(address + 2) : 0};
  const Slot previous = emit_access(s, run, space, s.operand(address), values, 1).out[0];
  if (s.name == "atom") s.result(previous);
}

void decode_copy(Statement& s) {
  if (!s.take("async")) s.unsupported();
  if (s.take("commit_group")) {
    s.emit(commit_copies, {}, 0);
  } else if (const int wait = s.take_one_of({"wait_group", "wait_all"}); wait >= 0) {
    s.emit(wait_for_copies, {}, 0).immediate = wait == 0 ? static_cast<int64_t>(s.operand(0).bits) : -1;
  } else {
    if (take_space(s) != Space::Global || s.operand(2).bits > 16) s.unsupported();
    const Slot size = s.input(s.operands.size() > 3 ? 3 : 2, kU32);
    s.emit(start_copy, {s.input(0, kU64), s.input(1, kU64), size}, 0).bytes = s.operand(2).bits;
  }
}

void decode_address_conversion(Statement& s, Space space) {
  s.cost = Cost::Move;
  const uint64_t shift = s.take("to") ? -window_of(space) : window_of(space);
  const Handler run = lanewise([](uint64_t a, uint64_t b) { return a + b; });
  s.result(s.apply(run, {s.input(1, kU64), s.constant(shift, kU64)}), kU64);
}

}  // namespace

bool decode_memory(Statement& s) {
  const llvm::StringRef name = s.name;
  if (!llvm::is_contained({"ld", "ldu", "st", "atom", "red", "cp", "cvta"}, name)) return false;
  ignore_hints(s);
  const Space space = take_space(s);
  if (name == "ld" || name == "ldu") decode_load(s, space);
  if (name == "st") decode_store(s, space);
  if (name == "atom" || name == "red") decode_atomic(s, space);
  if (name == "cp") decode_copy(s);
  if (name == "cvta") decode_address_conversion(s, space);
  return true;
}

}  // namespace gpu_sim
