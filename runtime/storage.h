#pragma once

#include <cstddef>
#include <memory>

#include "tvjit/device.h"

namespace tvjit {

/// A range of memory on one device. Each back end derives its own, which releases the memory.
struct Storage {
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  std::byte* data = nullptr;
  size_t bytes = 0;
  Device device;
};

using StoragePtr = std::shared_ptr<Storage>;

}  // namespace tvjit
