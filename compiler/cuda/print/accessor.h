#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/ir.h"
#include "compiler/nest/nest.h"

namespace tvjit::cuda {

/// A C++ class that gives the elements of a lazy tensor, for a user's kernel.
struct Accessor {
  std::string text;
  /// Its members, in their order. They have no constructor.
  std::vector<ir::Argument> members;
};

/// Prints a box from `NestBuilder::add_accessor`, whose elements are of `type`. Adds what it calls to
/// `callees`.
Accessor print_accessor(const Nest& nest, const Box& box, DType type, const std::string& name,
                        std::set<std::string>& callees);

/// What a user's kernel calls an element type. Throws TypeError for one that it cannot take.
std::string element_type_name(DType type);

}  // namespace tvjit::cuda
