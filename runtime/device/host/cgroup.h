#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace tvjit {

/// What this process's control groups allow it, as in a container or a systemd service.
struct CgroupLimits {
  static constexpr uint64_t none = std::numeric_limits<uint64_t>::max();

  uint64_t memory = none;  ///< In bytes, like the next two.
  uint64_t swap = none;
  uint64_t memory_and_swap = none;
  uint64_t cpus = none;  ///< The quota of CPU time, rounded up.
};

/// The tightest limits of the process's groups and of those above them, in either version of cgroups.
/// `process` is its folder in /proc.
CgroupLimits cgroup_limits(const std::filesystem::path& process = "/proc/self");

}  // namespace tvjit
