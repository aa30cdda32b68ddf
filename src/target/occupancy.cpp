#include "target/occupancy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <initializer_list>

namespace restep::occupancy {
namespace {

constexpr uint32_t kib = 1024;

constexpr unsigned divideUp(unsigned value, unsigned by) { return value / by + (value % by != 0); }

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// A name ends in one digit each of minor version and stepping, unless it is a generic one.
unsigned generationOf(std::string_view name) {
  if (!name.starts_with("gfx") || name.size() < 6)
    return 0;
  size_t end = name.ends_with("-generic") ? name.find('-') : name.size() - 2;
  unsigned generation = 0;
  return std::from_chars(name.data() + 3, name.data() + end, generation).ptr == name.data() + end
             ? generation
             : 0;
}

/// gfx6 to gfx9: the waves are 64 wide.
Gpu gcnGpu(std::string_view name, unsigned generation) {
  Gpu gpu{.generation = generation, .waveSize = 64, .simds = 4, .barriers = 16};
  bool unifiedFile = isOneOf(name, {"gfx90a", "gfx942", "gfx950", "gfx9-4-generic"});
  gpu.waveSlots = unifiedFile ? 8 : 10;
  gpu.vgprFile = gpu.addressableVgprs = unifiedFile ? 512 : 256;
  gpu.vgprGranule = unifiedFile ? 8 : 4;
  gpu.ldsPerGroup = gpu.ldsPool = (generation == 6 ? 32 : name == "gfx950" ? 160 : 64) * kib;
  return gpu;
}

/// gfx10 to gfx12.0: two compute units pair up, unless the kernel asks for one.
Gpu rdnaGpu(std::string_view name, unsigned generation, Mode mode) {
  bool first = name.starts_with("gfx101") || name == "gfx10-1-generic";
  bool largeFile = isOneOf(name, {"gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"});
  unsigned granule = largeFile ? 24 : first ? 8 : 16;
  unsigned units = mode.cuMode ? 1 : 2, halves = mode.wave64 ? 2 : 1;
  return {.generation = generation,
          .waveSize = 32 * halves,
          .simds = 2 * units,
          .barriers = 16 * units,
          .waveSlots = first ? 20U : 16U,
          .vgprFile = (largeFile ? 1536 : 1024) / halves,
          .vgprGranule = granule / halves,
          .addressableVgprs = 256,
          .ldsPerGroup = 64 * kib,
          .ldsPool = 64 * kib * units};
}

unsigned wavesPerGroup(const Gpu &gpu, unsigned workgroupSize) {
  return divideUp(workgroupSize ? workgroupSize : 1024, gpu.waveSize);
}

unsigned wavesByVgprs(const Gpu &gpu, unsigned vgprs) {
  return gpu.vgprFile / gpu.vgprGranule / divideUp(std::max(vgprs, 1U), gpu.vgprGranule);
}

unsigned wavesBySgprs(const Gpu &gpu, unsigned sgprs) {
  // Each step that a kernel passes costs one of ten waves.
  auto after = [&](std::initializer_list<unsigned> steps) -> unsigned {
    return 10 - std::ranges::count_if(steps, [&](unsigned step) { return sgprs > step; });
  };
  if (gpu.generation >= 10)
    return gpu.waveSlots;
  return gpu.generation >= 8 ? after({80, 88, 100}) : after({48, 56, 64, 72, 80});
}

} // namespace

std::optional<Gpu> findGpu(std::string_view name, Mode mode) {
  if (name.starts_with("gfx125") || name == "gfx12-5-generic")
    return gfx1250;
  unsigned generation = generationOf(name);
  if (generation < 6 || generation > 12)
    return std::nullopt;
  return generation < 10 ? gcnGpu(name, generation) : rdnaGpu(name, generation, mode);
}

std::string_view nameOf(Limit limit) {
  switch (limit) {
  case Limit::waveSlots: return "wave-slots";
  case Limit::vgprs: return "vgprs";
  case Limit::sgprs: return "sgprs";
  case Limit::lds: return "lds";
  case Limit::barriers: return "barriers";
  case Limit::workgroupSize: return "workgroup-size";
  }
  return "";
}

Occupancy occupancyOf(const Gpu &gpu, const Usage &usage) {
  unsigned perGroup = wavesPerGroup(gpu, usage.workgroupSize);
  unsigned groupsBySlots = gpu.waveSlots * gpu.simds / perGroup;
  auto wavesOf = [&](unsigned groups) {
    return divideUp(std::min(groups, groupsBySlots) * perGroup, gpu.simds);
  };
  // Of equal limits the first is named, since using less of a later one would gain nothing.
  std::array<Occupancy, 6> limits{{
      {gpu.waveSlots, Limit::waveSlots},
      {wavesOf(groupsBySlots), Limit::workgroupSize},
      {wavesOf(perGroup > 1 ? gpu.barriers : groupsBySlots), Limit::barriers},
      {wavesByVgprs(gpu, usage.vgprs), Limit::vgprs},
      {wavesBySgprs(gpu, usage.sgprs), Limit::sgprs},
      {wavesOf(gpu.ldsPool / std::max(usage.ldsBytes, 1U)), Limit::lds},
  }};
  Occupancy least = std::ranges::min(limits, {}, &Occupancy::waves);
  return {std::max(least.waves, 1U), least.limit};
}

unsigned wavesToLaunch(const Gpu &gpu, unsigned workgroupSize) {
  return divideUp(wavesPerGroup(gpu, workgroupSize), gpu.simds);
}

unsigned vgprsAllowing(const Gpu &gpu, unsigned waves) {
  unsigned share = gpu.vgprFile / std::clamp(waves, 1U, gpu.waveSlots);
  return std::min(share - share % gpu.vgprGranule, gpu.addressableVgprs);
}

uint32_t ldsAllowing(const Gpu &gpu, unsigned workgroupSize, unsigned waves) {
  // The fullest SIMD reaches `waves` with the first wave beyond `waves - 1` on each.
  unsigned needed = (std::clamp(waves, 1U, gpu.waveSlots) - 1) * gpu.simds + 1;
  unsigned groups = divideUp(needed, wavesPerGroup(gpu, workgroupSize));
  return std::min(gpu.ldsPool / groups, gpu.ldsPerGroup);
}

unsigned vgprGrowthLimit(const Gpu &gpu, const Usage &usage) {
  unsigned needed = wavesToLaunch(gpu, usage.workgroupSize);
  return vgprsAllowing(gpu, std::min(needed, wavesByVgprs(gpu, usage.vgprs)));
}

} // namespace restep::occupancy
