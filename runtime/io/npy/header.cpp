#include "runtime/io/npy/header.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/support/text.h"

namespace tvjit::npy {
namespace {

bool is_raw(DType type) { return type == DType::BF16 || type == DType::F8E4M3 || type == DType::F8E5M2; }

/// As "f4".
std::string code_of(DType type) {
  return format("{0}{1}", is_raw(type) ? 'V' : "biufc"[static_cast<int>(kind_of(type))], size_of(type));
}

DType type_of(llvm::StringRef descr, std::optional<DType> raw) {
  const llvm::StringRef code = descr.ltrim("<>|=");
  if (raw && code == format("V{0}", size_of(*raw))) return *raw;
  if (code == "f1") return DType::F8E5M2;  // As ml_dtypes saves it.
  for (const DTypeInfo& info : kDTypes)
    if (code == code_of(info.type)) return info.type;
  if (code.starts_with("O")) fail<TypeError>("it holds Python objects; save an array of numbers");
  fail<TypeError>("its elements, {0}, have no type in tvjit; convert them with astype", text::quote(descr));
}

class Reader {
 public:
  explicit Reader(llvm::StringRef text) : whole_(text), rest_(text) {}

  bool accept(llvm::StringRef word) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(word);
  }

  void require(bool holds) const {
    if (!holds) fail("its header is damaged: {0}", text::quote(whole_.rtrim()));
  }

  /// Calls `read_item` for each item up to `closer`.
  template <class F>
  void items(llvm::StringRef opener, llvm::StringRef closer, F read_item) {
    require(accept(opener));
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) return require(accept(closer));
    }
  }

  llvm::StringRef string() {
    const llvm::StringRef quote = accept("'") ? "'" : "\"";
    require(quote == "'" || accept(quote));
    const llvm::StringRef text = rest_.take_front(rest_.find(quote));
    rest_ = rest_.substr(text.size());
    require(accept(quote));
    return text;
  }

  bool flag() {
    if (accept("True")) return true;
    require(accept("False"));
    return false;
  }

  int64_t extent() {
    int64_t value = 0;
    rest_ = rest_.ltrim();
    require(!rest_.consumeInteger(10, value) && value >= 0);
    accept("L");  // Python 2's long.
    return value;
  }

 private:
  llvm::StringRef whole_;
  llvm::StringRef rest_;
};

}  // namespace

Header parse_header(std::string_view dictionary, std::optional<DType> raw) {
  Header header;
  Reader reader(dictionary);
  llvm::StringSet<> keys;
  reader.items("{", "}", [&] {
    const llvm::StringRef key = reader.string();
    reader.require(keys.insert(key).second && reader.accept(":"));
    if (key == "descr") {
      if (reader.accept("[")) fail<TypeError>("it holds records with fields; save one field");
      const llvm::StringRef descr = reader.string();
      header.type = type_of(descr, raw);
      header.is_big_endian = descr.starts_with(">");
    } else if (key == "fortran_order") {
      header.is_fortran_order = reader.flag();
    } else {
      reader.require(key == "shape");
      reader.items("(", ")", [&] { header.shape.push_back(reader.extent()); });
    }
  });
  reader.require(keys.size() == 3);
  return header;
}

std::string print_header(DType type, const Dims& shape) {
  constexpr size_t kPrefix = kMagic.size() + 4, kAlignment = 64;
  const std::string list = to_string(shape);
  std::string dictionary = format("{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
                                  size_of(type) == 1 || is_raw(type) ? '|' : '<', code_of(type),
                                  list.substr(1, list.size() - 2), shape.size() == 1 ? "," : "");
  const size_t length = llvm::alignTo(kPrefix + dictionary.size() + 1, kAlignment) - kPrefix;
  dictionary.resize(length - 1, ' ');
  const std::string version_and_length{1, 0, static_cast<char>(length), static_cast<char>(length >> 8)};
  return std::string(kMagic) + version_and_length + dictionary + '\n';
}

}  // namespace tvjit::npy
