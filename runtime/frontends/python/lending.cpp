#include "runtime/frontends/python/lending.h"

#include <unordered_set>

#include "tvjit/binding.h"

namespace tvjit::python {
namespace {

constexpr size_t kFew = 8;

/// A tensor, or a tuple with one, that a list or dict holds in place of the caller's own object. Calls on
/// several threads may share a container, so the last of them to end puts the original back.
struct StandIn {
  nb::object itself, original;
  std::vector<nb::object> containers;
  int uses = 0;
};

std::unordered_map<PyObject*, StandIn>& stand_ins() {
  static auto& all = *new std::unordered_map<PyObject*, StandIn>;
  return all;
}

Tensor zeros_like(const Tensor& input) {
  return run_on(input.device(),
                [&] { return full(input.dtype(), input.shape(), 0).to(input.device()).copy(); });
}

}  // namespace

Lending::~Lending() {
  if (stand_ins_.empty()) return;
  std::unordered_map<PyObject*, StandIn> ended;
  for (PyObject* stand_in : stand_ins_)
    if (const auto entry = stand_ins().find(stand_in); --entry->second.uses == 0)
      ended.insert(stand_ins().extract(entry));
  std::unordered_set<PyObject*> restored;
  for (const auto& [address, stand_in] : ended)
    for (const nb::object& container : stand_in.containers)
      if (restored.insert(container.ptr()).second)
        replace_items(container, [&](const nb::object& item) {
          const auto entry = ended.find(item.ptr());
          return entry == ended.end() ? item : entry->second.original;
        });
}

nb::object Lending::lend(nb::handle argument, bool is_static) {
  is_static_ = is_static;
  return edit(nb::borrow(argument));
}

nb::object Lending::on_leaf(nb::handle leaf) {
  if (const Tensor* tensor = as_tensor(leaf)) {
    if (makes_up_inputs_ && !has_elements(*tensor))
      return nb::cast(tensors.emplace_back(zeros_like(*tensor)));
    tensors.push_back(*tensor);
    return {};
  }
  if (!is_array(leaf)) {
    PyObject* raw = leaf.ptr();
    has_integers |= !is_static_ && (PySlice_Check(raw) || (PyIndex_Check(raw) && !PyBool_Check(raw)));
    return {};
  }
  for (size_t k = 0; k < std::min(imports_.size(), kFew); ++k)
    if (imports_[k].first.is(leaf)) return imports_[k].second;
  if (imports_.size() >= kFew)
    if (const auto [known, is_new] = later_imports_.try_emplace(leaf.ptr(), imports_.size()); !is_new)
      return imports_[known->second].second;
  return imports_.emplace_back(nb::borrow(leaf), nb::cast(tensors.emplace_back(to_tensor(leaf)))).second;
}

void Lending::on_item(nb::handle container, nb::handle before, nb::handle now) {
  if (!now.is(before)) stand_ins().try_emplace(now.ptr(), nb::borrow(now), nb::borrow(before));
  const auto entry = stand_ins().find(now.ptr());
  if (entry == stand_ins().end()) return;
  std::vector<nb::object>& containers = entry->second.containers;
  if (std::ranges::none_of(containers, [&](nb::handle known) { return known.is(container); }))
    containers.push_back(nb::borrow(container));
  ++entry->second.uses;
  stand_ins_.push_back(now.ptr());
}

}  // namespace tvjit::python
