#pragma once

// The whole C++ API. The C API is "tvjit/tvjit.h".
#include "tvjit/bridges.h"
#include "tvjit/device.h"
#include "tvjit/dlpack.h"
#include "tvjit/elementwise.h"
#include "tvjit/error.h"
#include "tvjit/function.h"
#include "tvjit/index_map.h"
#include "tvjit/inspect.h"
#include "tvjit/kernel.h"
#include "tvjit/npy.h"
#include "tvjit/program.h"
#include "tvjit/reductions.h"
#include "tvjit/registry.h"
#include "tvjit/tensor.h"
