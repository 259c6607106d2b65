// What a test can ask of the simulated GPU, beyond the CUDA Driver API. See docs/simulator.md.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gpu_sim {

/// Each starts from the environment variable named beside it.
struct Settings {
  int devices = 1;                      ///< TVJIT_SIM_DEVICES
  int architecture = 90;                ///< TVJIT_SIM_ARCH
  int driver_version = 13000;           ///< TVJIT_SIM_DRIVER
  uint64_t memory_bytes = 80ULL << 30;  ///< TVJIT_SIM_MEMORY: the cap for each device.
  uint64_t sample_blocks = 0;           ///< TVJIT_SIM_SAMPLE: how many blocks of a launch run; 0 is all.
  uint64_t seed = 0;                    ///< TVJIT_SIM_SEED: picks the order of blocks and warps.
  bool abort_on_violation = false;      ///< TVJIT_SIM_ABORT
  bool count = false;                   ///< Keeps the counts of each launch for `take_counts`.
  std::string report;                   ///< TVJIT_SIM_REPORT: a file that counts are appended to.
  bool pools = true;                    ///< TVJIT_SIM_POOLS: whether there are stream-ordered pools.
  int peer_group = 8;  ///< TVJIT_SIM_PEERS: GPUs reach each other's memory in groups of so many.
  std::map<int, int> other_architectures;  ///< By device, for those that are not of `architecture`.
};

/// Global loads, or global stores and atomics, summed over the blocks that ran. A sector is 32 bytes.
struct Traffic {
  std::map<int, uint64_t> bytes_by_width;  ///< Bytes moved, by the width of one thread's access.
  uint64_t requested_sectors = 0;          ///< Distinct within each warp instruction.
  uint64_t distinct_sectors = 0;           ///< Distinct within each block.
  uint64_t used_bytes = 0;                 ///< Distinct within each block.

  [[nodiscard]] uint64_t bytes() const {
    uint64_t total = 0;
    for (const auto& [width, moved] : bytes_by_width) total += moved;
    return total;
  }
  /// 1 when no block asks for a sector twice.
  [[nodiscard]] double request_ratio() const {
    return distinct_sectors ? double(requested_sectors) / double(distinct_sectors) : 1;
  }
  /// 1 when each block uses every byte of the sectors that it touches.
  [[nodiscard]] double used_fraction() const {
    return distinct_sectors ? double(used_bytes) / double(32 * distinct_sectors) : 1;
  }
};

/// What one launch did, in the blocks that ran.
struct Counts {
  std::string kernel;
  uint64_t blocks = 0;
  uint64_t blocks_run = 0;
  uint64_t threads_per_block = 0;
  Traffic loads;
  Traffic stores;
  /// Counted here and not in `loads`: those of less than 16 bytes, from addresses that were worked out from
  /// loaded values, where the warp uses at most half of the sectors' bytes.
  Traffic gathers;
  uint64_t worst_bank_conflict = 0;     ///< 1 is free of conflicts; 0 means no shared access.
  uint64_t worst_indexed_conflict = 0;  ///< The same, instead, where loaded values give the addresses.
  double mean_bank_conflict = 0;        ///< Over the phases of all shared accesses.
  uint64_t in_flight_per_thread = 0;    ///< The most bytes that a thread loads before it uses any.
  double in_flight_per_block = 0;       ///< The sum of each thread's most, averaged over the blocks.
  uint64_t blocks_per_sm = 0;           ///< As threads, registers and shared memory allow.
  uint64_t registers = 0;               ///< For each thread, from the cubin; 0 for plain PTX.
  uint64_t shared_bytes = 0;            ///< Static and dynamic.
  uint64_t local_bytes = 0;             ///< For each thread; with spills, when loaded from a cubin.
  uint64_t instructions = 0;            ///< PTX instructions, summed over threads.
  uint64_t moves = 0;                   ///< Those that the assembler mostly folds: mov, cvta and ld.param.
  uint64_t divisions = 0;               ///< Those that are an integer div or rem.
  uint64_t warp_instructions = 0;
};

/// What has been created and not yet destroyed.
struct Live {
  uint64_t device_bytes = 0;
  uint64_t device_allocations = 0;
  uint64_t host_allocations = 0;
  uint64_t pools = 0;
  uint64_t streams = 0;
  uint64_t events = 0;
  uint64_t libraries = 0;  ///< Modules included.
  uint64_t graphs = 0;     ///< Instantiated ones included.
  bool operator==(const Live&) const = default;
};

/// Thread-safe. Driver calls go by their names with no version suffix, and "" stands for any call.
class [[gnu::visibility("default")]] Control {
 public:
  virtual Settings settings() = 0;
  virtual void configure(const Settings& settings) = 0;

  /// Makes the `nth` call of `name` from now (1 is the next) return the CUresult `error` and do nothing.
  /// It replaces any earlier request, and an `nth` of 0 just withdraws that.
  virtual void fail_call(const std::string& name, uint64_t nth, int error) = 0;
  /// Whether the call chosen by `fail_call` is still to come.
  virtual bool failure_pending() = 0;
  /// How often each call has been made.
  virtual std::map<std::string, uint64_t> calls() = 0;
  virtual Live live() = 0;

  /// While a CUstream is held, queries report its new work as not ready until the host waits for it.
  virtual void hold(void* stream, bool held) = 0;

  /// The messages of the violations since this was last called.
  virtual std::vector<std::string> take_violations() = 0;
  /// The counts of the launches since this was last called; see `Settings::count`.
  virtual std::vector<Counts> take_counts() = 0;

 protected:
  ~Control() = default;
};

/// Null when the CUDA driver is a real one, or missing.
inline Control* control() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* entry = driver ? dlsym(driver, "gpu_sim_control") : nullptr;
  return entry ? reinterpret_cast<Control* (*)()>(entry)() : nullptr;
}

}  // namespace gpu_sim
