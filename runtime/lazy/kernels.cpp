#include "runtime/lazy/kernels.h"

#include <llvm/Support/MathExtras.h>

#include "compiler/driver/lower.h"
#include "compiler/nest/generalize.h"
#include "runtime/device/cache/bounded_cache.h"
#include "runtime/process/guest.h"
#include "runtime/process/once.h"
#include "runtime/process/stack.h"

namespace tvjit {
namespace {

/// What has held for all the nests of one structure.
struct Lineage {
  std::mutex mutex;
  Assumptions history;
  int specializations = 0;
};

/// A kernel for a structure under some assumptions, with no more of its IR than a launch needs.
struct Variant {
  std::shared_ptr<LoadedKernel> code;  ///< Null if it has too many parameters.
  std::shared_ptr<Arena> arena;
  std::vector<ir::Argument> arguments;
  Expr blocks, threads;
};

struct Caches {
  BoundedCache<Lineage> lineages{2048};
  BoundedCache<const Variant> variants{512};
};

PrintedKernel print_nest(const Nest& nest, const Target& target, const Schedule& wish) {
  ir::Kernel kernel = lower(nest, target, wish).kernel;
  KernelSource source = print(kernel, target);
  return {std::move(source), std::move(kernel.arguments), kernel.blocks, kernel.threads};
}

/// Whether every CUDA driver and GPU takes these as parameters.
bool fits_parameter_space(llvm::ArrayRef<ir::Argument> arguments) {
  using Kind = ir::Argument::Kind;
  uint64_t bytes = 0;
  for (const ir::Argument& argument : arguments) {
    const int size =
        argument.kind == Kind::Buffer || argument.kind == Kind::Fault ? 8 : size_of(argument.type);
    bytes = llvm::alignTo(bytes, size) + size;
  }
  return bytes <= 4096;
}

/// A single compile can take seconds, so a user who can interrupt does not have to see it through.
std::shared_ptr<LoadedKernel> load(Backend& backend, KernelSource source) {
  const auto code = std::make_shared<std::shared_ptr<LoadedKernel>>();
  const auto work = [&backend, code, source = std::move(source)] {
    const Compiling compiling;
    *code = backend.load(source);
  };
  check_interrupt();
  can_be_interrupted() ? run_abandonable(work) : run_with_ample_stack(work);
  return *code;
}

/// One that `may_give_up` is not compiled if its parameters do not fit.
std::shared_ptr<const Variant> compile(const Nest& nest, Device device, const KernelRequest& request,
                                       bool may_give_up) {
  Backend& backend = backend_of(device);
  PrintedKernel kernel;
  run_with_ample_stack([&] {
    const Compiling compiling;
    kernel = request.print ? request.print(nest) : print_nest(nest, backend.target(), request.wish);
  });
  if (may_give_up && device.is_cuda() && !fits_parameter_space(kernel.arguments))
    return std::make_shared<Variant>();
  return std::make_shared<Variant>(Variant{load(backend, std::move(kernel.source)), nest.arena,
                                           std::move(kernel.arguments), kernel.blocks, kernel.threads});
}

void fill_in(BoundKernel& bound, const Variant& variant, const Nest& nest,
             llvm::ArrayRef<int64_t> parameters) {
  using Kind = ir::Argument::Kind;
  bound.code = variant.code;
  bound.shape = {evaluate(variant.blocks, parameters),
                 static_cast<int>(std::min<int64_t>(evaluate(variant.threads, parameters), INT32_MAX))};
  for (const ir::Argument& argument : variant.arguments) {
    const auto position = static_cast<int>(bound.arguments.size());
    bound.arguments.push_back(argument.number ? ir::argument_word(argument, parameters) : 0);
    if (argument.kind == Kind::Buffer)
      bound.buffers.push_back({position, nest.buffers[argument.index].slot, argument.is_written});
    if (argument.kind == Kind::Scalar) bound.scalars.push_back({position, nest.scalars[argument.index]});
    if (argument.kind == Kind::Fault) bound.fault_argument = position;
  }
}

}  // namespace

void BoundKernel::launch(Backend& backend, const LaunchShape& grid, llvm::ArrayRef<Bound> memory,
                         llvm::ArrayRef<uint64_t> scalar_bits, llvm::ArrayRef<uint64_t> more_arguments,
                         llvm::ArrayRef<Use> more_uses) const {
  llvm::SmallVector<uint64_t, 32> words(arguments.begin(), arguments.end());
  llvm::SmallVector<Use, 8> uses(more_uses);
  for (const auto& [position, slot, writes] : buffers) {
    words[position] = memory[slot].address;
    uses.push_back({memory[slot].storage, writes});
  }
  for (const Use& use : uses) check_in_place(**use.storage);
  for (const Patch& patch : scalars) words[patch.position] = scalar_bits[patch.slot];
  llvm::append_range(words, more_arguments);
  backend.launch({code, grid, words, fault_argument, uses, parts});
}

BoundKernel bind_kernel(const Nest& nest, Device device, Fit fit, const KernelRequest& request) {
  const int64_t start_step = request.start_step;
  static constinit Once<Caches> lazy;
  Caches& caches = lazy.get([] { return Caches(); });
  std::optional<NestPattern> taken_apart;
  run_with_ample_stack([&] { taken_apart.emplace(nest); });
  const NestPattern& pattern = *taken_apart;
  std::vector<int64_t> key = pattern.structure();
  key.insert(key.end(), {static_cast<int64_t>(device.kind), device.index, start_step != 0});
  llvm::append_range(key, request.key);
  if (request.wish != Schedule{}) llvm::append_range(key, to_string(request.wish));

  BoundKernel bound;
  const Assumptions exact = pattern.first_assumptions();
  Assumptions assumptions = exact;
  std::shared_ptr<Lineage> lineage = caches.lineages.find(key);
  if (!lineage) lineage = caches.lineages.insert(key, std::make_shared<Lineage>());
  {
    const ForkSafeLock lock(lineage->mutex);
    if (!lineage->history.empty())
      lineage->history = pattern.weaken(std::move(lineage->history));
    else
      lineage->history = start_step != 0 ? pattern.loosen(exact, start_step) : exact;
    if (fit == Fit::Shared) assumptions = pattern.sharpen(lineage->history);
    bound.specializations = fit == Fit::Exact ? ++lineage->specializations : lineage->specializations;
  }

  const auto variant_key = [&](const Assumptions& assumed) {
    std::vector<int64_t> words = key;
    words.push_back(pattern.is_large() ? 1 : 0);
    for (const auto& [is_constant, value, twin] : assumed)
      words.insert(words.end(), {is_constant ? value : -value, twin});
    return words;
  };
  const auto find_or_compile = [&](const Assumptions& assumed) {
    if (auto known = caches.variants.find(variant_key(assumed))) return known;
    Nest general;
    run_with_ample_stack([&] { general = pattern.generalize(assumed); });
    return caches.variants.insert(variant_key(assumed), compile(general, device, request, assumed != exact));
  };
  // A kernel that fits exactly is better, if there is one already.
  if (caches.variants.find(variant_key(exact))) assumptions = exact;
  std::shared_ptr<const Variant> variant = find_or_compile(assumptions);
  if (!variant->code) variant = find_or_compile(assumptions = exact);

  bound.is_general = assumptions != exact;
  fill_in(bound, *variant, nest, pattern.parameters(assumptions));
  return bound;
}

}  // namespace tvjit
