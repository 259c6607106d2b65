#include <algorithm>
#include <cerrno>
#include <fstream>
#include <span>

#include <llvm/Support/Endian.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/support/fail.h"
#include "runtime/io/npy/header.h"
#include "tvjit/npy.h"

namespace tvjit {
namespace {

constexpr uint32_t kMaxHeaderBytes = 1 << 16;

std::string read_header_bytes(std::istream& in, size_t count) {
  std::string bytes(count, 0);
  if (!in.read(bytes.data(), std::ssize(bytes))) fail("it is truncated: it ends inside the header");
  return bytes;
}

std::string read_dictionary(std::istream& in) {
  std::string magic(npy::kMagic.size(), 0);
  magic.resize(in.read(magic.data(), std::ssize(magic)).gcount());
  if (magic.empty()) fail("it is empty");
  if (magic.starts_with("PK")) fail("it is a .npz or other zip archive; unpack it, or use numpy.save");
  if (!npy::kMagic.starts_with(magic)) fail("it is not a .npy file");

  const int version = static_cast<uint8_t>(read_header_bytes(in, 2)[0]);
  if (version < 1 || version > 3)
    fail("it has version {0} of the .npy format, and tvjit reads 1 to 3", version);
  std::string word = read_header_bytes(in, version == 1 ? 2 : 4);
  word.resize(4);
  const uint32_t length = llvm::support::endian::read32le(word.data());
  if (length > kMaxHeaderBytes)
    fail("its header has {0} bytes, and the limit is {1}", length, kMaxHeaderBytes);
  return read_header_bytes(in, length);
}

/// Nothing for a pipe.
std::optional<int64_t> bytes_left(std::istream& in) {
  const std::streampos here = in.tellg();
  if (here < 0) return std::nullopt;
  const std::streampos end = in.seekg(0, std::ios::end).tellg();
  in.seekg(here);
  return end - here;
}

void make_native(const npy::Header& header, std::span<char> bytes) {
  if (header.type == DType::Bool)
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  if (!header.is_big_endian) return;
  const int word = size_of(header.type) / (kind_of(header.type) == TypeKind::Complex ? 2 : 1);
  for (size_t at = 0; at < bytes.size(); at += word) std::ranges::reverse(bytes.subspan(at, word));
}

}  // namespace

Tensor read_npy(std::istream& in, std::optional<DType> raw) {
  const npy::Header header = npy::parse_header(read_dictionary(in), raw);
  int64_t size = 0;
  if (llvm::MulOverflow<int64_t>(count_elements(header.shape), size_of(header.type), size))
    fail("its shape, {0}, needs more than 2^63 bytes", header.shape);
  const auto require = [&](int64_t found) {
    if (found < size)
      fail("it is truncated: {0} {1} needs {2} bytes of data, but it has {3}", header.type, header.shape,
           size, found);
  };
  // The header alone must not be able to ask for memory.
  require(bytes_left(in).value_or(size));

  Dims stored = header.shape;
  if (header.is_fortran_order) std::ranges::reverse(stored);
  const Tensor tensor = Tensor::empty(header.type, stored);
  const std::span bytes(static_cast<char*>(tensor.memory(/*writable=*/true).data), size);
  require(in.read(bytes.data(), size).gcount());
  make_native(header, bytes);
  return header.is_fortran_order ? tensor.T().eval() : tensor;
}

Tensor load_npy(const std::string& path, std::optional<DType> raw) {
  if (llvm::sys::fs::is_directory(path)) fail("cannot read {0}: it is a folder", path);
  std::ifstream in(path, std::ios::binary);
  if (!in) fail("cannot read {0}: {1}", path, llvm::sys::StrError(errno));
  try {
    return read_npy(in, raw);
  } catch (const ValueError& error) {
    fail("cannot read {0}: {1}", path, error.what());
  } catch (const TypeError& error) {
    fail<TypeError>("cannot read {0}: {1}", path, error.what());
  }
}

}  // namespace tvjit
