#include "runtime/frontends/python/tree.h"

namespace tvjit::python {
namespace {

/// What lies deeper is a leaf, which keeps the stack small.
constexpr int kMostDepth = 16;

bool is_named_tuple(nb::handle object) {
  return PyTuple_Check(object.ptr()) && has_attribute(object.type(), "_make") &&
         has_attribute(object.type(), "_fields");
}

nb::object checked(PyObject* made) {
  if (!made) throw nb::python_error();
  return nb::steal(made);
}

nb::object same_kind_of_tuple(nb::handle original, nb::object items) {
  return PyTuple_CheckExact(original.ptr()) ? items
                                            : in_python([&] { return original.type().attr("_make")(items); });
}

}  // namespace

/// The containers around an object.
struct Path {
  /// Whether to look inside `tree`. One that holds itself is a leaf there.
  static bool goes_on(const Path* path, nb::handle tree) {
    for (int depth = 1; path; path = path->outer, ++depth)
      if (path->container.is(tree) || depth == kMostDepth) return false;
    return true;
  }

  nb::handle container;
  const Path* outer;
  bool is_shared = false;
};

nb::object Rebuilder::visit(nb::handle tree, const Path* outer) {
  PyObject* raw = tree.ptr();
  const bool is_tuple = PyTuple_CheckExact(raw), is_list = PyList_CheckExact(raw),
             is_dict = PyDict_CheckExact(raw);
  if ((!is_tuple && !is_list && !is_dict && !is_named_tuple(tree)) || !Path::goes_on(outer, tree)) {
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
  } else {
    copy = is_list ? checked(PySequence_List(copy.ptr())) : same_kind_of_tuple(tree, copy);
  }
  on_copy(tree, copy);
  return copy;
}

void replace_items(nb::handle container, const std::function<nb::object(const nb::object&)>& change) {
  PyObject* raw = container.ptr();
  if (PyList_Check(raw)) {
    for (Py_ssize_t k = 0; k < PyList_Size(raw); ++k) {
      const nb::object item = nb::borrow(PyList_GetItem(raw, k));
      if (nb::object now = change(item); !now.is(item) && k < PyList_Size(raw))
        PyList_SetItem(raw, k, now.release().ptr());
    }
    return;
  }
  for (const nb::handle key : nb::borrow<nb::list>(checked(PyDict_Keys(raw)))) {
    const nb::object item = nb::borrow(PyDict_GetItem(raw, key.ptr()));
    if (const nb::object now = item.is_valid() ? change(item) : item; !now.is(item))
      PyDict_SetItem(raw, key.ptr(), now.ptr());
  }
}

nb::object Editor::visit(const nb::object& tree, const Path* outer) {
  PyObject* raw = tree.ptr();
  const bool is_tuple = PyTuple_CheckExact(raw) || is_named_tuple(tree);
  if ((!is_tuple && !PyList_Check(raw) && !PyDict_Check(raw)) || !Path::goes_on(outer, tree)) {
    nb::object changed = on_leaf(tree);
    return changed.is_valid() ? changed : tree;
  }
  // One reference is `tree`, and one that of the container around it.
  const Path path{tree, outer, outer ? outer->is_shared || Py_REFCNT(raw) > 2 : Py_REFCNT(raw) > 1};
  if (!is_tuple) {
    if (spares_shared && path.is_shared) return tree;
    replace_items(tree, [&](const nb::object& item) {
      nb::object now = visit(item, &path);
      on_item(tree, item, now);
      return now;
    });
    return tree;
  }
  nb::object copy = checked(PyTuple_New(NB_TUPLE_GET_SIZE(raw)));
  bool has_changed = false;
  for (Py_ssize_t k = 0; k < NB_TUPLE_GET_SIZE(raw); ++k) {
    const nb::object item = nb::borrow(NB_TUPLE_GET_ITEM(raw, k));
    nb::object now = visit(item, &path);
    has_changed |= !now.is(item);
    NB_TUPLE_SET_ITEM(copy.ptr(), k, now.release().ptr());
  }
  return has_changed ? same_kind_of_tuple(tree, std::move(copy)) : tree;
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
