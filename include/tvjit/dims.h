#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "tvjit/export.h"

namespace tvjit {

/// The most axes that a tensor may have.
inline constexpr int kMaxRank = 64;

/// A list of extents, strides or axes. Short ones need no allocation.
class Dims {
 public:
  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  // With `= default`, GCC clears the whole of any struct that holds one, by a slow string instruction.
  Dims() {}
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<int64_t>& values) : Dims(std::span(values)) {}
  Dims(std::span<const int64_t> values) { append(values); }
  Dims(const Dims& other) { *this = other; }
  Dims(Dims&& other) noexcept { *this = std::move(other); }
  ~Dims() { delete[] heap_; }

  static Dims filled(int size, int64_t value) {
    Dims dims;
    dims.reserve(size);
    std::fill_n(dims.data(), dims.size_ = size, value);
    return dims;
  }

  Dims& operator=(const Dims& other) {
    if (this == &other) return *this;
    if (heap_ || other.heap_) {
      size_ = 0;
      append(other);
    } else {
      inline_ = other.inline_;
      size_ = other.size_;
    }
    return *this;
  }

  Dims& operator=(Dims&& other) noexcept {
    inline_ = other.inline_;
    std::swap(heap_, other.heap_);
    std::swap(capacity_, other.capacity_);
    size_ = other.size_;
    other.size_ = 0;
    return *this;
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  int64_t* data() { return heap_ ? heap_ : inline_.data(); }
  [[nodiscard]] const int64_t* data() const { return heap_ ? heap_ : inline_.data(); }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + size_; }
  [[nodiscard]] const int64_t* begin() const { return data(); }
  [[nodiscard]] const int64_t* end() const { return data() + size_; }
  int64_t& operator[](int64_t i) { return data()[i]; }
  const int64_t& operator[](int64_t i) const { return data()[i]; }
  int64_t& back() { return data()[size_ - 1]; }
  [[nodiscard]] int64_t back() const { return data()[size_ - 1]; }

  /// The values from `first` up to `last`.
  [[nodiscard]] std::span<const int64_t> range(int first, int last) const {
    return {data() + first, data() + last};
  }

  void push_back(int64_t value) {
    reserve(size_ + 1);
    data()[size_++] = value;
  }

  void append(std::span<const int64_t> values) {
    reserve(size_ + static_cast<int>(values.size()));
    for (int64_t value : values) data()[size_++] = value;
  }

  void insert(int position, int64_t value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }

  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  static constexpr int kInline = 6;

  void reserve(int size) {
    if (size <= capacity_) return;
    capacity_ = 2 * size;
    auto* larger = new int64_t[capacity_];
    std::copy(begin(), end(), larger);
    delete[] heap_;
    heap_ = larger;
  }

  int64_t* heap_ = nullptr;
  int size_ = 0;
  int capacity_ = kInline;
  std::array<int64_t, kInline> inline_ = {};
};

/// As "[2, 3]".
TVJIT_API std::string to_string(const Dims& dims);
TVJIT_API std::ostream& operator<<(std::ostream& out, const Dims& dims);

}  // namespace tvjit
