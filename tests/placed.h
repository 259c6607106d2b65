#pragma once

#include <vector>

#include "tools/common/made_up.h"
#include "tvjit/inspect.h"
#include "tvjit/program.h"

namespace tvjit::test {

inline std::vector<uint8_t> bytes_of(const Tensor& tensor) {
  std::vector<uint8_t> bytes(tensor.size() * size_of(tensor.dtype()));
  tensor.to_host(bytes.data());
  return bytes;
}

/// Memory with made-up elements, and a view of it that leaves `margin` of them at each end.
struct Placed {
  Placed(Program::Port port, int64_t margin, Device device, uint64_t seed) {
    const Dims shape = port.shape;
    const int64_t count = count_elements(shape);
    port.shape = {count + 2 * margin};
    whole = tools::make_up(port, seed).to(device);
    view = whole.slice(0, {margin, margin + count}).reshape(shape);
  }

  Tensor whole, view;
};

/// The memory that holds the program's output, margins and all.
inline std::vector<uint8_t> run(const Program& program, int64_t margin, Device device,
                                const std::string& schedule = "") {
  std::vector<Tensor> inputs;
  for (const Program::Port& port : program.inputs())
    inputs.push_back(Placed(port, margin, device, inputs.size()).view.eval());
  const Placed output(program.outputs()[0], 3 * margin, device, inputs.size());
  {
    const ScheduleScope forced(schedule);
    output.view.assign(program.record(inputs)[0]);
  }
  return bytes_of(output.whole);
}

}  // namespace tvjit::test
