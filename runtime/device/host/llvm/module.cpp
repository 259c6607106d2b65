#include "runtime/device/host/llvm/module.h"

#include <exception>

#include <llvm/Config/llvm-config.h>

namespace tvjit::llvm_module {
namespace {

/// Replies with the text that `work` gives, or with why it failed. No exception gets out.
template <class Work>
bool answer(TvjitReply reply, const Work& work) {
  const auto send = [&](llvm::StringRef text) { reply.set(reply.receiver, text.data(), text.size()); };
  try {
    llvm::Expected<std::string> text = work();
    const bool succeeded = static_cast<bool>(text);
    send(succeeded ? *text : toString(text.takeError()));
    return succeeded;
  } catch (const std::exception& error) {
    send(error.what());
    return false;
  }
}

bool describe_entry(const char* cpu, TvjitReply reply) {
  return answer(reply, [&] { return describe(cpu); });
}

bool compile_entry(const char* source, size_t size, TvjitMachine machine, bool assembly, TvjitReply reply) {
  return answer(reply, [&] { return compile({source, size}, machine, assembly); });
}

void* load_entry(const char* object, size_t size, const char* name, void** address, TvjitReply reply) {
  LinkedObject* handle = nullptr;
  answer(reply, [&]() -> llvm::Expected<std::string> {
    auto linked = link({object, size}, name);
    if (!linked) return linked.takeError();
    handle = linked->release();
    *address = handle->entry;
    return "";
  });
  return handle;
}

void unload_entry(void* handle) { delete static_cast<LinkedObject*>(handle); }

}  // namespace
}  // namespace tvjit::llvm_module

const TvjitHostModule* tvjit_host_module() {
  using namespace tvjit::llvm_module;
  initialize_compiler();
  static const auto& compiler =
      *new std::string(std::string("LLVM " LLVM_VERSION_STRING "/") + pipeline_revision);
  static const TvjitHostModule module{TVJIT_VERSION, compiler.c_str(), describe_entry,
                                      compile_entry, load_entry,       unload_entry};
  return &module;
}
