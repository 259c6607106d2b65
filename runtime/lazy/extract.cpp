#include "runtime/lazy/extract.h"

#include "runtime/lazy/call.h"

namespace tvjit {

ExtractedGraph extract_graph(std::span<const Tensor> outputs, Views views, std::span<const Tensor> marked) {
  ExtractedGraph extracted;
  std::optional<Call> call;
  {
    const GraphLock lock;
    call.emplace(lock, views == Views::AsEvaluated);
    for (const Tensor& tensor : marked)
      if (Node& node = Node::of(tensor); views == Views::AsRecorded && node.storage && !node.is_constant)
        call->add(node);
    for (const Tensor& tensor : outputs) call->add_output(Node::of(tensor), Demand::Fresh);
    call->finish();
    for (const Tensor& tensor : marked) extracted.marked.push_back(call->number_of(Node::of(tensor)));
    for (const Node* node : call->inputs())
      if (node->is_constant)
        extracted.constants[node->number].assign(reinterpret_cast<const char*>(node->storage->data),
                                                 node->storage->bytes);
  }
  extracted.graph = call->graph();
  llvm::append_range(extracted.scalars, bits_of(call->scalars));
  return extracted;
}

}  // namespace tvjit
