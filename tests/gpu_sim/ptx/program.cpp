// Takes a program's PTX, and what the assembler found out about it, from a cubin.
#include "ptx/program.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "machine/memory.h"
#include "violation.h"

namespace gpu_sim {
namespace {

template <class T>
T read(const char* bytes, uint64_t index = 0) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

/// Empty if there is no such section.
llvm::StringRef section(const char* image, llvm::StringRef name) {
  const auto header = read<Elf64_Ehdr>(image);
  const char* names = image + read<Elf64_Shdr>(image + header.e_shoff, header.e_shstrndx).sh_offset;
  for (int i = 0; i < header.e_shnum; ++i)
    if (const auto entry = read<Elf64_Shdr>(image + header.e_shoff, i); name == names + entry.sh_name)
      return {image + entry.sh_offset, entry.sh_size};
  return {};
}

/// A record of `.nv.info` has a format, an attribute, and 16 bits that in one format give a payload's size.
void read_resources(const char* image, Program& program) {
  constexpr char kSized = 4;
  constexpr char kFrameSize = 0x11;
  constexpr char kRegisterCount = 0x2f;
  const char* symbols = section(image, ".symtab").data();
  const char* names = section(image, ".strtab").data();
  for (llvm::StringRef rest = section(image, ".nv.info"); rest.size() >= 4;) {
    const char attribute = rest[1];
    const char* payload = rest.data() + 4;
    rest = rest.substr(4 + (rest[0] == kSized ? read<uint16_t>(rest.begin(), 1) : 0));
    if (attribute != kFrameSize && attribute != kRegisterCount) continue;
    const auto found =
        program.kernels.find(names + read<Elf64_Sym>(symbols, read<uint32_t>(payload)).st_name);
    if (found == program.kernels.end()) continue;
    Kernel& kernel = found->second;
    (attribute == kFrameSize ? kernel.local_bytes : kernel.registers) = read<uint32_t>(payload, 1);
  }
}

void release_variables(Program& program) {
  for (const auto& [name, address] : program.variables) program.memory.allocations.erase(address);
}

}  // namespace

Program::Program(const void* image, Memory& memory) : memory(memory) {
  const char* bytes = static_cast<const char*>(image);
  from_cubin = std::strncmp(bytes, ELFMAG, SELFMAG) == 0;
  text = from_cubin ? section(bytes, ".nv_debug_ptx_txt").str() : bytes;
  std::ranges::replace(text, '\0', '\n');
  if (text.find(".version") == std::string::npos)
    violate(CUDA_ERROR_INVALID_IMAGE, "the image holds no PTX; compile cubins with -lineinfo");
  try {
    parse(*this);
  } catch (...) {
    release_variables(*this);
    throw;
  }
  if (from_cubin) read_resources(bytes, *this);
}

Program::~Program() { release_variables(*this); }

}  // namespace gpu_sim
