#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_set>
#include <vector>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/FunctionExtras.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime/device/cuda/shared_ranges.h"
#include "tvjit/device.h"

namespace tvjit::cu {

/// A buffer or a kernel: something that must outlive the work, and the graphs, that use it.
struct Resource : std::enable_shared_from_this<Resource> {
  Usage usage;
  std::shared_ptr<SharedRange> range;  ///< Where other buffers may lie over the same memory.
};

struct Touch {
  Resource* resource;
  bool writes;
};

/// The calling thread's way into one GPU: a context made current, and the stream of its StreamScope.
class Caller {
 public:
  Caller(Context primary, int device, detail::StreamBinding& binding);

  /// Null for the legacy stream, however the user named it.
  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] Context context() const { return scope_.context(); }
  [[nodiscard]] bool is_capturing() const { return is_capturing_; }
  [[nodiscard]] detail::StreamBinding& binding() const { return binding_; }

 private:
  ContextScope scope_;
  RelaxedCapture relaxed_;
  detail::StreamBinding& binding_;
  Stream stream_;
  bool is_capturing_;
};

/// Orders the work on one GPU's streams, holds resources until their work has ended, and gathers index
/// errors. No lock is held while work is sent or a resource is released.
class Streams {
 public:
  using Work = llvm::function_ref<void(FaultRecord*)>;

  /// Runs `work`, which sends something to the caller's stream, in order with other streams' uses of
  /// `touches`. During a capture it orders nothing, and the graph holds the resources instead.
  void submit(const Caller& caller, llvm::ArrayRef<Touch> touches, Work work);
  /// Orders the caller's stream after all uses of `resource`, and its release after all work on that stream.
  void share(const Caller& caller, Resource& resource);
  /// From now on, orders the work on `resource` with that on any other that is exposed over these bytes.
  void expose(Resource& resource, const void* data, size_t bytes);
  /// The end of a StreamScope that has sent work.
  void leave(Timeline& timeline);

  /// Waits for the caller's stream.
  void wait(const Caller& caller);
  /// Waits for all of tvjit's work.
  void wait_for_all();
  /// Throws the first index error of any stream, or of those that `caller`'s has followed.
  void raise_fault(const Caller* caller = nullptr);

  /// Calls `release` with a stream that is in order after `usage`: its only one, else `spare`, made to wait
  /// for all. Returns false where that would take a wait on the host, or harm a capture.
  bool release_in_order(Usage& usage, Stream spare, llvm::function_ref<void(Stream)> release);
  /// Whether all of `usage` is on `stream`, and that is not capturing.
  bool is_confined_to(Usage& usage, Stream stream);
  /// Whether no work and no graph has used `resource`.
  bool is_untouched(const Resource& resource);
  /// Keeps `release` for a `collect` after the end of `usage`; one that throws is tried again.
  void retire(Usage usage, const void* data, size_t bytes, llvm::unique_function<void()> release);
  /// Whether enough has been retired to be worth collecting.
  [[nodiscard]] bool is_due() const;
  /// Releases what has ended, without waiting.
  void collect(const Caller& caller);
  /// Whether so much is stranded that it is time for `wait_for_all`.
  [[nodiscard]] bool is_clogged() const { return is_clogged_; }

  /// Makes sure that the first launch has a fault record without allocating.
  void reserve_fault_records(Context primary);

 private:
  struct Retired {
    Usage usage;
    size_t bytes;
    llvm::unique_function<void()> release;
  };

  /// What one captured graph uses.
  struct Capture {
    std::weak_ptr<void> graph;
    std::unordered_set<std::shared_ptr<const Resource>> held;
  };

  TimelinePtr timeline_of(const Caller& caller);
  void close_idle_timelines();
  FaultRecord* new_fault_record();
  void hold_for_graph(Stream stream, llvm::ArrayRef<Touch> touches);
  void drop_destroyed_graphs();
  std::vector<Retired> take_finished();

  std::mutex mutex_;
  Context primary_ = nullptr;
  /// By the stream's id, which unlike its handle is never reused. The default streams go by their context
  /// too.
  std::map<std::pair<Context, Id>, TimelinePtr> timelines_;
  std::vector<FaultRecord*> spare_faults_;
  FaultRecord* graph_fault_ = nullptr;  ///< A graph may be replayed on any stream.
  SharedRanges ranges_;
  std::map<uint64_t, Capture> captures_;
  std::vector<Retired> retired_;
  std::atomic<size_t> retired_weight_ = 0;  ///< Since the last `collect`.
  llvm::DenseSet<const void*> seen_;
  std::atomic<bool> is_clogged_ = false;
};

}  // namespace tvjit::cu
