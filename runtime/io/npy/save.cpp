#include <deque>
#include <system_error>
#include <tuple>

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/support/fail.h"
#include "runtime/io/npy/header.h"
#include "runtime/process/guest.h"
#include "tvjit/npy.h"

namespace tvjit {
namespace {

namespace fs = llvm::sys::fs;

/// A file that is written beside its destination, and takes its place on `commit`.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path) : path_(path) {
    std::ignore = fs::status(path, status_);  // A failure shows when the file is made.
    if (fs::is_directory(status_)) check(std::make_error_code(std::errc::is_a_directory));
    if (fs::exists(status_)) check(fs::access(path, fs::AccessMode::Write));
    if (is_device()) return;
    // A link stays one, and the file that it names is replaced.
    if (fs::exists(status_)) {
      check(fs::real_path(path, destination_));
    } else {
      const llvm::StringRef folder = llvm::sys::path::parent_path(path);
      check(fs::real_path(folder.empty() ? "." : folder, destination_));
      llvm::sys::path::append(destination_, llvm::sys::path::filename(path));
    }
  }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() {
    if (!temporary_.empty()) std::ignore = fs::remove(temporary_);
  }

  /// A device or a pipe cannot be replaced, and is written directly.
  [[nodiscard]] bool is_device() const { return fs::exists(status_) && !fs::is_regular_file(status_); }
  [[nodiscard]] llvm::StringRef destination() const { return destination_; }

  void write(const Tensor& tensor) {
    const Tensor elements = tensor.to(Device::cpu()).contiguous();
    const Memory memory = elements.memory();
    llvm::raw_fd_ostream out(open(), /*shouldClose=*/true);
    out << npy::print_header(tensor.dtype(), tensor.shape());
    constexpr size_t kPartBytes = 16 << 20;
    for (llvm::StringRef left(static_cast<const char*>(memory.data), tensor.size() * size_of(tensor.dtype()));
         !left.empty() && !out.has_error(); left = left.substr(kPartBytes)) {
      check_interrupt();
      out << left.take_front(kPartBytes);
    }
    out.close();
    const std::error_code error = out.error();
    out.clear_error();
    check(error);
  }

  void commit() {
    if (is_device()) return;
    check(fs::rename(temporary_, destination_));
    temporary_.clear();
  }

 private:
  int open() {
    int file = -1;
    if (is_device()) {
      check(fs::openFileForWrite(path_, file, fs::CD_OpenExisting));
      return file;
    }
    llvm::SmallString<0> name;
    fs::createUniquePath(".tvjit-%%%%%%%%%%%%.tmp", name, /*MakeAbsolute=*/false);
    const std::string beside = (llvm::sys::path::parent_path(destination_) + "/" + name).str();
    check(fs::openFileForWrite(beside, file, fs::CD_CreateNew));
    temporary_ = beside;
    if (fs::exists(status_)) std::ignore = fs::setPermissions(file, status_.permissions());
    return file;
  }

  void check(std::error_code error) const {
    if (error) fail("cannot write {0}: {1}", path_, error.message());
  }

  std::string path_;
  fs::file_status status_;
  llvm::SmallString<0> destination_;
  std::string temporary_;
};

}  // namespace

void save_npy(const std::vector<std::pair<std::string, Tensor>>& files) {
  std::deque<PendingFile> pending;
  llvm::StringSet<> destinations;
  for (const auto& [path, tensor] : files) {
    const PendingFile& file = pending.emplace_back(path);
    if (!file.is_device() && !destinations.insert(file.destination()).second)
      fail("cannot write {0}: it is named for two outputs", path);
  }
  for (size_t k = 0; k < files.size(); ++k) pending[k].write(files[k].second);
  for (PendingFile& file : pending) file.commit();
}

}  // namespace tvjit
