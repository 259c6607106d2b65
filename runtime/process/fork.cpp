#include "runtime/process/fork.h"

#include <pthread.h>

namespace tvjit {
namespace {

// Unlike std::shared_mutex, this may be read-locked again by a thread that holds it.
pthread_rwlock_t first_gate = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t* gate = &first_gate;
int generation = 0;

void close_gate() { pthread_rwlock_wrlock(gate); }
void open_gate() { pthread_rwlock_unlock(gate); }

void begin_child() {
  // The lock knows its holder by a thread id that the child does not have, so it cannot be opened.
  gate = new pthread_rwlock_t PTHREAD_RWLOCK_INITIALIZER;
  ++generation;
}

[[maybe_unused]] const int registered = pthread_atfork(close_gate, open_gate, begin_child);

}  // namespace

DelayFork::DelayFork() { pthread_rwlock_rdlock(gate); }
DelayFork::~DelayFork() { pthread_rwlock_unlock(gate); }

int fork_generation() { return generation; }

}  // namespace tvjit
