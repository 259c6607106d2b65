#pragma once

#include "compiler/schedule/group.h"

/// The constants from which GPU schedules are chosen. Only speed depends on those after the hardware's.
namespace tvjit::cuda {

// The hardware.

inline constexpr int kWordBytes = 4;
inline constexpr int kVectorBytes = 16;
inline constexpr int kSectorBytes = 32;
inline constexpr int kWarp = 32;
inline constexpr int kBanks = 32;
/// What a block may declare on every architecture.
inline constexpr int64_t kStaticSharedBytes = 48 << 10;
/// Offsets up to this fit in an instruction, and within the room that 32-bit indices leave.
inline constexpr int64_t kImmediateBytes = 1 << 22;
/// A multiprocessor issues two integer instructions of a warp in a cycle, and takes one sector.
inline constexpr double kCyclesPerInstruction = 0.5, kCyclesPerSector = 1;

/// On an H100, the kernels that store many sectors in parts are the slow ones.
inline constexpr MemoryModel kMemory{.line = kSectorBytes,
                                     .vector = kVectorBytes,
                                     .longest_row = 32 << 10,
                                     .row_charge = 32,
                                     .partial_store = 4,
                                     .longest_step = 1 << 10,
                                     .widest_stencil = 128,
                                     .longest_overlapped = 1 << 10};

// Blocks.

/// The threads of a block, for which tiles and packs are sized. Some kernels then run with half as many.
inline constexpr int kThreads = 256;
/// What a block stores. One vector for each thread still keeps a full multiprocessor busy.
inline constexpr int64_t kLeastBlockBytes = int64_t{kThreads} * kVectorBytes,
                         kMostBlockBytes = 4 * kLeastBlockBytes;
/// Leaves room for padding in `kStaticSharedBytes`.
inline constexpr int64_t kMostSharedBytes = 38 << 10;
/// The boxes that together have less than the first part of a kernel's bytes get no tile, and those with less
/// than the second no unrolling either: their code would take longer to compile than it saves.
inline constexpr int64_t kMinorShare = 50, kTinyShare = 100;
/// A box that stores less is over within the time of a launch.
inline constexpr int64_t kFewBytes = 1024;
/// A broadcast loads less than this part of what it stores.
inline constexpr double kBroadcastShare = 3;
/// The loads that keep a multiprocessor of an H100 busy.
inline constexpr int64_t kLeastInFlight = 32 << 10;
/// The estimate of instructions for each byte at which they start to compete with memory.
inline constexpr double kMostWork = 2.3;
/// A kernel gets fewer threads if boxes with the first part of its bytes want that, and those with less than
/// the second need all.
inline constexpr int64_t kDecidingShare = 3, kOutvotedShare = 8;
/// Borders move as single elements, so what is left of a trimmed box must have this part of its points.
inline constexpr double kLeastCore = 0.9;
/// A load of less than this part of the bytes has no say in the shape of a pack, and is left to the cache.
inline constexpr int64_t kLeastShare = 20;

// The methods `vectors` and `elements`.

/// These bound the time to compile: a thread's steps, a pack's points, and the nodes of all steps together.
inline constexpr int64_t kMostSteps = 8, kMostPackPoints = 64, kMostNodes = 512;
/// How far a pack stretches along an outer axis.
inline constexpr int64_t kMostSharing = 8;
/// For each thread: twice what keeps an H100 busy when all its threads are resident.
inline constexpr int64_t kBytesInFlight = 32;
/// What vectors must reach, as parts of the sectors that a block asks for, for a tile to have little to gain.
inline constexpr double kLeastDistinct = 0.91, kLeastUsed = 0.7, kMostNarrow = 0.1;

// The method `rows`.

/// A thread takes this many packs in a round, for its loads in flight, and up to the second to keep a row in
/// registers, as long as that is no more points than the third.
inline constexpr int64_t kRowSteps = 4, kMostRowSteps = 8, kMostRowPoints = 32;
/// Stages pay from so many points in all. A short row that is no whole vectors then has packs of the second.
inline constexpr int64_t kLeastStagedPoints = 1 << 18, kStagedPack = 16;

// The method `columns`.

/// A thread's pack holds at most this many bytes of one fold's results, and twice as many of all.
inline constexpr int64_t kMostPackBytes = 32;
/// It loads this many bytes in a round, unless that is more than so many steps or points.
inline constexpr int64_t kColumnBytesInFlight = 128, kMostColumnSteps = 16, kMostColumnPoints = 64;
/// Teams grow until there are this many threads, and none has more rounds than the second.
inline constexpr int64_t kBusyThreads = 1 << 17, kMostColumnRounds = 16;
/// The teams of a block, for their vectors to fill a line, unless there would be fewer blocks than the
/// second.
inline constexpr int64_t kLeastTeams = 8, kFewBlocks = 128;

// The size of a tile.

/// Of arithmetic, unrolled in each thread. A check of an index counts as many, since it is slow to compile.
inline constexpr int64_t kMostOperations = 512, kLookupOperations = 56;
/// A tile may grow at some loss in traffic, but not so far that its rows are too long to stage.
inline constexpr double kMostLoss = 1.5;
/// A tile whose traffic is this many times the bytes of its points is worth another search.
inline constexpr double kWasteful = 2;
/// The part of the traffic that must be left, at most, for a trade or for more code to be worth it.
inline constexpr double kClearGain = 0.85;
/// The part of a tile that hangs over the end of an axis moves no memory, so it counts only a little. So does
/// growing past the known factor of a parameter, which takes guards.
inline constexpr double kWeightOfOverhang = 0.125, kWorthWhenGuarded = 0.95;
/// By an overlap, as a part of those without it.
inline constexpr double kMostAddedTiles = 0.3;
/// Each has loops of its own to compile.
inline constexpr size_t kMostStages = 8;
/// A row of less than a sector pays for its copy only if this many points pick from it.
inline constexpr int64_t kManyPicks = 8;
/// A copy pays if the points access this many times its bytes.
inline constexpr double kReadAgain = 1.25;

// The threads of a tile, and its layout in shared memory.

/// About how many instructions these take. A Lookup takes 1 if it is proven, and 3 more if it can fail.
inline constexpr double kLookupWork = 7, kQuotientWork = 6, kGlobalAccessWork = 4;
/// Spreads that take this many times the fewest steps are not worth weighing.
inline constexpr double kMostWaste = 1.5;
/// The search tries this many, unless one comes this near to its ideal cost.
inline constexpr size_t kSpreadsTried = 24;
inline constexpr double kNearIdeal = 1.02;
/// Stores that pass through shared memory wait at one more barrier, which settles a close choice.
inline constexpr double kCostOfDraining = 1.02;
/// A plan that fetches no more than this many times what it uses needs no rival.
inline constexpr double kMostOverfetch = 1.15;
/// Shared memory has the time for conflicts up to this, while global memory runs at full speed. Each turn of
/// a worse one costs the second.
inline constexpr int kHarmlessConflict = 2, kCostOfConflict = 8;
/// In cycles for an access. Narrow ones are mostly misaligned, and then a gap within a row takes
/// instructions.
inline constexpr double kCostOfRowGaps = 0.1, kCostOfGaps = 0.3, kCostOfNarrowGaps = 1.2;

// The code.

/// What a thread may hold of loads that it has yet to use.
inline constexpr int64_t kRegistersForLoads = 16;
/// The most accesses of a drain that is unrolled: the vectors of the largest tile, with a third of the lanes
/// idle.
inline constexpr int64_t kLongestDrain = 18 * kThreads;
/// From this many on, indices that are checked together compile faster.
inline constexpr size_t kManyIndices = 6;

}  // namespace tvjit::cuda
