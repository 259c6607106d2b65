#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/fuse/plan.h"
#include "compiler/graph/listing.h"
#include "compiler/schedule/schedule.h"
#include "compiler/schedule/target.h"

/// The stages of `dump`.
namespace tvjit::inspect {

/// What a stage looks at.
class Subject {
 public:
  /// `evaluated` gives the same outputs as `recorded`, in the form from which kernels are made.
  Subject(const Graph& recorded, const Graph& evaluated, const text::Annotations& annotations, CudaTarget gpu,
          SourceOptions source = {}, std::vector<Schedule> wishes = {});

  const Graph& recorded;
  const Graph& evaluated;
  const text::Annotations& annotations;
  const text::Listing listing;
  const CudaTarget gpu;
  const SourceOptions source;
  const std::vector<Schedule> wishes;

  /// The simplest form of a recorded node.
  [[nodiscard]] const MapSummary& map_of(int node) const;
  /// What the listing calls a buffer of the recorded graph.
  [[nodiscard]] std::string buffer_name(int64_t buffer) const;
  /// As `t = x.T`, cut short if it is long.
  [[nodiscard]] std::string statement(int node) const;

 private:
  mutable std::vector<std::optional<MapSummary>> maps_;
  llvm::DenseMap<int64_t, int> inputs_by_buffer_;
};

/// A node's stride map, or else its index expression.
std::string map_text(const Subject& subject, int node);
/// Which operation keeps a node from being a view, and how. Empty for a view.
std::string why_not_a_view(const Subject& subject, int node);

std::string summary_stage(const Subject& subject);
std::string map_stage(const Subject& subject);
std::string schedule_stage(const Subject& subject);
std::string candidates_stage(const Subject& subject);
std::string cuda_stage(const Subject& subject);
std::string ptx_stage(const Subject& subject);
std::string llvm_stage(const Subject& subject);
std::string asm_stage(const Subject& subject);
std::string dot_stage(const Subject& subject);
std::string picture_stage(const Subject& subject);
std::string map_source_stage(const Subject& subject, Language language);
std::string standalone_stage(const Subject& subject);
std::string json_stage(const Subject& subject);

/// Throws ValueError if there is no stage of that name.
std::string print_stage(const Subject& subject, std::string_view name);

/// `text`, with "..." in place of what is past about `length` bytes.
std::string abridge(std::string_view text, size_t length);
/// `text` as the content of an SVG element or of a Graphviz label.
std::string escape_markup(std::string_view text);
/// Each line of `text` after `prefix`.
std::string indent(std::string_view text, std::string_view prefix);

}  // namespace tvjit::inspect
