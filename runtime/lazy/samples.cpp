#include "runtime/lazy/samples.h"

#include <cstring>

#include "compiler/support/fail.h"

namespace tvjit {

/// From the first word to the last.
uintptr_t Samples::place_of(const Storage& storage, size_t k) {
  return address_of(storage) + (storage.bytes - sizeof(uint64_t)) * k / (kCount - 1);
}

Samples::Words Samples::read(const Storage& storage) {
  check_in_place(storage);
  Words words;
  for (size_t k = 0; k < kCount; ++k)
    std::memcpy(&words[k], as_pointer(place_of(storage, k)), sizeof(uint64_t));
  return words;
}

void Samples::watch(const StoragePtr& storage, const Node& value) {
  if (storage->bytes < sizeof(uint64_t)) return;
  if (entries_.contains(storage.get())) return check(*storage, &value);
  entries_.try_emplace(storage.get(), Entry{storage, read(*storage)});
}

void Samples::check(const Storage& storage, const Node* newest) {
  const auto entry = entries_.find(&storage);
  if (entry == entries_.end()) return;
  const Words now = read(storage);
  for (size_t k = 0; k < kCount; ++k) {
    if (now[k] == entry->second.words[k]) continue;
    const GraphLock lock;
    const Span word{.begin = place_of(storage, k), .end = place_of(storage, k) + sizeof(uint64_t)};
    for (const Claim* claim : lock.claims_meeting(word))
      if (claim->user != newest && claim->input->located_storage().get() == &storage)
        fail(
            "an array of {0} bytes was overwritten by other code while it was lent to a function under jit, "
            "and a "
            "lazy value had yet to read it; write through asarray(array), or eval() the value first",
            storage.bytes);
  }
  entry->second.words = now;
}

void Samples::renew(const Storage& storage) {
  if (const auto entry = entries_.find(&storage); entry != entries_.end())
    entry->second.words = read(storage);
}

}  // namespace tvjit
