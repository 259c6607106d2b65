// What tvjit itself costs, on a tensor so small that moving it costs nothing.
#include <benchmark/benchmark.h>

#include "compiler/driver/lower.h"
#include "compiler/fuse/plan.h"
#include "compiler/nest/generalize.h"
#include "runtime/device/host/compiler.h"
#include "runtime/device/toolchain.h"
#include "runtime/lazy/executable.h"
#include "runtime/lazy/extract.h"
#include "tvjit/function.h"
#include "tvjit/tvjit.h"

namespace tvjit {
namespace {

Tensor source() { return Tensor::from(std::vector<float>(200)).reshape({10, 20}); }
Tensor chain(const Tensor& x) { return x.transpose(0, 1).slice(0, {2, 18}).reshape({8, -1}); }

Graph graph_of_chain(Views views) {
  return extract_graph(std::array{chain(Tensor::input(DType::F32, {10, 20}))}, views).graph;
}

KernelSource host_source(const Graph& graph) {
  const Nest nest = at_first_sight(make_plan(graph, Execution::Host).steps[0].nest).first;
  return print(lower(nest, host_target()).kernel, host_target());
}

template <class Work>
void repeat(benchmark::State& state, const Work& work) {
  work();
  for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(work());
}

void record(benchmark::State& state) {
  repeat(state, [x = source()] { return chain(x); });
}

void simplify(benchmark::State& state) {
  repeat(state,
         [graph = graph_of_chain(Views::AsRecorded)] { return summarize(graph, graph.outputs[0].node); });
}

void plan(benchmark::State& state) {
  repeat(state, [graph = graph_of_chain(Views::AsEvaluated)] { return make_plan(graph, Execution::Host); });
}

void schedule_and_print(benchmark::State& state) {
  repeat(state, [graph = graph_of_chain(Views::AsEvaluated)] { return host_source(graph); });
}

void cold_compile(benchmark::State& state) {
  const KernelBuilder builder = host_kernel_builder();
  const KernelSource text = host_source(graph_of_chain(Views::AsEvaluated));
  repeat(state, [&] { return builder.load(text, builder.compile(text)); });
}

void disk_hit(benchmark::State& state) {
  const KernelBuilder builder = host_kernel_builder();
  const KernelSource text = host_source(graph_of_chain(Views::AsEvaluated));
  repeat(state, [&] { return KernelCache(builder).get(text); });
}

/// From a recorded chain to its kernels.
void cache_hit(benchmark::State& state) {
  repeat(state, [lazy = chain(source())] {
    std::optional<Call> call;
    {
      const GraphLock lock;
      call.emplace(lock).add_output(Node::of(lazy), Demand::Fresh);
      call->finish();
    }
    call->set_device(Device::cpu());
    return Executable::of(*call, Device::cpu());
  });
}

void record_and_evaluate(benchmark::State& state) {
  repeat(state, [x = source()] { return chain(x).contiguous(); });
}

void record_and_evaluate_in_c(benchmark::State& state) {
  const std::array<float, 200> values{};
  const std::array<int64_t, 2> before{10, 20}, after{8, -1};
  tvjit_tensor* x = nullptr;
  tvjit_from_host(values.data(), TVJIT_F32, {before.data(), 2}, {TVJIT_CPU, 0}, &x);
  repeat(state, [&] {
    std::array<tvjit_tensor*, 4> steps{};
    const bool failed =
        tvjit_transpose(x, 0, 1, steps.data()) || tvjit_slice(steps[0], 0, 2, 18, 1, &steps[1]) ||
        tvjit_reshape(steps[1], {after.data(), 2}, &steps[2]) || tvjit_contiguous(steps[2], &steps[3]);
    if (failed) state.SkipWithError(tvjit_last_error());
    for (tvjit_tensor* step : steps) tvjit_tensor_free(step);
    return failed;
  });
  tvjit_tensor_free(x);
}

Function chain_function() {
  return Function([](std::span<const Tensor> arguments) { return std::vector{chain(arguments[0])}; });
}

void call_function(benchmark::State& state) {
  repeat(state, [function = chain_function(), arguments = std::array<Operand, 1>{source()}] {
    return function(arguments);
  });
}

/// A call that allocates nothing.
void launch(benchmark::State& state) {
  const std::array outputs{Tensor::empty(DType::F32, {8, 20})};
  repeat(state, [&, function = chain_function(), arguments = std::array<Operand, 1>{source()}] {
    function.call(arguments, outputs);
    return 0;
  });
}

BENCHMARK(record);
BENCHMARK(simplify);
BENCHMARK(plan);
BENCHMARK(schedule_and_print);
BENCHMARK(cold_compile)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(disk_hit)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(cache_hit);
BENCHMARK(record_and_evaluate);
BENCHMARK(record_and_evaluate_in_c);
BENCHMARK(call_function);
BENCHMARK(launch);

}  // namespace
}  // namespace tvjit
