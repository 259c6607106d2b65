#include "runtime/device/host/cgroup.h"

#include <fstream>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>

namespace tvjit {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& file) {
  std::string text;
  std::getline(std::ifstream(file), text, '\0');
  return text;
}

/// No limit reads as "max" or "-1", or has no file.
uint64_t limit_in(llvm::StringRef text) {
  uint64_t number = 0;
  return text.trim().getAsInteger(10, number) ? CgroupLimits::none : number;
}

/// A group has only the files of its own version and controllers.
void tighten(CgroupLimits& limits, const fs::path& group) {
  const auto lower = [&](uint64_t& limit, const char* file) {
    limit = std::min(limit, limit_in(text_of(group / file)));
  };
  lower(limits.memory, "memory.max");
  lower(limits.memory, "memory.limit_in_bytes");
  lower(limits.swap, "memory.swap.max");
  lower(limits.memory_and_swap, "memory.memsw.limit_in_bytes");

  const auto lower_cpus = [&](llvm::StringRef quota, llvm::StringRef period) {
    if (limit_in(quota) != CgroupLimits::none)
      limits.cpus = std::min(limits.cpus, llvm::divideCeil(limit_in(quota), limit_in(period)));
  };
  const std::string both = text_of(group / "cpu.max");
  std::apply(lower_cpus, llvm::StringRef(both).split(' '));
  lower_cpus(text_of(group / "cpu.cfs_quota_us"), text_of(group / "cpu.cfs_period_us"));
}

/// The process's group in the hierarchy that has `controller`, which is empty for version 2. Each line of
/// `groups` is "ID:CONTROLLERS:PATH".
fs::path group_of(llvm::StringRef groups, llvm::StringRef controller) {
  for (const llvm::StringRef line : llvm::split(groups, '\n')) {
    const auto [controllers, path] = line.split(':').second.split(':');
    if (controller.empty() ? controllers.empty()
                           : llvm::is_contained(llvm::split(controllers, ','), controller))
      return path.str();
  }
  return {};
}

/// mountinfo writes a space or a backslash, which systemd's names have, as a backslash and three octal
/// digits.
fs::path unescape(llvm::StringRef field) {
  std::string path;
  while (!field.empty()) {
    unsigned code = 0;
    const bool is_escape = field[0] == '\\' && !field.substr(1, 3).getAsInteger(8, code);
    path += is_escape ? static_cast<char>(code) : field[0];
    field = field.substr(is_escape ? 4 : 1);
  }
  return path;
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& process) {
  CgroupLimits limits;
  const std::string groups = text_of(process / "cgroup");
  const std::string mounts = text_of(process / "mountinfo");
  // Each line is "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS".
  for (const llvm::StringRef line : llvm::split(mounts, '\n')) {
    const auto [place, kind] = line.split(" - ");
    const auto fields = llvm::to_vector(llvm::split(place, ' '));
    const auto follow = [&](llvm::StringRef controller) {
      // A container's mount starts at its own group.
      const fs::path below = group_of(groups, controller).lexically_relative(unescape(fields[3]));
      if (below.empty() || *below.begin() == "..") return;
      fs::path group = unescape(fields[4]);
      tighten(limits, group);
      for (const fs::path& name : below) tighten(limits, group /= name);
    };
    if (kind.starts_with("cgroup2 ")) follow("");
    if (!kind.starts_with("cgroup ")) continue;
    for (const llvm::StringRef option : llvm::split(kind.rsplit(' ').second, ','))
      if (option == "memory" || option == "cpu") follow(option);
  }
  return limits;
}

}  // namespace tvjit
