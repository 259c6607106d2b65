#pragma once

#include "compiler/schedule/group.h"

/// The constants from which host schedules are chosen, as tuned on a Zen 5. Only speed depends on them.
namespace tvjit::host {

/// Rows are joined wherever that fetches no more lines. What a run costs to start depends on how it is
/// stored, so `choose_chunk` adds that.
inline constexpr MemoryModel kMemory{.line = kLineBytes,
                                     .vector = kLineBytes,
                                     .longest_row = int64_t{1} << 48,
                                     .row_charge = 1,
                                     .partial_store = 1,
                                     .longest_step = kLineBytes,
                                     .widest_stencil = 0,
                                     .longest_overlapped = 1 << 10};

// The kernel.

/// The bytes that a thread must have to move for its help to outweigh calling on it.
inline constexpr int64_t kWorkForAThread = 512 << 10;
/// Vector code takes milliseconds to compile, so only so many boxes, and pieces of a box, get it. Each must
/// have one part in `kLeastShare` of the points.
inline constexpr size_t kMostTiledBoxes = 8, kMostTiledPieces = 4;
inline constexpr int64_t kLeastShare = 200;
/// Where boxes take turns, one with less than this part of the points does not set the pace.
inline constexpr int64_t kMajorShare = 8;
/// Outputs stay in the cache while the kernel moves less than this part of L3. A larger L3 than the second is
/// shared by too many cores to count on.
inline constexpr double kKeptShare = 0.75, kMostKeptBytes = 24 << 20;
/// About how many bytes could be moved in the time of an instruction.
inline constexpr double kBytesPerInstruction = 4;

// Tiles. Costs are in instructions.

/// A tile's values must fit in registers, and its code must compile in a few milliseconds.
inline constexpr int kMostRegisters = 16, kMostMoves = 112, kMostPlanes = 8;
/// Of a round of the loop, and of a load or a store with its share of the shuffles.
inline constexpr double kLoopCost = 2, kMoveCost = 2.5;
/// Of a division or the check of an index, and of a function such as `exp`.
inline constexpr int kIndexCost = 4, kMathsCost = 21;
/// What an operation on 16-bit floats adds.
inline constexpr int kRoundingCost = 4;
/// A straightened tile must test its condition, which multiplies its cost by this.
inline constexpr double kCostOfStraightening = 1.5;
/// Each division or guard that it freezes is worked out twice for every tile.
inline constexpr size_t kMostFrozen = 8;
/// Whole lines of stores can be streamed as they are, which is worth this many times the instructions.
inline constexpr double kWorthOfWholeLines = 1.3;
/// The fraction of the cost that a larger tile must save, until it fills a vector and after.
inline constexpr double kLeastGainOfLanes = 0.01, kLeastGainOfTile = 0.12;
/// Past this step, picking elements out of vectors costs more than loading them one by one.
inline constexpr int64_t kLongestShuffledStep = 8;
/// In a tile's addresses, each base costs scalar arithmetic, and each condition a branch around every load.
inline constexpr int kLeastPointsForABase = 3, kMostConditions = 2;

// Chunks. Costs are in bytes that could have been moved instead.

inline constexpr double kChunkCost = 256;
/// Of starting a run of loads, of stores in whole lines, and of other stores.
inline constexpr int64_t kLoadRunCost = 128, kStreamedRunCost = 64, kRaggedRunCost = 256;
/// The fraction of the cost that a larger chunk must save.
inline constexpr double kLeastGainOfChunk = 0.02;
/// A chunk takes one part in this many of L1 or of L2: two are there at a time, one being fetched or
/// streamed.
inline constexpr int64_t kL1Parts = 2, kL2Parts = 8;
/// Leaving L1 multiplies the cost by the first, or by the second where even a chunk in L1 cuts rows.
inline constexpr double kCostOfL2 = 1.25, kCostOfL2WithCutRows = 1.7;
/// A source or a table that takes less than one part in this many of a cache is counted on to stay there.
inline constexpr int64_t kCachedParts = 4;
/// Of the outputs of a chunk, which may be staged on the stack.
inline constexpr int64_t kMostStoredBytes = 64 << 10;
/// In shorter runs, too many lines are written in part for staging to pay.
inline constexpr int64_t kLeastStagedRun = 256;
/// Threads that write shorter runs side by side take lines from each other.
inline constexpr int64_t kLeastOwnRun = 1024;

// Boxes with folds.

/// Points are computed in vectors that take up to so many registers, which lets narrow types fill one.
inline constexpr int64_t kRegistersOfAValue = 4;
/// A buffer with less than a byte for every so many points is counted on to stay in the cache.
inline constexpr int64_t kManyReads = 4;
/// How far ahead of its loads a box prefetches.
inline constexpr int64_t kFoldBytesAhead = 6 << 10;
/// The vectors of a tile, for which the stack of a fold is touched once. Half as many if they take more than
/// so many instructions each, which only costs time to compile.
inline constexpr int64_t kRowVectors = 8, kCostlyRow = 32;
/// A value that takes so many instructions is kept for a later phase, while all that is kept of a row fits
/// L1.
inline constexpr int64_t kWorthKeeping = 6, kMostKeptOfRow = 32 << 10;
/// Rows that load no more than this run in batches, one for each lane, if there are enough for so many
/// batches. They then share the last rounds of their folds, and the arithmetic on the results.
inline constexpr int64_t kLongestBatchedRow = 2 << 10, kLeastBatches = 4;
/// About the bytes of the rows of one work item.
inline constexpr int64_t kRowChunkBytes = 32 << 10;
/// The points of a column that are folded in registers, which are as many streams of memory, and about how
/// long the runs of those are.
inline constexpr int64_t kColumnPoints = 8, kColumnRunBytes = 4 << 10;
/// The most vectors of a tile of columns, or a quarter of that if they are costly.
inline constexpr int64_t kColumnVectors = 32;
/// Of the stacks of a chunk of columns.
inline constexpr int64_t kMostStackBytes = 128 << 10;
/// Narrower chunks of columns are worth it until each thread has this many.
inline constexpr int64_t kItemsForAThread = 2;

// Prefetches.

/// They cover the latency of memory, and what they bring stays in L1.
inline constexpr double kBytesAhead = 12 << 10;
inline constexpr int64_t kMostChunksAhead = 32;
/// Enough rows of a scatter in flight to hide that latency.
inline constexpr int kRowsAhead = 8;
/// A narrower run shares its line with those of other tiles, unless an index leads to it.
inline constexpr int kLeastPrefetchedBytes = 16;

}  // namespace tvjit::host
