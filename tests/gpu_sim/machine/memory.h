// The memory that kernels and copies address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace gpu_sim {

enum class Access : uint8_t { Read, Write, Atomic };
const char* name_of(Access access);

/// Zeroed bytes. Large ones take up memory only where they are touched.
class Pages {
 public:
  explicit Pages(uint64_t size);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();
  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  uint64_t mapped_ = 0;
};

/// A point in the order of one stream's work.
struct Moment {
  uint64_t stream = 0;
  uint64_t tick = 0;
};

/// The span of an allocation's bytes, as offsets, that one piece of work accessed.
struct Use {
  Access access = Access::Read;
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  Moment moment;
};

class Allocation {
 public:
  enum class Kind : uint8_t { Device, Pool, Managed, Pinned, Variable };

  /// Pinned memory lies at its host address, and ignores `address`.
  Allocation(Kind kind, uint64_t address, uint64_t size);

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] bool holds(uint64_t begin, uint64_t length) const {
    return begin - address <= size && length <= size - (begin - address);
  }
  [[nodiscard]] bool on_device() const { return kind != Kind::Pinned && kind != Kind::Variable; }

  /// One bit for each byte, set once it is written. Null when all are.
  [[nodiscard]] uint32_t* written() const {
    return written_ ? reinterpret_cast<uint32_t*>(written_->data()) : nullptr;
  }
  void mark_written(uint64_t offset, uint64_t length);
  /// The offset of the first such byte in a span, or of the span's end.
  [[nodiscard]] uint64_t first_unwritten(uint64_t offset, uint64_t length) const;

  Kind kind;
  uint64_t address;
  uint64_t size;
  int device = 0;
  void* context = nullptr;
  void* pool = nullptr;
  Moment allocated;
  std::vector<Use> uses;  ///< Those that may still be running.

 private:
  Pages bytes_;
  std::unique_ptr<Pages> written_;
};

/// Device addresses are never reused, lie far apart, and fault when the host dereferences them.
class Memory {
 public:
  static constexpr uint64_t kFirstAddress = 1ULL << 56;

  uint64_t reserve(uint64_t size);
  Allocation& add(Allocation::Kind kind, uint64_t address, uint64_t size);
  /// The allocation that `address` lies in, or null.
  Allocation* find(uint64_t address);
  /// The allocation that holds a whole span; a violation if there is none.
  Allocation& at(uint64_t address, uint64_t length, Access access);

  std::map<uint64_t, std::unique_ptr<Allocation>> allocations;

 private:
  uint64_t next_ = kFirstAddress;
};

[[noreturn]] void report_unwritten(const Allocation& allocation, uint64_t offset);

}  // namespace gpu_sim
