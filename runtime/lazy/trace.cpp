#include "runtime/lazy/trace.h"

#include "compiler/support/fail.h"

namespace tvjit {

Trace::Trace(Device device) : outer_(std::exchange(innermost, this)), device_(device) {
  static constinit std::atomic<uint32_t> count = 0;
  id_ = count.fetch_add(2) + 1;  // Odd, so that it is never 0.
}

Trace::~Trace() { innermost = outer_; }

void Trace::expect_device(Device device) const {
  if (device != device_)
    fail("a Function runs on one device, {0}, but has work for {1}", device_.to_string(), device.to_string());
}

StoragePtr Trace::new_placeholder(Tape::Slot slot) {
  tape.slots.push_back(std::move(slot));
  return std::make_shared<Placeholder>(device_, id_, tape.slots.size() - 1);
}

StoragePtr Trace::new_temporary(int64_t bytes, Device device) {
  expect_device(device);
  return new_placeholder({Tape::Slot::Role::Temporary, bytes});
}

void Trace::add(std::shared_ptr<Executable> executable, const Call& call, Device device) {
  expect_device(device);
  Tape::Step step{std::move(executable), {}, {call.scalars.begin(), call.scalars.end()}};
  for (const auto& [storage, address] : call.buffers) {
    if (!storage) {
      step.places.emplace_back();
    } else if (const Placeholder* placeholder = as_placeholder(*storage)) {
      if (placeholder->trace != id_)
        fail("a Function can use only its own arguments and tensors that have elements");
      step.places.push_back({placeholder->slot, address});
    } else {
      step.places.push_back({static_cast<int>(tape.slots.size()), address - address_of(*storage)});
      tape.slots.push_back({.role = Tape::Slot::Role::Captured, .captured = storage});
    }
  }
  for (int buffer : call.written_buffers) tape.slots[step.places[buffer].slot].is_written = true;
  tape.steps.push_back(std::move(step));
}

}  // namespace tvjit
