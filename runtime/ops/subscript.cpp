#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "runtime/ops/indexing.h"

namespace tvjit {
namespace {

/// Builds a Subscript operation, one item at a time.
class BasicSubscript {
 public:
  explicit BasicSubscript(const Tensor& x)
      : source_(x.shape()), operation_{Primitive::Subscript, x.dtype()} {}

  [[nodiscard]] int rank() const { return operation_.shape.size(); }

  void integer(int64_t index) {
    const int64_t extent = source_[axis_];
    if (index < -extent || index >= extent)
      fail<IndexError>("index {0} is out of range for axis {1} of extent {2}", index, axis_, extent);
    add(index < 0 ? index + extent : index, 0);
    ++axis_;
  }

  void slice(const Slice& range) {
    if (range.step == 0) fail("a slice's step must not be 0");
    const int64_t extent = source_[axis_++], step = std::max(range.step, -INT64_MAX);
    // Going backwards, -1 stands for the place before the first element.
    const int64_t least = step > 0 ? 0 : -1, most = extent + least;
    const auto bound = [&](std::optional<int64_t> given, int64_t missing) {
      return given ? std::clamp(*given < 0 ? *given + extent : *given, least, most) : missing;
    };
    const int64_t start = bound(range.start, step > 0 ? least : most),
                  stop = bound(range.stop, step > 0 ? most : least);
    const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
    const int64_t count = step == 1 ? distance : ceil_div(distance, std::abs(step));
    add(count == 0 ? 0 : start, count > 1 ? step : 1);
    operation_.shape.push_back(count);
  }

  void new_axis() {
    add(-1, 0);
    operation_.shape.push_back(1);
  }

  Operation finish() {
    while (axis_ < source_.size()) slice(kAll);
    operation_.arguments = pack(attribute::Subscript{pairs_});
    return std::move(operation_);
  }

 private:
  void add(int64_t start, int64_t step) {
    pairs_.push_back(start);
    pairs_.push_back(step);
  }

  const Dims& source_;
  Operation operation_;
  Dims pairs_;
  int axis_ = 0;
};

template <class... Kinds>
int count_of(std::span<const Subscript> subscripts) {
  return static_cast<int>(llvm::count_if(
      subscripts, [](const Subscript& item) { return (std::holds_alternative<Kinds>(item) || ...); }));
}

/// Whether no slice, new axis or ellipsis stands between the integers and tensors.
bool indices_are_adjacent(std::span<const Subscript> subscripts) {
  const auto is_index = [](const Subscript& item) { return count_of<int64_t, Tensor>({&item, 1}) == 1; };
  const auto first = llvm::find_if(subscripts, is_index);
  return std::all_of(first, first + count_of<int64_t, Tensor>(subscripts), is_index);
}

/// Room for the results of an operation that gives `count` tensors.
std::vector<Tensor> places_for(const char* operation, int64_t count) {
  constexpr int64_t kMostResults = 1 << 20;
  if (count > kMostResults)
    fail("{0}: {1} results are more than the limit of {2}; use reshape and a subscript", operation, count,
         kMostResults);
  return std::vector<Tensor>(count);
}

}  // namespace

Selection select(const Tensor& x, std::span<const Subscript> subscripts) {
  const int used = count_of<int64_t, Slice, Tensor>(subscripts);
  if (used > x.rank()) fail<IndexError>("{0} subscripts are too many for the shape {1}", used, x.shape());
  if (count_of<Ellipsis>(subscripts) > 1) fail<IndexError>("a subscript can have only one ellipsis");

  BasicSubscript basic(x);
  Selection selection;
  Dims indexed_axes;
  for (const Subscript& item : subscripts) {
    if (const auto* range = std::get_if<Slice>(&item)) {
      basic.slice(*range);
    } else if (const auto* index = std::get_if<int64_t>(&item)) {
      basic.integer(*index);
    } else if (const auto* tensor = std::get_if<Tensor>(&item)) {
      indexed_axes.push_back(basic.rank());
      selection.indices.push_back(*tensor);
      basic.slice(kAll);
    } else if (std::holds_alternative<NewAxis>(item)) {
      basic.new_axis();
    } else {
      for (int k = used; k < x.rank(); ++k) basic.slice(kAll);
    }
  }
  Operation operation = basic.finish();
  const bool changes_nothing =
      !indexed_axes.empty() && operation.shape == x.shape() && count_of<int64_t, NewAxis>(subscripts) == 0 &&
      llvm::all_of(operation.as<attribute::Subscript>().pairs, [](int64_t number) { return number >= 0; });
  selection.source = changes_nothing ? x : record(std::move(operation), x);
  if (indexed_axes.empty()) return selection;

  if (indices_are_adjacent(subscripts)) {
    selection.axis = static_cast<int>(indexed_axes[0]);
  } else {
    Dims front;
    while (front.size() < indexed_axes.size()) front.push_back(front.size());
    selection.source = selection.source.moveaxis(indexed_axes, front);
  }
  return selection;
}

Tensor Tensor::operator[](std::span<const Subscript> subscripts) const {
  Selection selection = select(*this, subscripts);
  if (selection.indices.empty()) return std::move(selection.source);
  Tensor picked = record_gather(selection, IndexMode::Raise);
  if (llvm::all_of(selection.indices, [](const Tensor& index) { return index.rank() == 0; }))
    Node::of(picked).refusal = kNoView;
  return picked;
}

Tensor Tensor::slice(int axis, Slice range) const {
  BasicSubscript basic(*this);
  for (int k = checked_axis("slice", axis, rank()); k > 0; --k) basic.slice(kAll);
  basic.slice(range);
  return record(basic.finish(), *this);
}

std::vector<Tensor> Tensor::split(int64_t sections, int axis) const {
  const int64_t extent = shape()[checked_axis("split", axis, rank())];
  if (sections < 1 || extent % sections != 0)
    fail("split: an axis of extent {0} has no {1} equal parts; list the positions to cut at", extent,
         sections);
  std::vector<Tensor> parts = places_for("split", sections);
  const int64_t length = extent / sections;
  for (int64_t k = 0; k < sections; ++k) parts[k] = slice(axis, {k * length, (k + 1) * length});
  return parts;
}

std::vector<Tensor> Tensor::split(const Dims& positions, int axis) const {
  axis = checked_axis("split", axis, rank());
  std::vector<Tensor> parts = places_for("split", positions.size() + 1);
  for (int k = 0; k <= positions.size(); ++k)
    parts[k] = slice(axis, {k == 0 ? 0 : positions[k - 1], k == positions.size() ? INT64_MAX : positions[k]});
  return parts;
}

std::vector<Tensor> Tensor::unstack(int axis) const {
  const Tensor moved = moveaxis(checked_axis("unstack", axis, rank()), 0);
  std::vector<Tensor> parts = places_for("unstack", moved.shape()[0]);
  for (int64_t k = 0; k < std::ssize(parts); ++k) parts[k] = moved[k];
  return parts;
}

Tensor Tensor::narrow(int axis, const Operand& start, int64_t length) const {
  axis = checked_axis("narrow", axis, rank());
  const int64_t extent = shape()[axis];
  if (length < 0 || length > extent)
    fail("narrow: {0} elements do not fit in axis {1} of {2}", length, axis, shape());
  if (const auto* number = std::get_if<Scalar>(&start)) {
    const auto* first = std::get_if<int64_t>(number);
    if (!first) fail<TypeError>("narrow: the start must be an integer");
    if (*first < 0 || *first > extent - length)
      fail<IndexError>("narrow: {0} elements from {1} are out of range for an axis of extent {2}", length,
                       *first, extent);
    return slice(axis, {*first, *first + length});
  }
  const auto& position = std::get<Tensor>(start);
  if (position.rank() != 0) fail("narrow: the start must have rank 0, not the shape {0}", position.shape());
  // One index chooses a window, so that the elements in it stay one run.
  const Tensor window = record_gather({windows(axis, length), axis, {position}}, IndexMode::Strict);
  Node::of(window).refusal = kNoView;
  return window.moveaxis(-1, axis);
}

}  // namespace tvjit
