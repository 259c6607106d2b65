#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tvjit/function.h"
#include "tvjit/inspect.h"
#include "tvjit/tensor.h"

namespace tvjit {

/// A checked program in the `.tv` text form. It never changes, copies are cheap, and any thread may use one.
class TVJIT_API Program {
 public:
  /// An input or an output.
  struct Port {
    std::string name;  ///< Made up if the program gives none.
    DType dtype = DType::F32;
    Dims shape;
    std::optional<ValueRange> values = std::nullopt;  ///< Of an input, for made-up data.
  };

  /// Checks the syntax, shapes and types. An error has the type that the same call on a Tensor throws, or is
  /// a ValueError, and gives `file_name:line:column`, the line and a caret.
  static Program parse(std::string text, std::string file_name = "<text>");

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<Port>& inputs() const;
  [[nodiscard]] const std::vector<Port>& outputs() const;

  /// The lazy outputs for these inputs, which must have the declared types and shapes.
  [[nodiscard]] std::vector<Tensor> record(std::span<const Tensor> inputs) const;

  /// Takes the inputs, and gives evaluated row-major outputs. Keep it: it holds the recordings that make
  /// later calls cheap. `device` serves a program with no inputs.
  [[nodiscard]] Function function(Device device = {}) const;

  /// As `tvjit::dump`, for row-major inputs and with the program's own names.
  [[nodiscard]] std::string dump(std::string_view stage = "summary", DumpOptions options = {}) const;

 private:
  struct State;
  explicit Program(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace tvjit
