// Moves bytes between guarded buffers, and holds every one against plain loops.

#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/candidates.h"
#include "tests/host_kernels/guarded.h"
#include "tvjit/elementwise.h"

namespace tvjit::test {
namespace {

using Edge = Guarded::Edge;
constexpr std::array kWidths{DType::U8, DType::U16, DType::U32, DType::U64};

/// Gives the source's flat position for the coordinates of an output, or -1 for a zero.
using Source = std::function<int64_t(const Dims&)>;
using Operation = std::function<Tensor(const Tensor&)>;

std::vector<char> expected_bytes(const Guarded& input, int size, const Dims& shape, const Source& source) {
  std::vector<char> bytes(count_elements(shape) * size);
  Dims at = Dims::filled(shape.size(), 0);
  for (size_t to = 0; to < bytes.size(); to += size) {
    if (const int64_t from = source(at); from >= 0) std::memcpy(&bytes[to], input.data() + from * size, size);
    for (int axis = shape.size() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
  return bytes;
}

class Movement : public testing::Test {
 protected:
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most + 1 - least));
  }
  Edge any_edge() { return random_() % 2 == 0 ? Edge::Start : Edge::End; }

  /// Runs `operation` into fresh memory, or into the caller's at whatever alignment its size gives, under
  /// every candidate schedule.
  void check(DType type, const Dims& shape, const Operation& operation, const Source& source) {
    SCOPED_TRACE(std::string(name_of(type)) + " " + to_string(shape));
    const Guarded input(count_elements(shape) * size_of(type), any_edge(), random_);
    const auto make = [&] { return operation(input.as(type).reshape(shape)); };
    const Dims shape_made = make().shape();
    const std::vector<char> expected = expected_bytes(input, size_of(type), shape_made, source);
    const Edge edge = any_edge();
    const bool is_fresh = random_() % 2 == 0;
    for_each_candidate([&](const std::string& schedule) {
      std::mt19937_64 noise = random_;
      const Guarded output(std::ssize(expected), edge, noise);
      const ScheduleScope forced(schedule);
      if (is_fresh)
        make().copy().to_host(output.data());
      else
        output.as(type).reshape(shape_made).assign(make());
      EXPECT_TRUE(output.bytes() == expected);
    });
  }

  void check_permutation(DType type, const Dims& shape, const Dims& axes, bool flips = false) {
    SCOPED_TRACE("axes " + to_string(axes));
    const Dims strides = Shape(shape).strides;
    check(
        type, shape, [&](const Tensor& x) { return (flips ? x.flip(-1) : x).permute(axes); },
        [&](const Dims& at) {
          int64_t offset = 0;
          for (int k = 0; k < at.size(); ++k)
            offset +=
                strides[axes[k]] * (flips && axes[k] == at.size() - 1 ? shape.back() - 1 - at[k] : at[k]);
          return offset;
        });
  }

  void check_padding(DType type, int64_t rows, int64_t columns, PadWidth width, PadMode mode) {
    check(
        type, {rows, columns}, [&](const Tensor& x) { return x.pad({{0, 0}, width}, mode); },
        [&](const Dims& at) -> int64_t {
          const int64_t column = at[1] - width.before;
          const int64_t mirrored = column < columns ? std::abs(column) : 2 * columns - 2 - column;
          return mode == PadMode::Constant && mirrored != column ? -1 : at[0] * columns + mirrored;
        });
  }

  /// Cuts the ends off each row, and lays the rest out in rows of another `length`.
  void check_recut_rows(DType type, int64_t rows, int64_t columns, int64_t length, bool flips) {
    const int64_t kept = columns - 10, count = rows * kept / length;
    check(
        type, {rows, columns},
        [&](const Tensor& x) {
          const Tensor all = x.slice(1, {3, 3 + kept}).flatten();
          const Tensor recut = all.slice(0, {0, count * length}).reshape({count, length});
          return (flips ? recut.flip(1) : recut).slice(1, {1});
        },
        [&](const Dims& at) {
          const int64_t position = at[0] * length + (flips ? length - 2 - at[1] : at[1] + 1);
          return position / kept * columns + position % kept + 3;
        });
  }

  std::vector<int32_t> indices_between(int64_t least, int64_t most, int64_t count) {
    std::vector<int32_t> indices(count);
    for (int32_t& index : indices) index = static_cast<int32_t>(between(least, most));
    return indices;
  }

  void check_gather(DType type, const Dims& shape, int axis, int64_t count) {
    const std::vector<int32_t> indices = indices_between(0, shape[axis] - 1, count);
    check(
        type, shape, [&](const Tensor& x) { return x.take(Tensor::from(indices), axis); },
        [&](const Dims& at) {
          return axis == 0 ? indices[at[0]] * shape[1] + at[1] : at[0] * shape[1] + indices[at[1]];
        });
  }

  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
};

TEST_F(Movement, RandomPermutationsOfEveryWidth) {
  for (int round = 0; round < 32; ++round) {
    Dims shape = Dims::filled(static_cast<int>(between(2, 4)), 0);
    for (int64_t& extent : shape) extent = between(2, random_() % 3 == 0 ? 5 : 280 >> shape.size());
    Dims axes = shape;
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    check_permutation(kWidths[round % 4], shape, axes, random_() % 3 == 0);
  }
}

// From the second shape on, one kernel serves all that follow, including those smaller than its tile.
TEST_F(Movement, ChangingShapesShareAKernel) {
  for (const DType type : {DType::U8, DType::U32})
    for (const Dims& shape :
         std::vector<Dims>{{131, 77}, {101, 203}, {3, 99}, {99, 2}, {65, 65}, {17, 15}, {300, 33}}) {
      check_permutation(type, shape, {1, 0});
      check_permutation(type, shape, {0, 1}, true);
      check_padding(type, shape[0], shape[1] + 4, {3, 2}, PadMode::Reflect);
      check_gather(type, shape, 0, 41);
    }
}

TEST_F(Movement, BordersOfShortAndLongRows) {
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect}) {
    check_padding(DType::U8, 50, 29, {2, 4}, mode);
    check_padding(DType::U16, 9, 700, {3, 3}, mode);
    check_padding(DType::U64, 40, 150, {90, 1}, mode);
  }
}

TEST_F(Movement, RowsThatCarryAtAnyPlace) {
  for (const DType type : kWidths) {
    for (int round = 0; round < 3; ++round)
      check_recut_rows(type, between(9, 20), between(900, 1500), between(300, 700), round == 1);
    // The skew of relative attention, whose padding shows on a diagonal.
    const int64_t n = between(500, 600);
    check(
        type, {n, n},
        [&](const Tensor& x) { return x.pad({{0, 0}, {1, 0}}).reshape({n + 1, n}).slice(0, {1}); },
        [&](const Dims& at) {
          const int64_t position = (at[0] + 1) * n + at[1];
          return position % (n + 1) == 0 ? -1 : position - position / (n + 1) - 1;
        });
  }
}

TEST_F(Movement, StacksOnTheLastAxis) {
  for (const DType type : kWidths) {
    const int64_t planes = between(2, 8), rows = between(3, 9), columns = between(5, 200);
    check(
        type, {planes, rows, columns},
        [&](const Tensor& x) {
          std::vector<Tensor> parts(planes);
          for (int64_t k = 0; k < planes; ++k) parts[k] = k == 1 ? x[k].flip(1) : x[k];
          return stack(parts, 2);
        },
        [&](const Dims& at) {
          return (at[2] * rows + at[0]) * columns + (at[2] == 1 ? columns - 1 - at[1] : at[1]);
        });
  }
}

TEST_F(Movement, GathersOfRowsAndOfElements) {
  for (const DType type : kWidths) {
    check_gather(type, {37, 71}, 0, 53);
    check_gather(type, {37, 71}, 1, 83);
    check_gather(type, {37, 13}, 1, 21);
    check_gather(type, {5, 1500}, 1, 130);
  }
}

TEST_F(Movement, GathersFromReversedAndPaddedRows) {
  std::vector<uint8_t> indices(40);
  for (uint8_t& index : indices) index = static_cast<uint8_t>(between(0, 19));
  check(
      DType::U16, {9, 20}, [&](const Tensor& x) { return x.flip(1).take(Tensor::from(indices), 1); },
      [&](const Dims& at) { return at[0] * 20 + 19 - indices[at[1]]; });
  // A `u8` cannot reach this padding, so its guard drops out, though the table is longer than a row.
  for (int round = 0; round < 4; ++round)
    check(
        DType::U8, {8, 256},
        [&](const Tensor& x) { return x.pad({{0, 0}, {0, 200}}).take(Tensor::from(indices), 1); },
        [&](const Dims& at) { return at[0] * 256 + indices[at[1]]; });
}

// A whole vector shares one index here, which moves the offset by more than a stride.
TEST_F(Movement, GathersWithRepeatedIndicesFromRolledRows) {
  const std::vector<int64_t> indices{0, 15, 3, 9, 5, 4, 12};
  const Tensor repeated = Tensor::from(indices).reshape({7, 1}).broadcast_to({7, 64}).flatten();
  for (int round = 0; round < 4; ++round)
    check(
        DType::U32, {16}, [&](const Tensor& x) { return x.roll(5, 0).take(repeated[{Slice{0, 400}}], 0); },
        [&](const Dims& at) { return (indices[at[0] / 64] + 11) % 16; });
}

TEST_F(Movement, GathersThatFillWhereIndicesAreOutside) {
  const std::vector<int32_t> indices = indices_between(-3000, 8000, 333);
  for (const DType type : kWidths)
    check(
        type, {5000}, [&](const Tensor& x) { return x.take(Tensor::from(indices), 0, TakeMode::Fill); },
        [&](const Dims& at) { return indices[at[0]] < 5000 ? std::max(indices[at[0]], -1) : -1; });
}

// Prefetching these reads indices ahead of the tile, which must stay within their tensors.
TEST_F(Movement, LargeGathersOfElements) {
  constexpr int64_t kEntries = 2'400'001, kCount = 700'003;
  const std::vector<int32_t> inner = indices_between(0, 2 * kEntries - 1, kEntries);
  const std::vector<int32_t> outer = indices_between(0, kEntries - 1, kCount);
  for (const Edge edge : {Edge::Start, Edge::End}) {
    const Guarded first(4 * kCount, edge, random_), second(4 * kEntries, edge, random_);
    std::memcpy(first.data(), outer.data(), 4 * kCount);
    std::memcpy(second.data(), inner.data(), 4 * kEntries);
    const Tensor indices = first.as(DType::I32);
    check(
        DType::U64, {kEntries},
        [&](const Tensor& x) { return x.repeat(2, 0).take(second.as(DType::I32), 0).take(indices, 0); },
        [&](const Dims& at) { return inner[outer[at[0]]] / 2; });
    check(
        DType::U32, {kEntries, 3}, [&](const Tensor& x) { return x.take(indices, 0); },
        [&](const Dims& at) { return int64_t{outer[at[0]]} * 3 + at[1]; });
  }
  for (const int axis : {0, 1}) {
    const std::vector<int32_t> order = indices_between(0, 802, int64_t{803} * 803);
    check(
        DType::U64, {803, 803},
        [&](const Tensor& x) { return x.take_along_axis(Tensor::from(order).reshape({803, 803}), axis); },
        [&](Dims at) {
          at[axis] = order[at[0] * 803 + at[1]];
          return at[0] * 803 + at[1];
        });
  }
}

// With one copy, each moves more than 8 MB and is prefetched. With three, it is streamed too.
TEST_F(Movement, LargeOutputs) {
  for (const int64_t copies : {1, 3}) {
    check_permutation(DType::U64, {768 * copies, 1024}, {1, 0});
    check_permutation(DType::U64, {1021, 643 * copies}, {1, 0});
    check_permutation(DType::U64, {5, 130001 * copies}, {1, 0});
    check_permutation(DType::U16, {1531 * copies, 1499}, {1, 0}, true);
    check_permutation(DType::U32, {3, 400009 * copies}, {1, 0});
    check_permutation(DType::U64, {17 * copies, 33, 29, 41}, {2, 0, 3, 1});
    check_padding(DType::U64, 2003 * copies, 301, {3, 2}, PadMode::Reflect);
    check_gather(DType::U64, {3001 * copies, 251}, 0, 2999 * copies);
    check_gather(DType::U64, {3 * copies, 200003}, 1, 190001);
    check_gather(DType::U64, {2003 * copies, 301}, 1, 277);
    check_recut_rows(DType::U64, 300 * copies, 2311, 768, true);
  }
}

TEST_F(Movement, LargeKernelsServeOtherShapes) {
  for (const Dims& shape :
       std::vector<Dims>{{1301, 1303}, {1503, 1105}, {19, 90011}, {90011, 19}, {701, 803}}) {
    check_permutation(DType::U64, shape, {1, 0});
    check_padding(DType::U64, shape[0], shape[1], {3, 2}, PadMode::Constant);
  }
}

TEST_F(Movement, GapsInTheDestinationStayAsTheyWere) {
  constexpr int64_t kRows = 45;
  constexpr int64_t kColumns = 67;
  for (const int64_t step : {1, 2})
    for_each_candidate([&](const std::string& schedule) {
      const int64_t pitch = kColumns * step + 3;
      const Guarded input(kRows * kColumns, Edge::End, random_);
      const Guarded output(kRows * pitch, Edge::End, random_);
      std::vector<char> expected = output.bytes();
      for (int64_t k = 0; k < kRows * kColumns; ++k)
        expected[k % kRows * pitch + 1 + k / kRows * step] = input.data()[k];
      const Tensor window =
          output.as(DType::U8).reshape({kRows, pitch}).slice(1, {1, 1 + kColumns * step, step});
      const ScheduleScope forced(schedule);
      window.assign(input.as(DType::U8).reshape({kColumns, kRows}).T());
      EXPECT_TRUE(output.bytes() == expected);
    });
}

TEST_F(Movement, InPlaceWritesRunEachPointOnce) {
  for (const int64_t count : {5, 131, 64, 20001})
    for_each_candidate([&](const std::string& schedule) {
      const Guarded memory(count, Edge::End, random_);
      std::vector<char> expected = memory.bytes();
      for (char& byte : expected) byte = static_cast<char>(byte + 1);
      const Tensor x = memory.as(DType::U8);
      const ScheduleScope forced(schedule);
      x.assign(x + 1);
      EXPECT_TRUE(memory.bytes() == expected) << count;
    });
}

TEST_F(Movement, RepeatedRowsOfAScatterKeepTheirOrder) {
  constexpr int64_t kRows = 7;
  constexpr int64_t kUpdates = 90;
  for (const int64_t columns : {1, 75, 60001})
    for (const bool adds : {false, true})
      for_each_candidate([&](const std::string& schedule) {
        const Guarded table(kRows * columns, Edge::End, random_);
        const Guarded updates(kUpdates * columns, Edge::Start, random_);
        std::vector<int64_t> indices(kUpdates);
        for (int64_t& index : indices) index = between(0, kRows - 1);
        std::vector<char> expected = table.bytes();
        for (int64_t k = 0; k < kUpdates * columns; ++k) {
          char& byte = expected[indices[k / columns] * columns + k % columns];
          byte = static_cast<char>(updates.data()[k] + (adds ? byte : 0));
        }
        const Tensor x = table.as(DType::U8).reshape({kRows, columns});
        const Tensor values = updates.as(DType::U8).reshape({kUpdates, columns});
        const ScheduleScope forced(schedule);
        adds ? x.put_add_in_place(Tensor::from(indices), values)
             : x.put_in_place(Tensor::from(indices), values);
        EXPECT_TRUE(table.bytes() == expected) << columns << " columns, adding: " << adds;
      });
}

}  // namespace
}  // namespace tvjit::test
