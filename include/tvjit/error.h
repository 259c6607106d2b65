#pragma once

#include <stdexcept>

#include "tvjit/export.h"

namespace tvjit {

/// The base of all that tvjit throws. The library stays usable after any of them.
struct TVJIT_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A bad argument: shapes that do not fit, a zero step, a limit exceeded.
struct TVJIT_API ValueError : Error {
  using Error::Error;
};

/// An axis that the tensor does not have.
struct TVJIT_API AxisError : ValueError {
  using ValueError::ValueError;
};

/// An index out of range, whether given directly or loaded by a kernel.
struct TVJIT_API IndexError : Error {
  using Error::Error;
};

/// An element type that the operation does not take.
struct TVJIT_API TypeError : Error {
  using Error::Error;
};

/// A scalar that the element type cannot hold.
struct TVJIT_API OverflowError : Error {
  using Error::Error;
};

/// A device, driver or compiler that is missing or has failed.
struct TVJIT_API DeviceError : Error {
  using Error::Error;
};

/// Memory has run out on a device.
struct TVJIT_API MemoryError : DeviceError {
  using DeviceError::DeviceError;
};

/// A bug in tvjit. The message holds the graph as `.tv` text, for the report.
struct TVJIT_API InternalError : Error {
  using Error::Error;
};

}  // namespace tvjit
