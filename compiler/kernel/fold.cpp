#include "compiler/kernel/fold.h"

#include <cmath>

#include "compiler/kernel/arithmetic.h"

namespace tvjit::ir {

Value Combiner::operator()(Value a, Value b) const { return lower_elementwise(builder, op, type, {a, b}); }

Value Combiner::identity(int lanes) const {
  const Type vector{carrier_of(type), lanes};
  if (is_float(type))
    return builder.real(vector, op == Op::Add        ? -0.0
                                : op == Op::Multiply ? 1
                                : op == Op::Minimum  ? INFINITY
                                                     : -INFINITY);
  const auto least = static_cast<int64_t>(is_signed(type) ? uint64_t{1} << (8 * size_of(type) - 1) : 0);
  return builder.constant(vector, op == Op::Add        ? 0
                                  : op == Op::Multiply ? 1
                                  : op == Op::Minimum  ? ~least
                                                       : least);
}

}  // namespace tvjit::ir
