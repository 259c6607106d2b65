#include "runtime/process/guest.h"

#include <pthread.h>

#include <atomic>
#include <future>
#include <thread>

#include "runtime/process/system.h"
#include "tvjit/binding.h"

namespace tvjit {
namespace {

constinit Interpreter interpreter;
constinit std::atomic<int> compiles_under_way = 0;
constinit std::atomic<bool> is_stopped = false;

// A child has none of its parent's other threads.
[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { compiles_under_way = 0; });

struct Errand {
  std::function<void()> work;
  std::exception_ptr error;
  std::promise<void> done;
  std::atomic<bool> is_abandoned = false;
};
constinit thread_local const Errand* own_errand = nullptr;

}  // namespace

void set_interpreter(const Interpreter& given) { interpreter = given; }

void run_long(llvm::function_ref<void()> work) { interpreter.run_long ? interpreter.run_long(work) : work(); }

void run_on_stream(Device device, llvm::function_ref<void()> work) {
  if (device.is_cuda() && interpreter.run_on_stream && !current_stream(device))
    interpreter.run_on_stream(device, work);
  else
    work();
}

bool can_be_interrupted() { return interpreter.check_interrupt && !own_errand; }

void check_interrupt() {
  if (own_errand && own_errand->is_abandoned) throw Error("nobody waits for this work");
  if (can_be_interrupted()) interpreter.check_interrupt();
}

void run_abandonable(std::function<void()> work) {
  const auto errand = std::make_shared<Errand>(std::move(work));
  const std::future<void> done = errand->done.get_future();
  start_on_large_stack([errand] {
    own_errand = errand.get();
    errand->error = error_of(std::exchange(errand->work, nullptr));
    errand->done.set_value();
  });
  try {
    while (done.wait_for(kPollInterval) == std::future_status::timeout) check_interrupt();
  } catch (...) {
    errand->is_abandoned = true;
    throw;
  }
  if (errand->error) std::rethrow_exception(std::exchange(errand->error, nullptr));
}

Compiling::Compiling() {
  ++compiles_under_way;
  if (!is_stopped) return;
  --compiles_under_way;
  throw DeviceError("nothing can be compiled while the process exits");
}

Compiling::~Compiling() { --compiles_under_way; }

void stop_compiling() {
  is_stopped = true;
  while (compiles_under_way > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace tvjit
