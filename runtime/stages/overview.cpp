#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/JSON.h>

#include "compiler/support/fail.h"
#include "runtime/stages/kernels.h"

namespace tvjit::inspect {
namespace {

std::vector<int> input_nodes(const Subject& subject) {
  std::vector<int> inputs;
  for (const int node : subject.listing.order())
    if (subject.recorded[node].primitive == Primitive::Input && !subject.annotations.constants.contains(node))
      inputs.push_back(node);
  return inputs;
}

void write_dims(llvm::json::OStream& json, llvm::StringRef key, const Dims& dims) {
  json.attributeBegin(key);
  json.rawValue(to_string(dims));
  json.attributeEnd();
}

void write_tensor(llvm::json::OStream& json, const Subject& subject, int node) {
  json.attribute("name", subject.listing[node].name);
  json.attribute("dtype", llvm::StringRef(name_of(subject.recorded[node].type)));
  write_dims(json, "shape", subject.recorded[node].shape);
}

void write_output(llvm::json::OStream& json, const Subject& subject, int node) {
  const MapSummary& map = subject.map_of(node);
  write_tensor(json, subject, node);
  json.attribute("kind", llvm::StringRef(kMapKinds[static_cast<int>(map.kind)]));
  if (map.kind == MapKind::View || map.kind == MapKind::Strided) {
    if (map.buffer >= 0) json.attribute("input", subject.buffer_name(map.buffer));
    json.attribute("offset", map.offset);
    write_dims(json, "extents", map.shape.dims);
    write_dims(json, "strides", map.shape.strides);
  }
  json.attribute("map", map_text(subject, node));
}

void write_kernel(llvm::json::OStream& json, const ShownKernel& kernel) {
  json.attribute("name", kernel.source.name);
  write_dims(json, "grid", {kernel.launch.blocks, 1, 1});
  write_dims(json, "block", {kernel.launch.threads, 1, 1});
  json.attribute("shared_bytes", kernel.launch.shared_bytes);
  json.attribute("schedule", kernel.description);
  if (!kernel.step.reason.empty()) json.attribute("split", kernel.step.reason);
  json.attribute("source", kernel.source.text);
}

}  // namespace

std::string summary_stage(const Subject& subject) {
  std::vector<std::pair<std::string, std::string>> rows;
  const auto add_tensor = [&](std::string_view role, int node, const std::string& rest) {
    rows.emplace_back(format("{0,-8}{1}", role, subject.listing[node].name),
                      text::type_text(subject.recorded[node]) + rest);
  };
  for (const int node : input_nodes(subject)) add_tensor("input", node, "");
  for (const Output& output : subject.recorded.outputs) {
    add_tensor("output", output.node,
               format(", {0}", kMapKinds[static_cast<int>(subject.map_of(output.node).kind)]));
    rows.emplace_back("", abridge(map_text(subject, output.node), 200));
  }
  for (const ShownKernel& kernel : gpu_kernels(subject))
    rows.emplace_back("kernel  " + kernel.source.name,
                      format("{0} on sm_{1}", gpu_launch_text(kernel.launch), subject.gpu.arch));
  return text::two_columns(rows);
}

std::string json_stage(const Subject& subject) {
  // All that can throw comes first, since a stream that is left unfinished asserts.
  const std::vector<ShownKernel> kernels = gpu_kernels(subject);
  for (const Output& output : subject.recorded.outputs) std::ignore = subject.map_of(output.node);

  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("arch", format("sm_{0}", subject.gpu.arch));
    json.attributeArray("inputs", [&] {
      for (const int node : input_nodes(subject)) json.object([&] { write_tensor(json, subject, node); });
    });
    json.attributeArray("outputs", [&] {
      for (const Output& output : subject.recorded.outputs)
        json.object([&] { write_output(json, subject, output.node); });
    });
    json.attributeArray("kernels", [&] {
      for (const ShownKernel& kernel : kernels) json.object([&] { write_kernel(json, kernel); });
    });
  });
  return text + "\n";
}

}  // namespace tvjit::inspect
