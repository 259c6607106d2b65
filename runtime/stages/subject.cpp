#include "runtime/stages/subject.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/text.h"

namespace tvjit::inspect {

Subject::Subject(const Graph& recorded, const Graph& evaluated, const text::Annotations& annotations,
                 CudaTarget gpu, SourceOptions source, std::vector<Schedule> wishes)
    : recorded(recorded),
      evaluated(evaluated),
      annotations(annotations),
      listing(recorded, annotations),
      gpu(gpu),
      source(std::move(source)),
      wishes(std::move(wishes)),
      maps_(recorded.nodes.size()) {
  for (const int node : listing.order())
    if (recorded[node].primitive == Primitive::Input)
      inputs_by_buffer_.try_emplace(recorded[node].as<attribute::Input>().buffer, node);
}

const MapSummary& Subject::map_of(int node) const {
  if (!maps_[node]) maps_[node] = summarize(recorded, node);
  return *maps_[node];
}

std::string Subject::buffer_name(int64_t buffer) const {
  const auto found = inputs_by_buffer_.find(buffer);
  return found == inputs_by_buffer_.end() ? format("scratch{0}", buffer) : listing[found->second].name;
}

std::string Subject::statement(int node) const {
  return abridge(listing[node].name + " = " + listing[node].expression, 100);
}

std::string abridge(std::string_view text, size_t length) {
  if (text.size() <= length) return std::string(text);
  while ((text[length] & 0xC0) == 0x80) --length;
  return format("{0}...", text.substr(0, length));
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  llvm::raw_string_ostream out(escaped);
  llvm::printHTMLEscaped(text, out);
  return escaped;
}

std::string indent(std::string_view text, std::string_view prefix) {
  std::string lines;
  if (text.empty()) return lines;
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(text).rtrim(), '\n'))
    lines.append(prefix).append(line).append("\n");
  return lines;
}

}  // namespace tvjit::inspect
