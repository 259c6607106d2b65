#include "runtime/lazy/executable.h"

#include "compiler/support/fail.h"
#include "runtime/device/cache/bounded_cache.h"
#include "runtime/process/guest.h"
#include "runtime/process/once.h"
#include "runtime/process/stack.h"
#include "runtime/stages/debug.h"
#include "tvjit/inspect.h"

namespace tvjit {
namespace {

Execution execution_on(Device device) { return device.is_cuda() ? Execution::Gpu : Execution::Host; }

/// A shape has recurred enough for a kernel of its own once its runs have taken a few times as long as a
/// compile. The wait doubles with each such kernel, so that a shape which changes slowly does not compile for
/// ever.
int64_t runs_until_exact(const Nest& nest, const BoundKernel& kernel, Device device) {
  const int64_t bytes_worth_a_compile = int64_t{device.is_cuda() ? 64 : 1} << 30;
  const int64_t launch_bytes = device.is_cuda() ? 4 << 20 : 4 << 10;
  const int64_t runs = bytes_worth_a_compile / std::max(estimated_bytes(nest), launch_bytes);
  return std::max<int64_t>(runs, 3) << std::min(kernel.specializations / 2, 20);
}

/// A write that does is seen through once it has begun, since what it has overwritten cannot be read again.
bool reads_a_destination(const Graph& graph) {
  const auto is_written = [&](int node) {
    return graph[node].primitive == Primitive::Input &&
           llvm::any_of(graph.outputs, [&](const Output& output) {
             return output.destination >= 0 && graph[output.destination].as<attribute::Input>().buffer ==
                                                   graph[node].as<attribute::Input>().buffer;
           });
  };
  return llvm::any_of(graph.outputs, [&](const Output& output) { return is_written(output.node); }) ||
         llvm::any_of(graph.nodes,
                      [&](const GraphNode& node) { return llvm::any_of(node.inputs, is_written); });
}

/// A run that moves less than this is over sooner than another thread could take its turn.
constexpr int64_t kLongRunBytes = 64 << 10;
/// The slowest kernels move this much in a fraction of a second.
constexpr int64_t kPartBytes = 2 << 20;

constinit thread_local const ScheduleScope* innermost_scope = nullptr;

}  // namespace

ScheduleScope::ScheduleScope(std::string text) : text_(std::move(text)), outer_(innermost_scope) {
  parse_schedules(text_);
  innermost_scope = this;
}

ScheduleScope::~ScheduleScope() { innermost_scope = outer_; }

std::shared_ptr<Executable> Executable::of(const Call& call, Device device) {
  // Weights count words of keys, with an allowance for the rest of an entry.
  constexpr size_t kCapacity = 1 << 19, kEntryWeight = 512;
  static constinit Once<BoundedCache<Executable>> lazy;
  auto& cache = lazy.get([] { return BoundedCache<Executable>(kCapacity); });
  const bool is_forced = innermost_scope && !innermost_scope->text().empty();
  if (auto known = cache.find(call.key); known && !is_forced) return known;
  try {
    const auto made = std::make_shared<Executable>(call, device);
    if (is_forced) made->wishes_ = parse_schedules(innermost_scope->text());
    run_long([&] {
      run_with_ample_stack([&] { debug_stages(made->graph_, bits_of(call.scalars), execution_on(device)); });
      made->build(Fit::Shared);
    });
    return is_forced ? made : cache.insert(call.key, made, call.key.size() + kEntryWeight);
  } catch (const InternalError& error) {
    fail<InternalError>("{0}\nPlease report it, with this program:\n{1}", error.what(),
                        to_tv(call.graph(), bits_of(call.scalars)));
  }
}

Executable::Executable(const Call& call, Device device)
    : device_(device), backend_(backend_of(device)), graph_(call.graph()), start_step_(call.start_step) {}

void Executable::build(Fit fit) {
  const auto work = [self = shared_from_this(), fit] {
    Plan plan;
    run_with_ample_stack([&] { plan = make_plan(self->graph_, execution_on(self->device_)); });
    fit == Fit::Shared ? self->bind_shared(std::move(plan)) : self->bind_exact(plan);
  };
  // Passes recurse on expressions, whose depth the size of a kernel bounds, but only loosely.
  constexpr size_t kShallow = 48;
  graph_.nodes.size() <= kShallow ? work() : run_abandonable(work);
}

void Executable::bind_shared(Plan plan) {
  shared_ = bind(plan, Fit::Shared);
  int64_t runs = INT64_MAX, general = 0;
  for (const auto [step, kernel] : llvm::zip(plan.steps, shared_->kernels)) {
    takes_long_ |= !device_.is_cuda() && estimated_bytes(step.nest) * std::ssize(plan.steps) >= kLongRunBytes;
    if (!kernel.is_general) continue;
    runs = std::min(runs, runs_until_exact(step.nest, kernel, device_));
    ++general;
  }
  // One compile may pay, but not one for each of many kernels.
  runs_left_ = general == 0 ? 0 : runs * general;
  slots_ = std::move(plan.slots);
  outputs_ = std::move(plan.outputs);
  scratch_bytes_ = plan.scratch_bytes;
  current_ = shared_.get();
  if (general == 0) graph_ = {};
}

void Executable::bind_exact(const Plan& plan) {
  exact_ = bind(plan, Fit::Exact);
  current_.store(exact_.get(), std::memory_order_release);
}

std::unique_ptr<Executable::Launches> Executable::bind(const Plan& plan, Fit fit) const {
  auto launches = std::make_unique<Launches>();
  const bool may_be_cut_short = !reads_a_destination(graph_);
  for (const auto& [step, wish] : llvm::zip(plan.steps, for_kernels(wishes_, plan.steps.size()))) {
    launches->kernels.push_back(
        bind_kernel(step.nest, device_, fit, {.wish = wish, .start_step = start_step_}));
    if (may_be_cut_short) launches->kernels.back().parts = estimated_bytes(step.nest) / kPartBytes;
    launches->cleared.push_back(step.cleared);
  }
  return launches;
}

void Executable::specialize() {
  if (runs_left_.exchange(0) != 0) run_long([&] { build(Fit::Exact); });
}

void Executable::run(llvm::MutableArrayRef<Bound> memory, Bound scratch, llvm::ArrayRef<uint64_t> scalars,
                     llvm::ArrayRef<StoragePtr> also_read) {
  // A count that a race loses only delays the change.
  if (int64_t left = runs_left_.load(std::memory_order_relaxed); left == 1)
    specialize();
  else if (left > 1)
    runs_left_.compare_exchange_weak(left, left - 1, std::memory_order_relaxed);

  if (scratch_bytes_ > 0)
    for (size_t k = 0; k < slots_.size(); ++k)
      if (slots_[k].role == Slot::Role::Scratch)
        memory[k] = {scratch.storage, scratch.address + slots_[k].offset};

  llvm::SmallVector<Use, 2> more_uses;
  for (const StoragePtr& storage : also_read) more_uses.push_back({&storage, true});
  const Launches& launches = *current_.load(std::memory_order_acquire);
  const auto launch_all = [&] {
    for (size_t step = 0; step < launches.kernels.size(); ++step) {
      for (int slot : launches.cleared[step])
        backend_.clear(*memory[slot].storage, as_pointer(memory[slot].address), slots_[slot].bytes);
      const BoundKernel& kernel = launches.kernels[step];
      kernel.launch(backend_, kernel.shape, memory, scalars, {}, more_uses);
    }
  };
  takes_long_ ? run_long(launch_all) : launch_all();
}

}  // namespace tvjit
