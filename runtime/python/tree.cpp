#include "runtime/python/tree.h"

namespace tvjit::python {
namespace {

/// What lies deeper is a leaf, which keeps the stack small.
constexpr int kMostDepth = 16;

bool is_named_tuple(nb::handle object) {
  return PyTuple_Check(object.ptr()) && nb::hasattr(object.type(), "_make") &&
         nb::hasattr(object.type(), "_fields");
}

nb::object checked(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

/// The items of a list, or the keys and then the values of a dict, as they are now.
nb::object items_of(nb::handle container) {
  if (!PyDict_CheckExact(container.ptr())) return checked(PySequence_List(container.ptr()));
  return checked(PyDict_Keys(container.ptr())) + checked(PyDict_Values(container.ptr()));
}

}  // namespace

/// The containers around an object. One that holds itself is a leaf there.
struct Rebuilder::Path {
  nb::handle container;
  const Path* outer;
};

nb::object Rebuilder::visit(nb::handle tree, const Path* outer) {
  PyObject* raw = tree.ptr();
  const bool is_tuple = PyTuple_CheckExact(raw), is_list = PyList_CheckExact(raw),
             is_dict = PyDict_CheckExact(raw);
  bool is_leaf = !is_tuple && !is_list && !is_dict && !is_named_tuple(tree);
  int depth = 0;
  for (const Path* path = outer; path && !is_leaf; path = path->outer)
    is_leaf = path->container.is(tree) || ++depth == kMostDepth;
  if (is_leaf) {
    nb::object changed = on_leaf(tree);
    return changed.is_valid() ? changed : nb::borrow(tree);
  }

  on_enter(tree);
  const Path path{tree, outer};
  const nb::object keys = is_dict ? checked(PyDict_Keys(raw)) : nb::object();
  const nb::object items = is_tuple
                               ? nb::borrow(tree)
                               : checked(PySequence_Tuple(is_dict ? checked(PyDict_Values(raw)).ptr() : raw));
  const Py_ssize_t count = NB_TUPLE_GET_SIZE(items.ptr());
  nb::object copy = checked(PyTuple_New(count));
  bool has_changed = copies_all_;
  for (Py_ssize_t k = 0; k < count; ++k) {
    const nb::handle item = NB_TUPLE_GET_ITEM(items.ptr(), k);
    nb::object visited = visit(item, &path);
    has_changed |= !visited.is(item);
    NB_TUPLE_SET_ITEM(copy.ptr(), k, visited.release().ptr());
  }
  if (!has_changed) return nb::borrow(tree);
  if (is_dict) {
    const nb::object values = std::exchange(copy, nb::dict());
    for (Py_ssize_t k = 0; k < count; ++k)
      copy[nb::handle(NB_LIST_GET_ITEM(keys.ptr(), k))] = nb::handle(NB_TUPLE_GET_ITEM(values.ptr(), k));
  } else if (!is_tuple) {
    copy = is_list ? checked(PySequence_List(copy.ptr()))
                   : in_python([&] { return tree.type().attr("_make")(copy); });
  }
  if (outer || !is_tuple) on_copy(tree, copy);
  return copy;
}

void StandIns::add(nb::handle original, nb::handle copy) {
  const bool can_change = PyList_CheckExact(copy.ptr()) || PyDict_CheckExact(copy.ptr());
  entries_.push_back({nb::borrow(original), nb::borrow(copy), can_change ? items_of(copy) : nb::object()});
}

nb::handle StandIns::find(nb::handle original) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.original.is(original); });
  return found == entries_.end() ? nb::handle() : nb::handle(found->copy);
}

bool StandIns::Entry::has_changed() const {
  if (!items.is_valid()) return false;
  const auto before = nb::borrow<nb::list>(items), now = nb::borrow<nb::list>(items_of(copy));
  return before.size() != now.size() || !std::equal(before.begin(), before.end(), now.begin(),
                                                    [](nb::handle a, nb::handle b) { return a.is(b); });
}

bool StandIns::have_changed() const { return std::ranges::any_of(entries_, &Entry::has_changed); }

void StandIns::write_back() const {
  const auto callers = [&](nb::handle item) {
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.copy.is(item); });
    return found == entries_.end() ? item : nb::handle(found->original);
  };
  for (const Entry& entry : entries_) {
    if (!entry.has_changed()) continue;
    entry.original.attr("clear")();
    if (PyList_CheckExact(entry.copy.ptr()))
      for (const nb::handle item : entry.copy) nb::borrow<nb::list>(entry.original).append(callers(item));
    else
      for (const auto [key, item] : nb::borrow<nb::dict>(entry.copy)) entry.original[key] = callers(item);
  }
}

std::vector<Tensor> outputs_in(nb::handle out, Terms terms) {
  std::vector<Tensor> outputs;
  map_leaves(out, [&](nb::handle leaf) {
    if (!leaf.is_none() && !is_array(leaf)) throw TypeError("out takes arrays, nested as the results are");
    if (!leaf.is_none()) outputs.push_back(to_tensor(leaf, terms));
    return nb::object();
  });
  return outputs;
}

}  // namespace tvjit::python
