#pragma once

#include <string_view>

/// What CUDA schedules may call, beyond CUDA's own functions. Each comment gives the operands.
namespace tvjit::cuda {

/// (memory, offset): the memory `offset` elements of the instruction's type further on. Constant offsets from
/// the result cost no instruction.
inline constexpr std::string_view kAdvance = "advance";
/// (32-bit value): the value, which the compiler then works out once, not again under each later condition.
inline constexpr std::string_view kOnce = "once";
/// (a, b, selector): each digit of the selector picks one of the eight bytes.
inline constexpr std::string_view kBytePermute = "__byte_perm";
/// (low, high): two `f32` as a word of two `f16`.
inline constexpr std::string_view kToHalves = "to_halves";
/// (a, b, c): `a * b + c`, rounded once, in both halves of words of `f16` or of `bf16`.
inline constexpr std::string_view kFmaHalves = "fma_halves";
inline constexpr std::string_view kFmaBfloats = "fma_bfloats";
/// (shared memory, offset in vectors, global memory, bytes): starts to copy a vector if `bytes` is 16, or to
/// fill it with zeros if it is 0.
inline constexpr std::string_view kStartCopy = "start_copy";
/// (shared memory, offset in vectors, global memory, first, last): copies those bytes of a vector, and makes
/// the others zeros.
inline constexpr std::string_view kCopyPart = "copy_part";
/// Waits for the copies that this thread has started.
inline constexpr std::string_view kFinishCopies = "finish_copies";
/// (shared memory, condition): loads four words as one, however few are used, or else gives zeros.
inline constexpr std::string_view kLoadVector = "load_vector";
/// The same for two words, and for two of 64 bits.
inline constexpr std::string_view kLoadWords = "load_words";
inline constexpr std::string_view kLoadLongs = "load_longs";
/// (memory, value)
inline constexpr std::string_view kAddByte = "atomic_add_byte";
/// (table, entries, key, value), for StoreKind::Claim.
inline constexpr std::string_view kClaim = "claim";
/// (table, entries, key), for Kind::Winner.
inline constexpr std::string_view kFindWinner = "find_winner";

}  // namespace tvjit::cuda
