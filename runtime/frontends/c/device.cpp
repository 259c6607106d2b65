// Devices, streams, allocators and threads.
#include "runtime/frontends/c/boundary.h"

using namespace tvjit;
using namespace tvjit::c;

struct tvjit_stream_scope {
  StreamScope scope;
};

namespace {

class CallbackAllocator final : public Allocator {
 public:
  CallbackAllocator(tvjit_allocate allocate, tvjit_deallocate deallocate, Context context)
      : allocate_(need(allocate, "allocate")),
        deallocate_(need(deallocate, "deallocate")),
        context_(std::move(context)) {}

  void* allocate(size_t bytes, Stream stream) override { return allocate_(context_.get(), bytes, stream); }
  void release(void* data, size_t bytes, Stream stream) noexcept override {
    deallocate_(context_.get(), data, bytes, stream);
  }

 private:
  tvjit_allocate allocate_;
  tvjit_deallocate deallocate_;
  Context context_;
};

ParallelFor loop_in(tvjit_parallel_for loop, Context context) {
  using Task = const std::function<void(int64_t)>;
  return [loop, held = std::move(context).share()](int64_t count, Task& task) {
    const auto run = [](void* work, int64_t i) { (**static_cast<Task**>(work))(i); };
    Task* work = &task;
    loop(held->get(), count, run, &work);
  };
}

}  // namespace

tvjit_status tvjit_device_parse(const char* text, tvjit_device* out) {
  return give(out, [&] { return to_c(Device::parse(in(text))); });
}

tvjit_status tvjit_device_best(tvjit_device* out) {
  return give(out, [&] { return to_c(Device::best()); });
}

tvjit_status tvjit_device_description(tvjit_device device, char** out) {
  return give(out, [&] { return to_c(in(device).description()); });
}

tvjit_status tvjit_cuda_device_count(int32_t* out) { return give(out, cuda_device_count); }

tvjit_status tvjit_synchronize(tvjit_device device) {
  return guard([&] { synchronize(in(device)); });
}

tvjit_status tvjit_poll_errors(tvjit_device device) {
  return guard([&] { poll_errors(in(device)); });
}

tvjit_status tvjit_stream_scope_new(tvjit_device device, void* stream, bool is_permanent,
                                    tvjit_stream_scope** out) {
  const StreamLifetime lifetime = is_permanent ? StreamLifetime::Process : StreamLifetime::Scope;
  return give(out, [&] { return new tvjit_stream_scope{{in(device), stream, lifetime}}; });
}

void tvjit_stream_scope_free(tvjit_stream_scope* scope) { delete scope; }

tvjit_status tvjit_current_stream(tvjit_device device, void** out) {
  return give(out, [&] { return current_stream(in(device)); });
}

tvjit_status tvjit_set_allocator(tvjit_device device, tvjit_allocate allocate, tvjit_deallocate deallocate,
                                 tvjit_release release, void* context) {
  Context owner(release, context);
  return guard([&] {
    set_allocator(in(device), allocate || deallocate ? std::make_shared<CallbackAllocator>(
                                                           allocate, deallocate, std::move(owner))
                                                     : nullptr);
  });
}

tvjit_status tvjit_set_parallel_for(tvjit_parallel_for parallel_for, tvjit_release release, void* context) {
  Context owner(release, context);
  return guard([&] { set_parallel_for(parallel_for ? loop_in(parallel_for, std::move(owner)) : nullptr); });
}

tvjit_status tvjit_get_stats(tvjit_stats* out) {
  return give(out, [] {
    const auto [compiles, disk_hits, launches, allocations, live_bytes] = stats();
    return tvjit_stats{compiles, disk_hits, launches, allocations, live_bytes};
  });
}
