#include "runtime/process/system.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <memory>
#include <system_error>

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include "compiler/support/fail.h"

namespace tvjit {
namespace {

/// Returns an error number. Signals are for the user's threads, so the new one has them all blocked.
int start_thread(pthread_t& thread, size_t stack_bytes, void* (*run)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // A crash must still reach the handlers that report it.
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  const int error = pthread_create(&thread, &attributes, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return error;
}

std::string find_library_folder() {
  Dl_info info;
  link_map* file = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_library_folder), &info, reinterpret_cast<void**>(&file),
          RTLD_DL_LINKMAP);
  // The main program has no name here.
  const char* path = file && *file->l_name ? file->l_name : "/proc/self/exe";
  llvm::SmallString<256> real;
  if (llvm::sys::fs::real_path(path, real)) real = path;
  return llvm::sys::path::parent_path(real).str();
}

// The loader's name for the file may be relative, so it is resolved before the program can change its folder.
[[maybe_unused]] const bool folder_is_known = !library_folder().empty();

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<int64_t> environment_number(const char* name, int64_t least, int64_t most) {
  const std::string text = environment(name);
  if (text.empty()) return std::nullopt;
  int64_t number = 0;
  if (llvm::StringRef(text).trim().getAsInteger(10, number) || number < least || number > most)
    fail("{0} is '{1}'; set it to a whole number from {2} to {3}, or unset it", name, text, least, most);
  return number;
}

int64_t environment_megabytes(const char* name, int64_t default_bytes) {
  const std::optional<int64_t> megabytes = environment_number(name, 0, int64_t{1} << 30);
  return megabytes ? *megabytes << 20 : default_bytes;
}

std::string library_folder() {
  static const auto& folder = *new std::string(find_library_folder());
  return folder;
}

void start_on_large_stack(std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* argument) -> void* {
    (*std::unique_ptr<Work>(static_cast<Work*>(argument)))();
    return nullptr;
  };
  auto owned = std::make_unique<Work>(std::move(work));
  pthread_t thread;
  if (const int error = start_thread(thread, size_t{32} << 20, run, owned.get()))
    fail<DeviceError>("cannot start a thread to compile on: {0}; raise the limit on threads or memory",
                      std::generic_category().message(error));
  std::ignore = owned.release();
  pthread_detach(thread);
}

void run_on_large_stack(llvm::function_ref<void()> work) {
  std::exception_ptr error;
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> end = done->get_future();
  start_on_large_stack([&error, work, done] {
    error = error_of(work);
    done->set_value();
  });
  end.wait();
  if (error) std::rethrow_exception(error);
}

bool start_daemon(void* (*run)(void*), void* argument) {
  pthread_t thread;
  return start_thread(thread, size_t{8} << 20, run, argument) == 0 && pthread_detach(thread) == 0;
}

}  // namespace tvjit
