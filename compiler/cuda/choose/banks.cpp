#include "compiler/cuda/choose/banks.h"

#include <array>
#include <bit>
#include <cmath>

namespace tvjit::cuda {
namespace {

constexpr int kBankBytes = 4;
constexpr int64_t kVectorsInBanks = kBanks * kBankBytes / kVectorBytes;

int64_t gaps_before(int64_t count, int64_t period) {
  return period == 0 ? 0 : static_cast<uint32_t>(count) / static_cast<uint32_t>(period);
}

int64_t address_in(const RowLayout& layout, int64_t unplaced) {
  const int64_t row = unplaced / (RowLayout::kUnplaced * kVectorBytes),
                byte = unplaced % (RowLayout::kUnplaced * kVectorBytes);
  const int64_t gaps =
      gaps_before(row, layout.rows_per_gap) + gaps_before(byte / kVectorBytes, layout.vectors_per_gap);
  return (row * layout.pitch + gaps) * kVectorBytes + byte;
}

/// The turns that one phase takes: the most different words that its lanes want from one bank.
int turns_of(const RowLayout& layout, llvm::ArrayRef<int64_t> addresses, int shift) {
  std::array<std::array<int64_t, kWarp>, kBanks> queues;  // NOLINT(*-member-init): `depths` says what is set.
  std::array<int, kBanks> depths{};
  int turns = 0;
  for (const int64_t address : addresses) {
    const int64_t word = address_in(layout, address) >> shift;
    const size_t bank = word & ((kBanks * kBankBytes >> shift) - 1);
    if (llvm::is_contained(llvm::ArrayRef(queues[bank].data(), depths[bank]), word)) continue;
    queues[bank][depths[bank]++] = word;
    turns = std::max(turns, depths[bank]);
  }
  return turns;
}

/// Gives up once the cost reaches `bound`.
LayoutChoice weigh(const RowLayout& layout, llvm::ArrayRef<Sample> samples, double bound) {
  LayoutChoice choice{layout};
  for (const Sample& sample : samples) {
    if (choice.cost >= bound) break;
    // Narrow accesses are mostly misaligned ones, for which each gap within a row takes instructions.
    if (layout.vectors_per_gap != 0)
      choice.cost += sample.weight * (sample.width < 2 * kBankBytes ? kCostOfNarrowGaps : kCostOfGaps);
    if (layout.rows_per_gap != 0) choice.cost += sample.weight * kCostOfRowGaps;
    // A phase serves as many lanes as can fill all the banks.
    const int shift = std::countr_zero(static_cast<unsigned>(std::max(sample.width, kBankBytes)));
    const size_t lanes = kBanks * kBankBytes >> shift;
    for (size_t first = 0; first < sample.addresses.size(); first += lanes) {
      const int turns =
          turns_of(layout, llvm::ArrayRef(sample.addresses).drop_front(first).take_front(lanes), shift);
      choice.worst_conflict = std::max(choice.worst_conflict, turns);
      // Those of made-up indices are mostly chance, and so count for no more than their cycles.
      choice.cost += sample.weight * (turns - 1) *
                     (turns > kHarmlessConflict && !sample.is_made_up ? kCostOfConflict : 1);
    }
  }
  return choice;
}

/// Gaps within a row help where neighbouring lanes are several vectors apart.
llvm::SmallVector<int64_t, 4> useful_periods(llvm::ArrayRef<Sample> samples, int64_t vectors) {
  // They would suit made-up indices by chance alone.
  if (llvm::any_of(samples, [](const Sample& sample) { return sample.is_made_up; })) return {};
  llvm::SmallVector<int64_t, 4> periods{kVectorsInBanks, 2 * kVectorsInBanks, 4 * kVectorsInBanks};
  for (const int64_t address : samples[0].addresses) {
    const int64_t distance = std::abs(address - samples[0].addresses[0]) / kVectorBytes;
    if (distance <= 2) continue;
    if (!llvm::is_contained(periods, distance)) periods.push_back(distance);
    break;
  }
  llvm::erase_if(periods, [&](int64_t period) { return period >= vectors; });
  return periods;
}

}  // namespace

Expr RowLayout::offset_of(Expr row, Expr position, int size) const {
  const int64_t per_vector = kVectorBytes / size;
  Expr vectors = row * pitch + start;
  if (rows_per_gap != 0) vectors = vectors + quotient(row, rows_per_gap);
  if (vectors_per_gap != 0) vectors = vectors + quotient(position, vectors_per_gap * per_vector);
  return vectors * per_vector + position;
}

int64_t RowLayout::length(int64_t rows) const { return rows * pitch + gaps_before(rows - 1, rows_per_gap); }

LayoutChoice choose_layout(llvm::ArrayRef<Sample> samples, int64_t rows, int64_t vectors, int64_t limit) {
  llvm::SmallVector<RowLayout, 16> kinds{{0, vectors}};
  for (int64_t period = 2; period < rows && period <= kVectorBytes; period *= 2)
    kinds.push_back({0, vectors, period});
  for (const int64_t period : useful_periods(samples, vectors))
    kinds.push_back({0, vectors + gaps_before(vectors - 1, period), 0, period});

  LayoutChoice best = weigh(kinds[0], samples, INFINITY);
  for (RowLayout layout : kinds) {
    for (int padding = 0; padding < (rows > 1 ? kVectorsInBanks : 1) && layout.length(rows) <= limit;
         ++padding, ++layout.pitch) {
      if (best.worst_conflict <= 1) return best;
      if (const LayoutChoice choice = weigh(layout, samples, best.cost); choice.cost < best.cost)
        best = choice;
    }
  }
  return best;
}

}  // namespace tvjit::cuda
