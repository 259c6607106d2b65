#include "compiler/cuda/choose/spread.h"

#include <bit>
#include <map>
#include <numeric>

#include "compiler/cuda/requests.h"
#include "compiler/index/value.h"

namespace tvjit::cuda {
namespace {

/// About how many instructions a node takes, apart from moving memory.
double weight_of(Expr node) {
  switch (node->kind) {
    case Kind::Lookup:
      return static_cast<IndexMode>(node->number) == IndexMode::Proven
                 ? 1
                 : kLookupWork + (can_fail(node) ? 3 : 0);
    case Kind::Quotient: return kQuotientWork;
    case Kind::Minimum:
    case Kind::Product:
    case Kind::NonNegative: return 2;
    case Kind::Bitwise:
    case Kind::Both:
    case Kind::Choose:
    case Kind::Apply:
    case Kind::Cast: return 1;
    default: return 0;
  }
}

class SpreadSearch {
 public:
  SpreadSearch(const Nest& nest, const Sweep& sweep, int64_t least_inner)
      : counts_(sweep.counts),
        threads_(sweep.threads),
        least_inner_(least_inner),
        lanes_(Dims::filled(counts_.size(), 1)),
        steps_(lanes_) {
    const AxisSet swept = axes_in(counts_);
    for (const Expr node : nodes_under(roots_of(sweep.stores))) {
      if (node->kind == Kind::Quotient && constant_of(node[1]))
        quotients_.push_back(node);
      else
        weights_[node->axes & swept] += weight_of(node);
    }
    for (const Request& request : requests_of(nest, sweep.stores))
      weights_[request.offset->axes & swept] += is_shared(nest, request.buffer) ? 1 : kGlobalAccessWork;
    choose(counts_.size() - 1, threads_, 1, product_over(counts_));
  }

  std::vector<Spread> spreads() && { return std::move(spreads_); }

 private:
  void choose(int axis, int64_t threads, int64_t steps, int64_t points) {
    if (static_cast<double>(steps * ceil_div(points, threads)) > kMostWaste * fewest_steps_) return;
    if (axis < 0) {
      fewest_steps_ = std::min(fewest_steps_, static_cast<double>(steps));
      return spreads_.push_back({lanes_, work()});
    }
    const int64_t count = counts_[axis];
    const int64_t least =
        threads == threads_ && points == product_over(counts_) ? std::min(least_inner_, count) : 1;
    for (int64_t lanes = std::min(count, threads); lanes >= least; --lanes) {
      lanes_[axis] = lanes;
      steps_[axis] = ceil_div(count, lanes);
      // A round number may suit the banks and the alignment, even if fewer lanes take no more steps.
      if (lanes == ceil_div(count, steps_[axis]) || std::has_single_bit<uint64_t>(lanes) || lanes % 8 == 0)
        choose(axis - 1, threads / lanes, steps * steps_[axis], points / count);
    }
  }

  /// What does not depend on an axis is shared by the steps along it.
  [[nodiscard]] double work() const {
    double total = 0;
    for (const auto& [axes, weight] : weights_)
      total += weight * static_cast<double>(product_over(steps_, axes));
    for (const Expr quotient : quotients_)
      total += weight_of(quotient) * static_cast<double>(variants_of(quotient));
    for (int axis = 0; axis < counts_.size(); ++axis) {
      if (lanes_[axis] > 1) total += std::has_single_bit<uint64_t>(lanes_[axis]) ? 2 : 4;
      if (counts_[axis] % lanes_[axis] != 0)
        total += 2 * static_cast<double>(product_over(steps_, ~axis_bit(axis)));
    }
    return total;
  }

  /// Steps that are a multiple of the divisor apart share a quotient.
  [[nodiscard]] int64_t variants_of(Expr quotient) const {
    const int64_t divisor = quotient[1]->number;
    Dims variants = steps_;
    for (auto [coefficient, atom] : terms_of(quotient[0])) {
      while (atom->kind == Kind::Product) atom = atom[1];
      if (atom->kind == Kind::Axis)
        variants[atom->number] =
            std::min(steps_[atom->number], divisor / std::gcd(divisor, coefficient * lanes_[atom->number]));
    }
    return std::min(product_over(variants, quotient->axes), is_affine(quotient[0]) ? divisor : INT64_MAX);
  }

  const Dims& counts_;
  int64_t threads_, least_inner_;
  Dims lanes_, steps_;
  std::map<AxisSet, double> weights_;
  llvm::SmallVector<Expr> quotients_;
  double fewest_steps_ = 1e9;
  std::vector<Spread> spreads_;
};

}  // namespace

std::vector<Spread> spreads_of(const Nest& nest, const Sweep& sweep, int64_t least_inner, size_t most) {
  std::vector<Spread> spreads = SpreadSearch(nest, sweep, least_inner).spreads();
  llvm::stable_sort(spreads, [](const Spread& a, const Spread& b) { return a.work < b.work; });
  spreads.resize(std::min(spreads.size(), most));
  return spreads;
}

}  // namespace tvjit::cuda
