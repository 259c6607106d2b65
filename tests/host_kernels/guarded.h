#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "tvjit/tensor.h"

namespace tvjit::test {

/// Random bytes that touch a forbidden page at one end, so that a stray access ends the test.
class Guarded {
 public:
  enum class Edge : uint8_t { Start, End };

  Guarded(int64_t bytes, Edge edge, std::mt19937_64& random) : bytes_(bytes) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t usable = (bytes + page - 1) / page * page;
    mapped_ = usable + 2 * page;
    mapping_ = static_cast<char*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(mapping_ + page, usable, PROT_READ | PROT_WRITE), 0);
    for (int64_t at = 0; at < usable; at += 8) {
      const uint64_t word = random();
      std::memcpy(mapping_ + page + at, &word, 8);
    }
    data_ = mapping_ + page + (edge == Edge::End ? usable - bytes : 0);
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { munmap(mapping_, mapped_); }

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] std::vector<char> bytes() const { return {data_, data_ + bytes_}; }
  /// All of it, flat.
  [[nodiscard]] Tensor as(DType type) const {
    return Tensor::borrow({data_, type, Shape(Dims{bytes_ / size_of(type)})});
  }

 private:
  int64_t bytes_;
  int64_t mapped_;
  char* mapping_;
  char* data_;
};

}  // namespace tvjit::test
