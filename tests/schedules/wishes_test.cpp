// Whatever schedule a user makes up is either refused, or gives the same bits as any other.
#include <random>

#include <gmock/gmock.h>

#include "compiler/support/fail.h"
#include "tests/placed.h"

namespace tvjit::test {
namespace {

/// Each has one main box of two axes.
constexpr const char* kPrograms[] = {
    "output(input(f32, [131, 77]).T * 3)",
    "output(input(u8, [333, 45]).T.flip(0))",
    "output(input(i16, [40, 523])[:, 3:].pad([[0, 0], [2, 1]], mode='reflect'))",
    "x = input(f64, [37, 300]); output(x[:-2, 1:-1] + x[1:-1, :-2] + x[2:, 2:])",
    "output(input(f32, [50, 90]).take(input(i32, [111], values=[-90, 90]), 1))",
    "output(input(i16, [70, 310])[:, 5:305].reshape(42, 500)[:, 1:])"};

class Wishes : public testing::TestWithParam<const char*> {
 protected:
  const char* any(std::initializer_list<const char*> words) {
    return words.begin()[random_() % words.size()];
  }

  std::string any_wish(Device device) {
    const auto sizes = [&](std::initializer_list<const char*> words) {
      return format("{0},{1}", any(words), any(words));
    };
    if (device.is_cuda())
      return format("{0} pack={1} tile={2} overlap={3} steps={4} trim={5} threads={6}",
                    any({"vectors", "tiles", "tiles"}), sizes({"1", "1", "2", "3", "4", "8"}),
                    sizes({"8", "24", "32", "40", "64"}), any({"yes", "no"}), any({"1", "3", "8"}),
                    any({"ends", "piece"}), any({"128", "256"}));
    return format("{0} vector={1} tile={2} chunk={3} order={4} inner={5} stores={6} overlap={7} prefetch=yes",
                  any({"whole", "pieces", "straightened"}), any({"16", "32", "64"}),
                  sizes({"1", "2", "4", "16", "32"}), sizes({"16", "32", "96", "256"}), any({"0,1", "1,0"}),
                  any({"0,1", "1,0"}), any({"cached", "streamed", "staged"}), any({"yes", "no"}));
  }

  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
};

TEST_P(Wishes, LeadToALegalScheduleWithTheSameBits) {
  const Device device = Device::parse(GetParam());
  if (device.is_cuda() && cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
  for (int round = 0; round < 48; ++round) {
    const Program program = Program::parse(kPrograms[round % std::size(kPrograms)]);
    const auto expected = run(program, 1, Device::cpu(), "points");
    std::string schedule = any_wish(device);
    try {
      run(program, 1, device, schedule);
    } catch (const ValueError& error) {
      const llvm::StringRef nearest =
          llvm::StringRef(error.what()).split("The nearest legal schedule is: ").second;
      ASSERT_FALSE(nearest.empty()) << error.what();
      schedule = nearest;
    }
    EXPECT_TRUE(run(program, 1, device, schedule) == expected) << program.text() << " under " << schedule;
  }
}

INSTANTIATE_TEST_SUITE_P(Host, Wishes, testing::Values("cpu"));
INSTANTIATE_TEST_SUITE_P(Cuda, Wishes, testing::Values("cuda"));

}  // namespace
}  // namespace tvjit::test
