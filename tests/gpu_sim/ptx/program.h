// PTX as it is run: decoded once into steps that each work on a whole warp.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <llvm/ADT/StringRef.h>

namespace gpu_sim {

class Memory;
struct Step;
struct Warp;

constexpr int kLanes = 32;

/// The byte offset of a register's lanes in a warp's register file. Lanes have 64 bits or 32; a narrower
/// value lies in the low bits, and a predicate is 0 or 1. Slot 0 stands for no register.
using Slot = uint32_t;
using Handler = void (*)(const Step&, Warp&);

enum class Space : uint8_t { Generic, Global, Constant, Shared, Local, Parameter };

/// Where a space appears among generic addresses. Global addresses are generic ones already.
constexpr uint64_t window_of(Space space) {
  return space < Space::Shared ? 0 : static_cast<uint64_t>(space) << 52;
}

enum class Flow : uint8_t {
  Next,
  Branch,  ///< To `target`.
  Table,   ///< To entry `in[0]` of the kernel's table `target`.
  Exit,
  Collective,   ///< Runs once the lanes named by the last of `in` have all come.
  WarpBarrier,  ///< The same, but they may come to different ones.
  Barrier,      ///< Runs once the whole block has come.
};

/// How a step is counted. Of the steps of one PTX instruction, all but the first are a `Part`.
enum class Cost : uint8_t { Part, Plain, Move, Division };

struct Step {
  Handler run = nullptr;
  Slot guard = 0;
  bool guard_negated = false;
  Flow flow = Flow::Next;
  Space space = Space::Generic;
  uint8_t bytes = 0;  ///< Of one lane's access to memory.
  uint32_t rank = 0;  ///< Lanes that have diverged take turns by least rank, and so meet again.
  uint32_t target = 0;
  std::array<Slot, 4> out{};
  std::array<Slot, 5> in{};
  Cost cost = Cost::Part;
  bool copies = false;    ///< It only renames its inputs, so it would not wait for a load.
  int64_t immediate = 0;  ///< An offset from an address, or a mode.
  Handler inner = nullptr;
  llvm::StringRef text;
};

/// Registers that the machine fills, in the order of their slots. Sizes and indices have x, y and z.
enum Special : uint8_t {
  kThread = 1,
  kBlockSize = kThread + 3,
  kBlock = kBlockSize + 3,
  kGridSize = kBlock + 3,
  kLane = kGridSize + 3,
  kWarp,
  kLanesBelow,
  kDynamicShared,
  kDynamicSharedSize,
  kCarry,
  kSpecials,
};
constexpr Slot slot_of(int special) { return special * kLanes * sizeof(uint64_t); }

struct Constant {
  Slot slot;
  bool wide;
  uint64_t bits;
};

struct Parameter {
  uint32_t offset;
  uint32_t size;
};

/// An entry point, with the functions that it calls inlined.
struct Kernel {
  std::string name;
  std::vector<Step> steps;
  std::vector<std::vector<uint32_t>> tables;
  std::vector<Constant> constants;
  std::vector<Parameter> parameters;
  uint32_t register_file_bytes = slot_of(kSpecials);
  uint32_t parameter_bytes = 0;
  uint32_t shared_bytes = 0;
  uint32_t frame_bytes = 0;  ///< Local variables, and the arguments of calls.
  uint32_t local_bytes = 0;
  uint32_t registers = 0;
  uint32_t max_threads = 1024;
  std::array<uint32_t, 3> required_block{};
};

/// A loaded cubin or PTX text. Its variables live in `memory` for as long as it does.
struct Program {
  Program(const void* image, Memory& memory);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  Memory& memory;
  std::string text;
  bool from_cubin = false;
  int architecture = 0;
  std::map<std::string, Kernel> kernels;
  std::map<std::string, uint64_t> variables;
};

/// Fills in a program from its text.
void parse(Program& program);

}  // namespace gpu_sim
