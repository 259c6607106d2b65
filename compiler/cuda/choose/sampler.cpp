#include "compiler/cuda/choose/sampler.h"

#include <map>

namespace tvjit::cuda {

SweepSampler::SweepSampler(const Nest& nest, const Sweep& sweep, Coverage coverage)
    : nest_(nest), counts_(sweep.counts), warps_(coverage.warps) {
  std::map<std::tuple<bool, int, int, AxisSet>, std::vector<Request>> kinds;
  for (Request& request : requests_of(nest, sweep.stores))
    kinds[{request.is_store, request.buffer, request.width, request.offset->axes}].push_back(
        std::move(request));
  for (const auto& [key, requests] : kinds) {
    const int64_t count = std::ssize(requests), sampled = std::min(count, coverage.requests);
    for (int64_t k = 0; k < sampled; ++k) {
      const Request& request = requests[k * (count - 1) / std::max<int64_t>(sampled - 1, 1)];
      probes_.push_back({request, Probe(request), static_cast<double>(count) / static_cast<double>(sampled)});
    }
  }
}

SweepSampler::Traffic SweepSampler::sample(const Dims& lanes, std::vector<std::vector<Sample>>& samples) {
  const Dims steps = Sweep{{}, counts_, lanes}.steps();
  const int64_t warps = ceil_div(product_over(lanes), kWarp), sampled = std::min(warps, warps_);
  Traffic traffic;
  for (int64_t k = 0; k < sampled; ++k) {
    const std::vector<Dims> points = points_of(lanes, k * warps / sampled, k);
    for (auto& [request, probe, share] : probes_) {
      const auto times = static_cast<double>(product_over(steps, request.offset->axes) * warps);
      Sample sample{request.width, share * times / static_cast<double>(sampled),
                    request.offset->contains(Kind::Lookup)};
      for (const Dims& point : points) sample.addresses.push_back(probe.address(point));
      if (is_shared(nest_, request.buffer)) {
        samples[request.buffer - nest_.buffers.size()].push_back(std::move(sample));
        continue;
      }
      for (int64_t& address : sample.addresses) address /= kSectorBytes;
      traffic.sectors += sample.weight * static_cast<double>(count_distinct(sample.addresses));
      traffic.bytes += sample.weight * static_cast<double>(points.size() * request.width);
    }
  }
  return traffic;
}

/// The points of one warp. Each `variant` is at another step and in another tile.
std::vector<Dims> SweepSampler::points_of(const Dims& lanes, int64_t warp, int64_t variant) const {
  std::vector<Dims> points;
  const int rank = (counts_.size() - 1) / 2;
  for (int64_t thread = warp * kWarp; thread < std::min((warp + 1) * kWarp, product_over(lanes)); ++thread) {
    Dims& point = points.emplace_back(coordinates_of(thread, lanes));
    for (int axis = 0; axis < point.size(); ++axis) {
      const bool counts_tiles = axis >= rank && axis < 2 * rank;
      point[axis] += counts_tiles ? variant : lanes[axis] * (variant % (counts_[axis] / lanes[axis]));
    }
  }
  return points;
}

}  // namespace tvjit::cuda
