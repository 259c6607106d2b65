// tvjit-demo: moves a tensor through a transpose, a slice and a reshape, and shows how.

#include <llvm/ADT/StringExtras.h>

#include "runtime/frontends/tv/source.h"
#include "tools/common/command_line.h"
#include "tools/common/made_up.h"
#include "tools/common/timing.h"
#include "tvjit/npy.h"

namespace tvjit::tools {
namespace {

namespace cl = llvm::cl;

cl::opt<std::string> path(cl::Positional, cl::desc("[FILE.npy]"), cl::cat(options()));
cl::opt<std::string> device_name("device", cl::desc("cpu, cuda or cuda:N (default: the first GPU, else cpu)"),
                                 cl::value_desc("name"), cl::cat(options()));

constexpr const char* kOverview =
    "Moves an image-sized tensor, or the one in a .npy file, through a transpose, a slice and a reshape.\n";

/// Swaps the two longest axes, crops the first of them, and joins the last two axes.
std::vector<Label> chain(const Tensor& x) {
  Tensor source = x;
  while (source.rank() < 2) source = source.unsqueeze(0);
  Dims extents = source.shape();
  const auto take_longest = [&] {
    int64_t* longest = std::ranges::max_element(extents);
    *longest = -1;
    return static_cast<int>(longest - extents.begin());
  };
  const auto [first, second] = std::minmax({take_longest(), take_longest()});
  const Tensor swapped = source.transpose(first, second);

  const int64_t margin = swapped.shape()[first] / 8;
  const Tensor cropped = swapped.slice(first, {margin, swapped.shape()[first] - margin});

  const int kept = cropped.rank() - 2;
  Dims joined = cropped.shape().range(0, kept);
  joined.push_back(cropped.shape()[kept] * cropped.shape()[kept + 1]);
  return {{x, "x"}, {swapped, "swapped"}, {cropped, "cropped"}, {cropped.reshape(joined), "y"}};
}

void section(std::string_view title, llvm::StringRef body) {
  llvm::outs() << title << "\n";
  for (const llvm::StringRef line : llvm::split(body.rtrim(), '\n')) llvm::outs() << "  " << line << "\n";
  (llvm::outs() << "\n").flush();
}

/// The part of the stage `map` that is about the output.
std::string output_map(const Tensor& y, const DumpOptions& names) {
  const std::string stage = dump({y}, "map", names);
  return llvm::StringRef(stage).split("\n\n").second.split("\n\n").first.str();
}

void demonstrate() {
  const Device device = device_name.getNumOccurrences() > 0 ? Device::parse(device_name) : Device::best();
  const Tensor x =
      (path.empty() ? make_up({"x", DType::F32, {3, 2160, 3840}}, 0) : load_npy(path)).to(device);
  const DumpOptions names{.labels = chain(x)};
  const Tensor& y = names.labels.back().tensor;
  section("The recorded graph. No data has moved yet.", dump({y}, "graph", names));
  section("The whole chain as one stride map.", output_map(y, names));
  section("The device.", format("{0} ({1})", device.to_string(), device.description()));

  const Function move(
      [](std::span<const Tensor> inputs) { return std::vector{chain(inputs[0]).back().tensor}; });
  const Function copy([](std::span<const Tensor> inputs) { return std::vector{inputs[0]}; });
  const int64_t launches = stats().launches;
  const Tensor result = move({x})[0];
  const int64_t kernels = stats().launches - launches, bytes = 2 * bytes_of({&result, 1});
  section(format("The speed of making y row-major: {0}, {1:f1} MB read and written.",
                 text::counted(kernels, "kernel"), 1e-6 * static_cast<double>(bytes)),
          format("the chain     {0}\na plain copy  {1}",
                 speed_text(warm_median(device, [&] { move({x}); }), bytes),
                 speed_text(warm_median(device, [&] { copy({result}); }), bytes)));
  llvm::outs()
      << "Next, try: tvjit-dump -e 'x = input(f32, [4, 6]); output(x.T[1:5].flatten())' --stage map\n";
}

}  // namespace
}  // namespace tvjit::tools

int main(int argc, char** argv) {
  return tvjit::tools::run_tool(argc, argv, tvjit::tools::kOverview, tvjit::tools::demonstrate);
}
