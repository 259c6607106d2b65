#pragma once

#include <cstddef>

/// The boundary of `libtvjit_host.so`, which holds LLVM's code generator and is loaded at first use. Only C
/// types cross it. Any thread may call any function.
extern "C" {

/// Receives a function's text or, where the function fails, the reason.
struct TvjitReply {
  void* receiver;
  void (*set)(void* receiver, const char* text, size_t size);
};

struct TvjitMachine {
  const char* triple;
  const char* cpu;
  const char* features;
};

struct TvjitHostModule {
  /// The version of tvjit that the module was built with.
  const char* version;
  /// All that decides the code, apart from the source and the machine.
  const char* compiler;

  /// Replies with a line each for the triple, the CPU and its features. A `cpu` that is not empty replaces
  /// this machine's own, less the features that this machine lacks.
  bool (*describe)(const char* cpu, TvjitReply reply);
  /// Replies with an object file, or with assembly. `source[size]` is zero.
  bool (*compile)(const char* source, size_t size, TvjitMachine machine, bool assembly, TvjitReply reply);
  /// Links an object into the process and finds `name` in it. Gives a handle for `unload`, or null.
  void* (*load)(const char* object, size_t size, const char* name, void** address, TvjitReply reply);
  void (*unload)(void* handle);
};

/// The module's only symbol. The first call must end before another begins.
__attribute__((visibility("default"))) const TvjitHostModule* tvjit_host_module();
}
