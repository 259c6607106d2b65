#pragma once

#include <deque>
#include <memory>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>

#include "compiler/kernel/abi.h"
#include "runtime/device/cuda/driver.h"

/// Who used what, on which stream, and whether that has ended. All of it is guarded by the lock of `Streams`.
namespace tvjit::cu {

/// Numbers the work that tvjit sends to one stream, from 1.
using Ticket = uint64_t;
using EventPtr = std::shared_ptr<OpaqueEvent>;

/// tvjit's work on one stream. Sending work only counts; an event is recorded when somebody has to know.
///
/// The user may destroy a stream once no StreamScope names it, so the last scope leaves an event behind, and
/// that stands for the stream from then on.
class Timeline : public std::enable_shared_from_this<Timeline> {
 public:
  Timeline(Context context, Stream stream, FaultRecord* fault)
      : context(context), stream(stream), fault(fault) {}

  /// Whether any thread may use the stream's handle now.
  [[nodiscard]] bool is_reachable() const { return (is_permanent || scopes > 0) && !is_per_thread(); }
  [[nodiscard]] bool is_per_thread() const {
    return reinterpret_cast<uintptr_t>(stream) == per_thread_stream;
  }
  [[nodiscard]] bool is_capturing() const;
  [[nodiscard]] bool is_done(Ticket ticket) const { return ticket <= done_; }
  /// No event follows `ticket` and none can be recorded, so only a wait for the whole context tells of its
  /// end.
  [[nodiscard]] bool is_stranded(Ticket ticket) const { return ticket > marked() && !is_reachable(); }

  /// Records an event after all work so far, unless the stream is capturing. The handle must be valid.
  void mark();
  /// An event that follows unfinished work, or null if that is stranded or its stream is capturing.
  EventPtr event_after(Ticket ticket);
  /// Learns what has ended, without waiting.
  void poll();
  void reached(Ticket ticket);
  /// Orders later work on this stream after `ticket` of another.
  void follow(Timeline& other, Ticket ticket);
  /// Gives up the events and the fault record of a timeline that has ended and will not be used again.
  FaultRecord* close();

  const Context context;
  const Stream stream;
  FaultRecord* fault;  ///< Null once closed.
  Ticket issued = 0;
  int scopes = 0;
  int shares = 0;  ///< Live buffers that somebody else uses on this stream.
  bool is_permanent = false;
  /// How far this stream is known to run behind each other one.
  llvm::SmallDenseMap<Timeline*, Ticket, 4> follows;

 private:
  struct Mark {
    Ticket ticket;
    EventPtr event;
  };

  [[nodiscard]] Ticket marked() const { return marks_.empty() ? done_ : marks_.back().ticket; }
  EventPtr unused_event();

  Ticket done_ = 0;
  std::deque<Mark> marks_;
  llvm::SmallVector<EventPtr, 4> events_;
};

using TimelinePtr = std::shared_ptr<Timeline>;

/// The work that has touched one buffer or kernel.
class Usage {
 public:
  struct Access {
    TimelinePtr timeline;
    Ticket last = 0;
    Ticket last_write = 0;
    /// Somebody else uses the memory on this stream, up to its release.
    bool is_shared = false;
  };

  /// Makes `timeline` wait for the accesses on other streams that a new one would race with.
  void order(Timeline& timeline, bool writes) const;
  /// Notes an access by the latest work of `timeline`.
  void note(const TimelinePtr& timeline, bool writes);
  /// Notes all the accesses of `other`.
  void absorb(const Usage& other);
  void share(const TimelinePtr& timeline);
  /// At release: counts all that the streams it was shared with hold by now as a use.
  void end_sharing();

  [[nodiscard]] llvm::ArrayRef<Access> accesses() const { return accesses_; }
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] bool is_stranded() const;

 private:
  Access& access_on(const TimelinePtr& timeline);

  llvm::SmallVector<Access, 1> accesses_;
};

}  // namespace tvjit::cu
