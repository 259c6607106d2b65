#pragma once

namespace tvjit::test {

/// A program that some part of the method `tiles` was made for. values_test.cpp runs it under every
/// candidate.
struct TiledProgram {
  const char* text;
  const char* words;  ///< What tuning_test.cpp expects in the kernel that is chosen today.
};

inline constexpr TiledProgram kTiledPrograms[] = {
    // The extents end the last tile just past its halo, in the middle, and at its end.
    {"output(input(f32, [569, 15]).T)", "Tiles overlap"},
    {"output(input(f32, [591, 15]).T)", "Tiles overlap"},
    {"output(input(f32, [623, 15]).T)", "Tiles overlap"},
    {"output(input(u8, [2001, 15]).T)", "Tiles overlap"},
    {"output(input(f32, [71, 3, 7, 13]).permute(3, 1, 0, 2))", "Tiles overlap"},
    // Repeated rows are staged once. A copy of each would take 6,080 bytes.
    {"output(input(i16, [600, 40]).windows(1, 5)[None].broadcast_to([4, 600, 36, 5]))",
     "stores staged in 1760 bytes"},
    // So are the rows of a stencil, which would take 12,336. The corners of these lie outside the tensor.
    {"x = input(f32, [40, 2050]); output(x[:-2, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[2:, 1:-1])",
     "staged in 5280 bytes"},
    {"x = input(u8, [67, 987]).flip(1); output(x[:-2, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[2:, 1:-1])",
     "staged"},
    {"x = input(i16, [51, 483]); output(x[:-1, 2:] - x[1:, :-2])", "staged"},
    // Each row that the indices may pick.
    {"output(input(f32, [24, 3001]).take_along_axis(input(i32, [50, 3001], values=[-24, 24]), 0))",
     "a tile of [32, 32]"},
    // The range of a remainder, and not the sum of its parts', lets the row fit.
    {"output(input(f32, [8, 4000]).roll(77, 1).take(input(i32, [4000], values=[0, 4000]), 1))",
     "loads staged in 16000 bytes"},
    // A row that is indexed through a division.
    {"x = input(f32, [65535]).windows(0, 3, 2).reshape(-1, 1057); "
     "output(x.take(input(i32, [1024], values=[0, 1057]), 1))",
     "loads staged"},
    // The rows of the indices are gathered too, and take 4,096 of these bytes.
    {"x = input(f32, [9, 160, 16]).take_along_axis(input(i64, [9, 160, 16], values=[0, 16]), 2); "
     "output(x.take(input(i64, [20], values=[0, 9]), 0).repeat(3, 2))",
     "staged in 12288 bytes"},
    // A transpose through a division is tiled by its usual strides.
    {"output(input(f64, [130, 3001]).flip(0).reshape(-1, 65).T)", "a tile of [16, 32]"},
    // Short rows that many points pick from.
    {"x = input(u8, [114, 69, 24]).take(input(i32, [21], values=[-69, 69]), 1); "
     "output(x.take(input(i32, [21], values=[-24, 24]), 2).permute(2, 1, 0))",
     "loads and stores staged"},
};

}  // namespace tvjit::test
