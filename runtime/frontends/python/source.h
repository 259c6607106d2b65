#pragma once

#include <functional>

#include "runtime/frontends/python/convert.h"
#include "tvjit/binding.h"

namespace tvjit::python {

/// Whether there is just one reference to a NumPy array, and no other way to its memory.
bool is_held_once(nb::handle object);

/// A hold on the memory of another library's array, which knows who else can reach that. Any thread may let
/// it go.
class Source final : public Lender {
 public:
  Source() { view.obj = nullptr; }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  /// Holds `array`, whose memory `tensor` has just borrowed with this as the owner.
  void attach(const Tensor& tensor, nb::handle array, Terms terms);

  bool may_write() override;
  void check_in_place() override;

  /// An export through the buffer protocol, which keeps its exporter from moving the memory.
  Py_buffer view;
  /// Ends an export through DLPack.
  std::function<void()> release;

 private:
  /// Where the memory of an owner that can move it is.
  struct Place {
    bool operator==(const Place&) const = default;
    uintptr_t address = 0;
    int64_t bytes = 0;
  };

  /// Returns whether the memory can ever change.
  bool find_owner(nb::handle array);
  [[nodiscard]] Place place() const;

  PyObject* array_ = nullptr;        ///< A NumPy array.
  PyObject* base_ = nullptr;         ///< The NumPy array that owns the memory, which the others hold.
  PyObject* storage_ = nullptr;      ///< PyTorch's.
  PyObject* weak_tensor_ = nullptr;  ///< The tensor that had `storage_`, and may be given another.
  Place place_;
  bool is_lent_ = false;
};

}  // namespace tvjit::python
