#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tvjit/map_terms.h"
#include "tvjit/tensor.h"

namespace tvjit {

/// The integers from `least` to `most`, both included.
struct ValueRange {
  Scalar least;
  Scalar most;
};

/// What a dump calls a tensor.
struct Label {
  Tensor tensor;
  std::string name;
  std::optional<ValueRange> values = std::nullopt;  ///< Of an input, for made-up data.
};

struct DumpOptions {
  std::string arch = "sm_90";  ///< The GPU for which kernels are shown.
  /// The inputs among these come first, in this order, even if no output needs them.
  std::vector<Label> labels = {};
  SourceOptions source = {};  ///< For the stages that give code to use elsewhere.
  std::string schedule = {};  ///< As for ScheduleScope.
};

struct Stage {
  std::string_view name;
  std::string_view description;
};

/// All that `dump` can show, in the order of the pipeline.
TVJIT_API std::span<const Stage> stages();

/// One stage of what evaluating `outputs` into fresh memory would do. Evaluates nothing, and needs no GPU.
TVJIT_API std::string dump(const std::vector<Tensor>& outputs, std::string_view stage = "summary",
                           const DumpOptions& options = {});

/// Until the scope ends, the work that this thread evaluates, or records in a Function, runs by the schedule
/// `text`, as in "tiles tile=64,32" or "3". The stage `candidates` lists some. Work for which it is not legal
/// throws ValueError. Results have the same bits under every schedule.
class TVJIT_API ScheduleScope {
 public:
  explicit ScheduleScope(std::string text);
  ScheduleScope(const ScheduleScope&) = delete;
  ScheduleScope& operator=(const ScheduleScope&) = delete;
  ~ScheduleScope();

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  const ScheduleScope* outer_;
};

}  // namespace tvjit
