#include "tvjit/npy.h"

#include <sstream>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tvjit {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string file_of(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + static_cast<char>(dictionary.size() >> 8) +
         dictionary + data;
}

std::string array_of(const std::string& descr, const std::string& shape, const std::string& data = "") {
  return file_of("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

Tensor read(const std::string& bytes, std::optional<DType> raw = std::nullopt) {
  std::istringstream in(bytes);
  return read_npy(in, raw);
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  const Tensor tensor =
      read(file_of(R"({"shape":(1L,2L),"descr":"u1","fortran_order":False})", "\1\2 and more"));
  EXPECT_EQ(tensor.shape(), (Dims{1, 2}));
  EXPECT_THAT(tensor.to_vector<uint8_t>(), ElementsAre(1, 2));
}

TEST(Npy, AnyByteButZeroIsTrue) {
  EXPECT_THAT(read(array_of("'|b1'", "(3,)", "\0\1\xFF"s)).bitcast(DType::U8).to_vector<uint8_t>(),
              ElementsAre(0, 1, 1));
}

TEST(Npy, RawElementsTakeTheTypeAskedFor) {
  EXPECT_EQ(read(array_of("'|V1'", "()", "a"), DType::F8E5M2).dtype(), DType::F8E5M2);
  EXPECT_EQ(read(array_of("'|V1'", "()", "a"), DType::F32).dtype(), DType::F8E4M3);
  EXPECT_EQ(read(array_of("'<V2'", "()", "ab")).dtype(), DType::BF16);
  EXPECT_EQ(read(array_of("'<i2'", "()", "ab"), DType::BF16).dtype(), DType::I16);
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = array_of("'<i2'", "(2,)", "abcd");
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT([&] { read(whole.substr(0, size)); }, ThrowsMessage<ValueError>(HasSubstr("truncated")))
        << size;
}

TEST(Npy, NamesTheCauseOfARefusal) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"1,2,3\n", "not a .npy file"},
      {"PK\3\4", ".npz"},
      {"\x93NUMPY\4\0\0\0"s, "version 4"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is 65536"},
      {array_of("'|O'", "(1,)"), "Python objects"},
      {array_of("'<U3'", "(1,)"), "'<U3', have no type"},
      {array_of("[('a', '<i4')]", "(1,)"), "records"},
      {array_of("'<f4'", "(-1,)"), "damaged"},
      {array_of("'<f4'", "(99999999999999999999,)"), "damaged"},
      {file_of("{'descr': '<f4', 'shape': ()}"), "damaged"},
      {array_of("'<f4'", "(1000000, 1000000)"), "needs 4000000000000 bytes of data, but it has 0"},
      {array_of("'<f8'", "(2305843009213693952,)"), "2^63"},
  };
  for (const auto& row : cases)
    EXPECT_THAT([&] { read(row.first); }, ThrowsMessage<Error>(HasSubstr(row.second)));
}

}  // namespace
}  // namespace tvjit
