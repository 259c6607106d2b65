// Runs the steps of one warp. Lanes that diverge become separate paths, and the path of least rank goes
// first.
#include <algorithm>

#include "machine/block.h"
#include "violation.h"

namespace gpu_sim {
namespace {

constexpr uint64_t kBranchLimit = 1 << 28;

class Scheduler {
 public:
  explicit Scheduler(Warp& warp) : warp_(warp), kernel_(*warp.block->launch.kernel) {}

  void run() {
    try {
      while (take_turn()) warp_.block->counter ? follow<true>() : follow<false>();
    } catch (const Violation& violation) {
      const Dim3 block = warp_.block->index;
      violate(violation.code, "{0}\n  in kernel {1}, block ({2}, {3}, {4}), warp {5}, at '{6}'",
              violation.what(), kernel_.name, block[0], block[1], block[2], warp_.index,
              kernel_.steps[path_.position].text);
    }
  }

 private:
  [[nodiscard]] uint32_t rank_of(const Path& path) const {
    return path.waits == Path::No ? kernel_.steps[path.position].rank : UINT32_MAX;
  }

  auto first_path() {
    return std::ranges::min_element(warp_.paths, {}, [&](const Path& path) { return rank_of(path); });
  }

  /// Makes the next path current, if any can run.
  bool take_turn() {
    if (warp_.paths.empty()) return false;
    if (first_path()->waits != Path::No && !pass_warp_barriers()) return false;
    const auto first = first_path();
    path_ = *first;
    warp_.paths.erase(first);
    yield_rank_ = warp_.paths.empty() ? UINT32_MAX : rank_of(*first_path());
    return true;
  }

  /// With every path waiting, those at warp barriers have met, if they wait only for each other.
  bool pass_warp_barriers() {
    Mask met = 0;
    for (const Path& path : warp_.paths)
      if (kernel_.steps[path.position].flow == Flow::WarpBarrier) met |= path.mask;
    for (Path& path : warp_.paths) {
      if (path.waits != Path::ForLanes) continue;
      path_ = path;
      const Step& step = kernel_.steps[path.position];
      if (const Mask missing = members(step, path.mask) & ~(step.flow == Flow::WarpBarrier ? met : path.mask))
        violate(CUDA_ERROR_LAUNCH_FAILED, "deadlock: the lanes {0:x} are waited for, but never come",
                missing);
      step.run(step, warp_);
      path = {path.position + 1, path.mask};
    }
    return met != 0;
  }

  /// Sets lanes aside, with any others that are at the same step.
  void park(Path path) {
    if (!path.mask) return;
    const auto same = std::ranges::find_if(warp_.paths, [&](const Path& other) {
      return other.position == path.position &&
             (other.waits == Path::ForBlock) == (path.waits == Path::ForBlock);
    });
    if (same == warp_.paths.end()) return warp_.paths.push_back(path);
    same->mask |= path.mask;
    if (same->waits == Path::ForLanes) same->waits = Path::No;
  }

  /// The living lanes that `mask` names as taking part in a collective step.
  [[nodiscard]] Mask members(const Step& step, Mask mask) const {
    Mask named = 0;
    for_each_lane(mask, [&](int lane) {
      const Mask own = warp_.at<uint32_t>(step.in.back())[lane];
      if (!(own >> lane & 1))
        violate(CUDA_ERROR_ILLEGAL_INSTRUCTION, "lane {0} is not in its own mask {1:x}", lane, own);
      named |= own;
    });
    return named & warp_.alive;
  }

  /// Runs the current path until it splits, waits, ends, or passes another.
  template <bool kCounts>
  void follow() {
    const Step* steps = kernel_.steps.data();
    do {
      const Step& step = steps[path_.position];
      Mask active = path_.mask;
      if (step.guard) active &= step.guard_negated ? ~warp_.where(step.guard) : warp_.where(step.guard);
      warp_.active = active;
      const bool collective = step.flow == Flow::Collective || step.flow == Flow::WarpBarrier;
      if (collective && members(step, active) & ~path_.mask)
        return park({path_.position, path_.mask, Path::ForLanes});

      if constexpr (kCounts) warp_.block->counter->count_step(warp_, step, path_.mask);
      if (!active) {
        ++path_.position;
      } else if (step.flow == Flow::Next || collective) {
        step.run(step, warp_);
        ++path_.position;
      } else if (step.flow == Flow::Branch && active == path_.mask) {
        if (++branches_ > kBranchLimit) violate(CUDA_ERROR_LAUNCH_TIMEOUT, "the warp seems to loop for ever");
        path_.position = step.target;
      } else {
        return split(step, active);
      }
    } while (steps[path_.position].rank < yield_rank_);
    park(path_);
  }

  /// Sends the active lanes where a step says, and the rest on to the next.
  void split(const Step& step, Mask active) {
    park({path_.position + 1, path_.mask & ~active});
    if (step.flow == Flow::Branch) park({step.target, active});
    if (step.flow == Flow::Barrier) park({path_.position, active, Path::ForBlock});
    if (step.flow == Flow::Table) {
      const auto& table = kernel_.tables[step.target];
      for_each_lane(active, [&](int lane) {
        const uint32_t index = warp_.at<uint32_t>(step.in[0])[lane];
        if (index >= table.size())
          violate(CUDA_ERROR_INVALID_PC, "branch to entry {0} of {1}", index, table.size());
        park({table[index], 1U << lane});
      });
    }
    if (step.flow == Flow::Exit) {
      warp_.alive &= ~active;
      for (Path& path : warp_.paths)
        if (path.waits == Path::ForLanes) path.waits = Path::No;
    }
  }

  Warp& warp_;
  const Kernel& kernel_;
  Path path_;
  uint32_t yield_rank_ = 0;
  uint64_t branches_ = 0;
};

}  // namespace

void advance(Warp& warp) { Scheduler(warp).run(); }

}  // namespace gpu_sim
