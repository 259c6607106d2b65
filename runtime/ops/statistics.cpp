// Means, variances and softmax, composed of folds. Each works in one wide type, and rounds once at the end.
#include <limits>

#include "runtime/lazy/record.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/reduction.h"
#include "tvjit/elementwise.h"

namespace tvjit {
namespace {

/// The elements that a statistic is taken of.
class Sample {
 public:
  Sample(const char* operation, const Tensor& x, const ReducedAxes& axes)
      : reduction_(operation, x.shape(), axes), type_(is_float(x.dtype()) ? x.dtype() : DType::F64) {
    require_arithmetic(operation, x.dtype());
    x_ = converted(x, widened(type_));
  }

  [[nodiscard]] Tensor mean() const { return sum(x_) / count(); }

  /// In two passes, since the mean of the squares less the square of the mean cancels.
  [[nodiscard]] Tensor variance(const Scalar& correction) const {
    const Tensor distance = x_ - mean();
    return sum(distance * distance) / std::max(count() - correction.as<double>(), 0.0);
  }

  [[nodiscard]] Tensor logsumexp() const {
    if (count() == 0) return log(sum(x_));
    // Taking an infinite maximum from itself would give NaN. With no shift, the sum is 0 or infinite.
    const Tensor top = reduction_.fold(Op::Maximum, x_);
    const Tensor shift = where(abs(top) < std::numeric_limits<double>::infinity(), top, 0);
    return log(sum(exp(x_ - shift))) + shift;
  }

  [[nodiscard]] Tensor softmax() const {
    const Tensor weights = exp(below_maximum());
    // The sum is at least 1, so its reciprocal is safe, and spares a division for each element.
    return weights * (1 / sum(weights));
  }

  [[nodiscard]] Tensor log_softmax() const {
    const Tensor shifted = below_maximum();
    return shifted - log(sum(exp(shifted)));
  }

  [[nodiscard]] Tensor finish(const Tensor& result, bool keepdims) const {
    return reduction_.finish(result, type_, keepdims);
  }

 private:
  [[nodiscard]] double count() const { return static_cast<double>(reduction_.count()); }
  [[nodiscard]] Tensor sum(const Tensor& terms) const { return reduction_.fold(Op::Add, terms); }
  [[nodiscard]] Tensor below_maximum() const {
    return count() == 0 ? x_ : x_ - reduction_.fold(Op::Maximum, x_);
  }

  Reduction reduction_;
  DType type_;
  Tensor x_;
};

}  // namespace

Tensor Tensor::mean(const ReducedAxes& axes, bool keepdims) const {
  const Sample sample("mean", *this, axes);
  return sample.finish(sample.mean(), keepdims);
}

Tensor Tensor::var(const ReducedAxes& axes, bool keepdims, Scalar correction) const {
  const Sample sample("var", *this, axes);
  return sample.finish(sample.variance(correction), keepdims);
}

Tensor Tensor::std(const ReducedAxes& axes, bool keepdims, Scalar correction) const {
  const Sample sample("std", *this, axes);
  return sample.finish(sqrt(sample.variance(correction)), keepdims);
}

Tensor Tensor::logsumexp(const ReducedAxes& axes, bool keepdims) const {
  const Sample sample("logsumexp", *this, axes);
  return sample.finish(sample.logsumexp(), keepdims);
}

Tensor Tensor::softmax(const ReducedAxes& axes) const {
  const Sample sample("softmax", *this, axes);
  return sample.finish(sample.softmax(), /*keepdims=*/true);
}

Tensor Tensor::log_softmax(const ReducedAxes& axes) const {
  const Sample sample("log_softmax", *this, axes);
  return sample.finish(sample.log_softmax(), /*keepdims=*/true);
}

}  // namespace tvjit
