// Einstein's notation. Every operand is viewed with one axis for each label of the whole expression, so that
// contracting two of them is a broadcast multiplication and a sum.
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/text.h"
#include "runtime/lazy/record.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/reduction.h"
#include "tvjit/elementwise.h"
#include "tvjit/reductions.h"

namespace tvjit {
namespace {

/// One for each axis: a letter, or for the axes of `...` the numbers that count up to -1. So those are
/// matched from the right, and sort before the letters.
using Labels = Dims;

/// The subscripts of one operand or of the result, as they are written.
struct Term {
  Labels letters;
  std::optional<int> ellipsis;  ///< How many letters come before it.

  [[nodiscard]] Labels labels(int unnamed) const {
    Labels all = letters;
    for (int k = 1; ellipsis && k <= unnamed; ++k) all.insert(*ellipsis, -k);
    return all;
  }
};

Term parse_term(llvm::StringRef written) {
  Term term;
  for (llvm::StringRef rest = written.ltrim(' '); !rest.empty(); rest = rest.ltrim(' ')) {
    if (!term.ellipsis && rest.consume_front("...")) {
      term.ellipsis = term.letters.size();
    } else if (llvm::isAlpha(rest[0]) && term.letters.size() < kMaxRank) {
      term.letters.push_back(rest[0]);
      rest = rest.drop_front();
    } else {
      fail("einsum: {0} must be up to {1} letters, with at most one '...'", text::quote(written), kMaxRank);
    }
  }
  return term;
}

std::string describe(int64_t label) {
  return label < 0 ? "an axis of '...'" : format("'{0}'", static_cast<char>(label));
}

int place_of(int64_t label, const Labels& labels) {
  return static_cast<int>(llvm::find(labels, label) - labels.begin());
}

std::vector<Labels> labels_of_operands(llvm::StringRef written, const std::vector<Tensor>& operands) {
  if (written.count(',') + 1 != operands.size())
    fail("einsum: {0} has subscripts for {1} operands, but there are {2}", text::quote(written),
         written.count(',') + 1, operands.size());
  std::vector<Labels> all;
  for (const llvm::StringRef part : llvm::split(written, ',')) {
    const Term term = parse_term(part);
    const Tensor& operand = operands[all.size()];
    const int unnamed = operand.rank() - term.letters.size();
    if (unnamed < 0 || (unnamed > 0 && !term.ellipsis))
      fail("einsum: {0} names {1} axes, but its operand has the shape {2}", text::quote(part),
           term.letters.size(), operand.shape());
    all.push_back(term.labels(unnamed));
  }
  return all;
}

/// With no `->`: the axes of `...`, and then the letters that occur once, in the order of ASCII.
Labels implied_result(const Labels& every) {
  Labels result;
  for (int64_t label : every)
    if ((label < 0 || llvm::count(every, label) == 1) && !llvm::is_contained(result, label))
      result.push_back(label);
  std::ranges::sort(result);
  return result;
}

Labels stated_result(llvm::StringRef written, const Labels& every) {
  const Term term = parse_term(written);
  int unnamed = 0;
  for (int64_t label : every) unnamed = std::max(unnamed, static_cast<int>(-label));
  if (unnamed > 0 && !term.ellipsis) fail("einsum: the result needs a '...', as the operands have such axes");
  for (int64_t label : term.letters) {
    if (llvm::count(term.letters, label) > 1) fail("einsum: the result has {0} twice", describe(label));
    if (!llvm::is_contained(every, label))
      fail("einsum: the result has {0}, which no operand has", describe(label));
  }
  return term.labels(unnamed);
}

/// `x` with one axis for each of `layout`, of extent 1 where it lacks the label. One that repeats is a
/// diagonal.
Tensor laid_out(Tensor x, Labels labels, const Labels& layout) {
  for (int second = 0; second < labels.size(); ++second) {
    const int64_t label = labels[second];
    const int first = place_of(label, labels);
    if (first == second) continue;
    if (x.shape()[first] != x.shape()[second])
      fail("einsum: {0} has the extents {1} and {2} in one operand", describe(label), x.shape()[first],
           x.shape()[second]);
    x = x.diagonal(0, first, second);
    labels.erase(second);
    labels.erase(first);
    labels.push_back(label);
    second = first - 1;
  }
  Dims order, shape = Dims::filled(layout.size(), 1);
  for (int axis = 0; axis < layout.size(); ++axis) {
    if (!llvm::is_contained(labels, layout[axis])) continue;
    order.push_back(place_of(layout[axis], labels));
    shape[axis] = x.shape()[order.back()];
  }
  x = x.permute(order);
  return order.size() == layout.size() ? x : x.reshape(std::move(shape));
}

/// As in NumPy, an extent of 1 broadcasts.
void require_matching_extents(const std::vector<Tensor>& factors, const Labels& layout) {
  for (int axis = 0; axis < layout.size(); ++axis) {
    int64_t known = 1;
    for (const Tensor& factor : factors) {
      const int64_t extent = factor.shape()[axis];
      if (extent != 1 && known != 1 && extent != known)
        fail("einsum: {0} has the extent {1} in one operand, and {2} in another", describe(layout[axis]),
             known, extent);
      if (extent != 1) known = extent;
    }
  }
}

/// An axis that the result lacks, and the first and the last operand to have its label.
struct Summed {
  int axis;
  size_t first, last;
};

Tensor sum_where(const Tensor& x, llvm::ArrayRef<Summed> summed, const auto& is_due) {
  Dims axes;
  for (const Summed& candidate : summed)
    if (is_due(candidate)) axes.push_back(candidate.axis);
  return axes.empty() ? x : Reduction("einsum", x.shape(), axes).fold(Op::Add, x);
}

/// Each axis is summed as soon as no later factor has it.
Tensor contract_in_turn(const std::vector<Tensor>& factors, llvm::ArrayRef<Summed> summed) {
  llvm::SmallVector<DType, 4> types;
  for (const Tensor& factor : factors) {
    require_arithmetic("einsum", factor.dtype());
    types.push_back(factor.dtype());
  }
  const DType type = promote_all(types);
  Tensor product;
  for (size_t k = 0; k < factors.size(); ++k) {
    const auto is_its_own = [k](const Summed& axis) { return axis.first == k && axis.last == k; };
    const auto ends_here = [k](const Summed& axis) { return axis.first < k && axis.last == k; };
    const Tensor factor = sum_where(converted(factors[k], widened(type)), summed, is_its_own);
    product = k == 0 ? factor : sum_where(product * factor, summed, ends_here);
  }
  Dims axes;
  for (const Summed& axis : summed) axes.push_back(axis.axis);
  return Reduction("einsum", product.shape(), axes).finish(product, type, /*keepdims=*/false);
}

}  // namespace

Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands) {
  const auto [before, after] = llvm::StringRef(subscripts).split("->");
  const std::vector<Labels> labels = labels_of_operands(before, operands);
  Labels every;
  for (const Labels& some : labels) every.append(some);

  // The result's labels come first, and then the summed ones, in the order in which they appear.
  Labels layout = before.size() == subscripts.size() ? implied_result(every) : stated_result(after, every);
  llvm::SmallVector<Summed> summed;
  for (size_t k = 0; k < labels.size(); ++k) {
    for (int64_t label : labels[k]) {
      if (!llvm::is_contained(layout, label)) {
        summed.push_back({layout.size(), k, k});
        layout.push_back(label);
      }
      for (Summed& axis : summed)
        if (layout[axis.axis] == label) axis.last = k;
    }
  }

  std::vector<Tensor> factors;
  factors.reserve(operands.size());
  for (auto [operand, own] : llvm::zip(operands, labels)) factors.push_back(laid_out(operand, own, layout));
  require_matching_extents(factors, layout);
  // With nothing to compute, it is a view, as in NumPy.
  return factors.size() == 1 && summed.empty() ? factors[0] : contract_in_turn(factors, summed);
}

}  // namespace tvjit
