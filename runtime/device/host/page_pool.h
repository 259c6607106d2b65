#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

namespace tvjit {

/// Large buffers, on huge pages where they fill one. Released buffers are kept, up to a cap, so that a warm
/// loop pays for no page faults. All but the newest of them the kernel may take back when memory runs short.
class PagePool {
 public:
  struct Block {
    std::byte* data;
    size_t bytes;
  };

  explicit PagePool(size_t idle_capacity);
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;
  ~PagePool() { shrink(0); }

  /// At least `bytes`. Throws MemoryError.
  Block take(size_t bytes);
  void give_back(Block block) noexcept;

 private:
  struct Idle : Block {
    size_t held;  ///< The kernel may take the pages that come after so many bytes.
  };

  std::optional<Block> take_idle(size_t size);
  void shrink(size_t bytes) noexcept;
  void offer_older_pages() noexcept;

  const size_t idle_capacity_;
  std::mutex mutex_;
  std::vector<Idle> idle_;  ///< The oldest comes first.
  size_t idle_bytes_ = 0;
};

/// The memory and swap that the process may use: the machine's, within the limits of its cgroup.
size_t machine_memory();

}  // namespace tvjit
