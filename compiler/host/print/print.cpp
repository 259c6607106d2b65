#include <bit>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/host/plan.h"
#include "compiler/host/print/arithmetic.h"
#include "compiler/host/print/writer.h"
#include "compiler/support/fail.h"

namespace tvjit::llvm_ir {
namespace {

using ir::Code;
using ir::Value;

constexpr const char* kMetadata = R"(
!0 = !{}
!1 = !{i32 1}
!2 = !{!"branch_weights", i32 1, i32 100000}
)";
constexpr const char* kInvariant = ", !invariant.load !0";
constexpr const char* kStreaming = ", !nontemporal !1";
constexpr const char* kUnlikely = ", !prof !2";

/// Memory and control flow. It knows these effects:
/// - `prefetch` (memory, offset);
/// - `copy` (to, offset, from, offset, count), all in bytes;
/// - `fence`, which orders streaming stores.
class Printer {
 public:
  Printer(const ir::Kernel& kernel, const HostTarget& target) : kernel_(kernel), target_(target) {}

  std::string print() {
    write(kernel_.body);
    std::string text;
    const std::string comment = kernel_.map + "\n" + kernel_.description;
    for (const llvm::StringRef line : llvm::split(comment, '\n'))
      if (!line.empty()) text += "; " + line.str() + "\n";
    text += "\ndefine void @" + kernel_.name + "(ptr %arguments, i64 %first, i64 %last) #0 {\nentry:\n";
    text += allocations_ + out_.body() + "  ret void\n}\n\n";
    for (const std::string& declaration : out_.declarations()) text += declaration + "\n";
    const std::string width = "-vector-width\"=\"" + std::to_string(8 * target_.vector_bytes) + "\" ";
    return text + "attributes #0 = { nounwind \"probe-stack\"=\"inline-asm\" \"min-legal" + width +
           "\"prefer" + width + "}\n" + kMetadata;
  }

 private:
  Typed operator[](Value value) const { return values_.at(value); }

  void write(const ir::Block& block) {
    for (Value instruction : block) {
      Typed result = write(*instruction);
      values_[instruction] = std::move(result);
    }
  }

  Typed write(ir::Instruction& instruction) {
    llvm::SmallVector<Typed, 3> operands;
    for (Value operand : instruction.operands) operands.push_back((*this)[operand]);
    const ir::Type type = instruction.type;
    switch (instruction.code) {
      case Code::Constant: return constant(type, instruction.immediate);
      case Code::Argument: return argument(instruction);
      case Code::Builtin: {
        const bool is_first = static_cast<ir::Builtin>(instruction.immediate) == ir::Builtin::FirstItem;
        return convert(out_, {{DType::I64}, is_first ? "%first" : "%last"}, type.element);
      }
      case Code::Array:
        return {type,
                allocate(format("[{0} x i8], align 64", instruction.immediate * size_of(type.element)))};
      case Code::Variable: {
        const Typed variable{operands[0].type, allocate(spell(operands[0].type))};
        out_.line("store " + operands[0].typed() + ", ptr " + variable.text);
        return variable;
      }
      case Code::Read: return out_.define(type, "load " + spell(type) + ", ptr " + operands[0].text);
      case Code::Load: return load(instruction);
      case Code::Write: out_.line("store " + operands[1].typed() + ", ptr " + operands[0].text); break;
      case Code::Store: store(instruction); break;
      case Code::Effect: effect(instruction, operands); break;
      case Code::Fault: fault(instruction.immediate, operands); break;
      case Code::If: branch(instruction); break;
      case Code::For: loop(instruction, operands); return (*this)[&instruction];
      case Code::Repeat: repeat(instruction); break;
      case Code::Break:
        out_.jump(exits_.back());
        out_.start_block(out_.fresh("unreached"));
        break;
      default: return write_pure(out_, target_, instruction, operands);
    }
    return {};
  }

  std::string allocate(const std::string& what) {
    std::string name = out_.fresh("local");
    allocations_ += "  " + name + " = alloca " + what + "\n";
    return name;
  }

  Typed argument(const ir::Instruction& instruction) {
    const ir::Argument& argument = kernel_.arguments[instruction.immediate];
    const bool is_pointer =
        argument.kind == ir::Argument::Kind::Buffer || argument.kind == ir::Argument::Kind::Fault;
    const std::string word =
        out_.define(format("getelementptr i64, ptr %arguments, i64 {0}", instruction.immediate));
    const std::string name = "%arg." + argument.name;
    out_.line(name + " = load " + (is_pointer ? "ptr" : spell(instruction.type)) + ", ptr " + word +
              kInvariant);
    return {instruction.type, name};
  }

  std::string step(const std::string& base, const Typed& offset, ir::Addressing addressing) {
    const Typed index = is_signed(offset.type.element) ? offset : convert(out_, offset, DType::I64);
    return out_.define(
        format("getelementptr [{0} x i8], ptr {1}, {2}", addressing.unit, base, index.typed()));
  }

  /// A pointer, or a vector of them. The terms of a sum become steps of their own, which addressing modes
  /// take.
  std::string address(const ir::Instruction& access, Value offset) {
    const std::string base = (*this)[access.operands[0]].text;
    const auto plus = [&](const std::string& from, Value term) {
      return step(from, (*this)[term], access.addressing);
    };
    if (offset->code != Code::Add) return plus(base, offset);
    Value left = offset->operands[0], right = offset->operands[1];
    if (offset->type == ir::Type{DType::I64}) return plus(address(access, left), right);
    // Offsets stay 2^24 short of overflow, so a smaller constant may be added after widening.
    if (offset->type == ir::Type{DType::I32} && right->code == Code::Constant &&
        llvm::isInt<24>(static_cast<int32_t>(right->immediate)))
      return plus(plus(base, left), right);
    return plus(base, offset);
  }
  std::string address(const ir::Instruction& access) { return address(access, access.operands[1]); }

  /// Runs `body` unless `mask` is a scalar that fails.
  void guarded(Value mask, llvm::function_ref<void()> body) {
    if (!mask || mask->type.lanes > 1) return body();
    const std::string taken = out_.fresh("guarded");
    const std::string after = out_.fresh("after");
    out_.branch((*this)[mask], taken, after);
    out_.start_block(taken);
    body();
    out_.jump(after);
    out_.start_block(after);
  }

  /// The mask of the intrinsic that an access needs, if it needs one. LLVM splits an odd number of lanes into
  /// several accesses: a masked store beats that, but a masked load is slow when it misses the cache.
  std::optional<Typed> lane_mask(const ir::Instruction& access, Value mask) {
    const ir::Type type = access.type.with(DType::Bool);
    if (mask && mask->type.lanes > 1) return (*this)[mask];
    if (access.operands[1]->type.lanes > 1) return constant(type, 1);
    if (std::has_single_bit<unsigned>(type.lanes) || access.code == Code::Load || !target_.has_byte_masks())
      return std::nullopt;
    llvm::SmallVector<int> lanes(std::bit_ceil<unsigned>(type.lanes), type.lanes);
    std::fill_n(lanes.begin(), type.lanes, 0);
    return out_.shuffle(constant(type, 1), constant(type, 0), lanes);
  }

  /// How the intrinsics for masks, gathers and scatters spell an access.
  struct Masked {
    std::string type, callee, parameters, arguments;
  };

  Masked masked(const ir::Instruction& access, const Typed& mask, const char* run, const char* lanes) {
    const ir::Type type = mask.type.with(access.type.element);
    const int pointers = access.operands[1]->type.lanes;
    const std::string pointer = spell("ptr", pointers);
    const std::string callee = pointers > 1 ? format("{0}.{1}.v{2}p0", lanes, suffix_of(type), pointers)
                                            : format("{0}.{1}.p0", run, suffix_of(type));
    return {
        spell(type), "@llvm.masked." + callee, pointer + ", i32, " + spell(mask.type),
        format("{0} {1}, i32 {2}, {3}", pointer, address(access), access.addressing.alignment, mask.typed())};
  }

  [[nodiscard]] bool is_read_only(Value memory) const {
    return memory->code == Code::Argument && !kernel_.arguments[memory->immediate].is_written;
  }

  /// A vector passes through memory, which is quicker than extracting its lanes.
  void for_each_lane(const std::string& element, int lanes, const std::string& vector,
                     llvm::function_ref<void(int, const std::string&)> body) {
    const std::string slot = allocate(spell(element, lanes));
    out_.line(format("store volatile {0} {1}, ptr {2}", spell(element, lanes), vector, slot));
    for (int lane = 0; lane < lanes; ++lane) {
      const std::string place =
          out_.define(format("getelementptr {0}, ptr {1}, i64 {2}", element, slot, lane));
      body(lane, out_.define(format("load volatile {0}, ptr {1}", element, place)));
    }
  }

  /// A pointer for each lane. Where a vector `mask` fails, it points to a zero.
  void for_each_address(const ir::Instruction& access, Value mask,
                        llvm::function_ref<void(int, const std::string&)> body) {
    const Typed offsets = (*this)[access.operands[1]];
    const int lanes = offsets.type.lanes;
    if (lanes == 1) return body(0, address(access));
    if (mask && mask->type.lanes > 1) {
      const std::string pointers = spell("ptr", lanes);
      const std::string zero = allocate("i64");
      allocations_ += "  store i64 0, ptr " + zero + "\n";
      const std::string zeros =
          out_.define(format("getelementptr i8, ptr {0}, {1} zeroinitializer", zero, spell("i64", lanes)));
      const std::string chosen =
          format("select {0}, {1} {2}, {1} {3}", (*this)[mask].typed(), pointers, address(access), zeros);
      return for_each_lane("ptr", lanes, out_.define(chosen), body);
    }
    const ir::Type type{offsets.type.element};
    for_each_lane(spell(type), lanes, offsets.text, [&](int lane, const std::string& offset) {
      body(lane, step((*this)[access.operands[0]].text, {type, offset}, access.addressing));
    });
  }

  /// Scalar loads overlap more cache misses than the gather instructions do.
  Typed gather(const ir::Instruction& access, Value mask) {
    const ir::Type type{access.type.element};
    Typed result{access.type, "poison"};
    for_each_address(access, mask, [&](int lane, const std::string& pointer) {
      result = out_.insert(
          result, out_.define(type, format("load {0}, ptr {1}, align 1", spell(type), pointer)), lane);
    });
    return result;
  }

  Typed load_lanes(const ir::Instruction& access, Value mask) {
    // Where no instruction gathers under a mask, LLVM would branch on each lane.
    const bool has_instruction =
        mask && mask->type.lanes > 1 && size_of(access.type.element) >= 4 && target_.has("avx512f");
    if (access.operands[1]->type.lanes > 1 && !has_instruction) return gather(access, mask);
    const std::optional<Typed> lanes = lane_mask(access, mask);
    if (!lanes)
      return out_.define(access.type, format("load {0}, ptr {1}, align {2}{3}", spell(access.type),
                                             address(access), access.addressing.alignment,
                                             is_read_only(access.operands[0]) ? kInvariant : ""));
    const Masked call = masked(access, *lanes, "load", "gather");
    out_.declare(format("{0} {1}({2}, {0})", call.type, call.callee, call.parameters));
    return out_.define(access.type, format("call {0} {1}({2}, {0} zeroinitializer)", call.type, call.callee,
                                           call.arguments));
  }

  Typed load(const ir::Instruction& access) {
    Value mask = access.operands.size() > 2 ? access.operands[2] : nullptr;
    const std::string before = out_.current_block();
    Typed result;
    std::string source;
    guarded(mask, [&] {
      result = load_lanes(access, mask);
      source = out_.current_block();
    });
    if (source == before) return result;
    return out_.define(access.type, format("phi {0} [{1}, {2}], [zeroinitializer, {3}]", spell(access.type),
                                           result.text, source, before));
  }

  void store(const ir::Instruction& access) {
    Value mask = access.operands.size() > 3 ? access.operands[3] : nullptr;
    const Typed value = (*this)[access.operands[2]];
    guarded(mask, [&] {
      const std::optional<Typed> lanes = lane_mask(access, mask);
      if (!lanes)
        return out_.line(format("store {0}, ptr {1}, align {2}{3}", value.typed(), address(access),
                                access.addressing.alignment, access.addressing.streaming ? kStreaming : ""));
      const Masked call = masked(access, *lanes, "store", "scatter");
      out_.declare(format("void {0}({1}, {2})", call.callee, call.type, call.parameters));
      const Typed padded = out_.resize(value, lanes->type.lanes);
      out_.line(format("call void {0}({1}, {2})", call.callee, padded.typed(), call.arguments));
    });
  }

  void effect(const ir::Instruction& instruction, llvm::ArrayRef<Typed> operands) {
    if (instruction.callee == "prefetch") {
      out_.declare("void @llvm.prefetch.p0(ptr, i32, i32, i32)");
      for_each_address(instruction, nullptr, [&](int /*lane*/, const std::string& pointer) {
        out_.line("call void @llvm.prefetch.p0(ptr " + pointer + ", i32 0, i32 3, i32 1)");
      });
    } else if (instruction.callee == "copy") {
      const auto at = [&](int k) {
        return out_.define("getelementptr i8, ptr " + operands[k].text + ", " + operands[k + 1].typed());
      };
      const std::string to = at(0);
      const std::string from = at(2);
      const std::string callee = "@llvm.memcpy.p0.p0." + suffix_of(operands[4].type);
      out_.declare(format("void {0}(ptr, ptr, {1}, i1)", callee, spell(operands[4].type)));
      out_.line(
          format("call void {0}(ptr {1}, ptr {2}, {3}, i1 false)", callee, to, from, operands[4].typed()));
    } else {
      invariant(instruction.callee == "fence", "a host kernel has only known effects");
      if (!target_.is_x86()) return out_.line("fence release");
      out_.declare("void @llvm.x86.sse.sfence()");
      out_.line("call void @llvm.x86.sse.sfence()");
    }
  }

  /// Reports the first bad lane. It calls nothing, so the hot path keeps its registers.
  void fault(int64_t kind, llvm::ArrayRef<Typed> operands) {
    const std::string& record = operands[0].text;
    const Typed& bad = operands[1];
    const std::string claim = out_.fresh("claim");
    const std::string report = out_.fresh("report");
    const std::string after = out_.fresh("after");
    const Typed any = bad.type.lanes == 1
                          ? bad
                          : out_.call({DType::Bool}, "llvm.vector.reduce.or." + suffix_of(bad.type), bad);
    out_.line("br " + any.typed() + ", label " + claim + ", label " + after + kUnlikely);

    out_.start_block(claim);
    const std::string swap = out_.define(format("cmpxchg ptr {0}, i32 {1}, i32 {2} acquire monotonic", record,
                                                +FaultRecord::Clear, +FaultRecord::Claimed));
    out_.branch(out_.define({DType::Bool}, "extractvalue { i32, i1 } " + swap + ", 1"), report, after);

    out_.start_block(report);
    const auto fill = [&](size_t offset, const Typed& value) {
      const std::string field = out_.define(format("getelementptr i8, ptr {0}, i64 {1}", record, offset));
      out_.line("store " + value.typed() + ", ptr " + field);
    };
    fill(offsetof(FaultRecord, kind), constant({DType::U32}, kind));
    fill(offsetof(FaultRecord, index), first_where(bad, operands[2]));
    fill(offsetof(FaultRecord, extent), operands[3]);
    out_.line(format("store atomic i32 {0}, ptr {1} release, align 4", +FaultRecord::Ready, record));
    out_.jump(after);
    out_.start_block(after);
  }

  /// The first lane of `values` for which `mask` holds, as it does for some.
  Typed first_where(const Typed& mask, const Typed& values) {
    if (values.type.lanes == 1 || mask.type.lanes == 1) return out_.extract(values, 0);
    const std::string bits = "i" + std::to_string(mask.type.lanes);
    const std::string packed = out_.define("bitcast " + mask.typed() + " to " + bits);
    out_.declare(format("{0} @llvm.cttz.{0}({0}, i1)", bits));
    const std::string lane = out_.define(format("call {0} @llvm.cttz.{0}({0} {1}, i1 true)", bits, packed));
    return out_.define({values.type.element},
                       format("extractelement {0}, {1} {2}", values.typed(), bits, lane));
  }

  void branch(const ir::Instruction& instruction) {
    const std::string yes = out_.fresh("then");
    const std::string after = out_.fresh("after");
    const std::string no = instruction.otherwise.empty() ? after : out_.fresh("else");
    out_.branch((*this)[instruction.operands[0]], yes, no);
    out_.start_block(yes);
    write(instruction.body);
    out_.jump(after);
    if (no != after) {
      out_.start_block(no);
      write(instruction.otherwise);
      out_.jump(after);
    }
    out_.start_block(after);
  }

  /// The test is at the bottom, so that what is invariant runs on every trip and can be hoisted.
  void loop(ir::Instruction& instruction, llvm::ArrayRef<Typed> bounds) {
    const Typed& first = bounds[0];
    const char* less = is_signed(first.type.element) ? "icmp slt" : "icmp ult";
    const std::string top = out_.fresh("loop");
    const std::string bottom = out_.fresh("next");
    const std::string before = out_.current_block();
    const Typed index{first.type, out_.fresh(instruction.name.empty() ? "i" : instruction.name + ".")};
    const Typed next{first.type, out_.fresh()};
    exits_.push_back(out_.fresh("done"));
    out_.branch(out_.compare(less, first, bounds[1]), top, exits_.back());

    out_.start_block(top);
    out_.line(format("{0} = phi {1} [{2}, {3}], [{4}, {5}]", index.text, spell(index.type), first.text,
                     before, next.text, bottom));
    values_[&instruction] = index;
    write(instruction.body);
    out_.jump(bottom);

    out_.start_block(bottom);
    out_.line(next.text + " = add " + index.typed() + ", " + bounds[2].text);
    out_.branch(out_.compare(less, next, bounds[1]), top, exits_.back());
    out_.start_block(exits_.pop_back_val());
  }

  void repeat(const ir::Instruction& instruction) {
    const std::string top = out_.fresh("repeat");
    exits_.push_back(out_.fresh("done"));
    out_.jump(top);
    out_.start_block(top);
    write(instruction.body);
    out_.jump(top);
    out_.start_block(exits_.pop_back_val());
  }

  const ir::Kernel& kernel_;
  const HostTarget& target_;
  Writer out_;
  std::string allocations_;
  llvm::DenseMap<Value, Typed> values_;
  llvm::SmallVector<std::string> exits_;  ///< Of the loops that are open.
};

}  // namespace
}  // namespace tvjit::llvm_ir

tvjit::KernelSource tvjit::host::print_kernel(const ir::Kernel& kernel, const HostTarget& target) {
  return {kernel.name, llvm_ir::Printer(kernel, target).print()};
}
