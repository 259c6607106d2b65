#pragma once

#include <llvm/ADT/APFloat.h>

#include "tvjit/dtype.h"

namespace tvjit {

/// The format of a float type, or of each half of a complex one.
inline const llvm::fltSemantics& semantics_of(DType type) {
  switch (type) {
    case DType::F16: return llvm::APFloat::IEEEhalf();
    case DType::BF16: return llvm::APFloat::BFloat();
    case DType::F8E4M3: return llvm::APFloat::Float8E4M3FN();
    case DType::F8E5M2: return llvm::APFloat::Float8E5M2();
    case DType::F32:
    case DType::C64: return llvm::APFloat::IEEEsingle();
    default: return llvm::APFloat::IEEEdouble();
  }
}

}  // namespace tvjit
