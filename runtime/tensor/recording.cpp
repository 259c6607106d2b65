#include "runtime/tensor/recording.h"

#include "runtime/tensor/call.h"

namespace tvjit {

Recording record_graph(std::span<const Tensor> outputs, Views views, std::span<const Tensor> marked) {
  Recording recording;
  std::optional<Call> call;
  {
    const GraphLock lock;
    call.emplace(lock, views == Views::AsEvaluated);
    for (const Tensor& tensor : marked)
      if (Node& node = Node::of(tensor); views == Views::AsRecorded && node.storage && !node.is_constant)
        call->add(node);
    for (const Tensor& tensor : outputs) call->add_output(Node::of(tensor), Demand::Fresh);
    call->finish();
    for (const Tensor& tensor : marked) recording.marked.push_back(call->number_of(Node::of(tensor)));
    for (const Node* node : call->inputs())
      if (node->is_constant)
        recording.constants[node->number].assign(reinterpret_cast<const char*>(node->storage->data),
                                                 node->storage->bytes);
  }
  recording.graph = call->graph();
  llvm::append_range(recording.scalars, bits_of(call->scalars));
  return recording;
}

}  // namespace tvjit
