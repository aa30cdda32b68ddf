#include "driver/cost/samples.h"

#include "driver/cost/loops.h"
#include "formats/elf/code_object.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::cost {
namespace {

using driver::LoopCode;
using driver::LoopSample;
using Run = object::AddressMap::Run;

constexpr size_t sampledLoops = 4, longestLoopBytes = 64 << 10, windowBytes = 8 << 10;
/// Rough figures in cycles, only to rank loops.
constexpr double ldsCycles = 56, memoryCycles = 320, matrixCycles = 8, wordCycles = 0.7;

/// Reads the new code by its address.
class Output {
public:
  Output(const object::CodeObject &input, const Image &image) : image(image) {
    using namespace llvm::ELF;
    auto header = load<Elf64_Ehdr>(image.read(0, sizeof(Elf64_Ehdr)).data());
    ByteVector table = image.read(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (size_t at = 0; at + sizeof(Elf64_Shdr) <= table.size(); at += sizeof(Elf64_Shdr))
      if (auto section = load<Elf64_Shdr>(&table[at]); section.sh_flags & SHF_EXECINSTR)
        code.push_back(section);
    // A relocatable object keeps its code sections in their order, and has no addresses of its own.
    auto next = code.begin();
    for (const object::Section &section : input.sections)
      if (input.relocatable && section.flags & SHF_EXECINSTR && next != code.end())
        next++->sh_addr = section.address;
  }

  Bytes at(uint64_t address, uint64_t size) {
    if (address < windowAddress || address + size > windowAddress + window.size()) {
      auto section =
          llvm::find_if(code, [&](auto &each) { return address - each.sh_addr < each.sh_size; });
      if (section == code.end())
        return {};
      windowAddress = address;
      window = image.read(section->sh_offset + address - section->sh_addr, size + windowBytes);
    }
    return Bytes(window).drop_front(address - windowAddress).take_front(size);
  }

private:
  const Image &image;
  std::vector<llvm::ELF::Elf64_Shdr> code;
  uint64_t windowAddress = 0;
  ByteVector window;
};

/// The loop that starts at `address`, up to its last branch back before `limit`.
Bytes loopAt(const object::CodeObject &object, uint64_t address, uint64_t limit) {
  const object::Section *section = object.sectionAt(address);
  Bytes code = section->bytes.drop_front(address - section->address)
                   .take_front(std::min(longestLoopBytes, limit - address));
  size_t size = 0;
  for (size_t at = 0; at + 4 <= code.size(); at += 4)
    if (branchesBackBy(load<uint32_t>(&code[at]), at))
      size = at + 4;
  return code.take_front(size);
}

/// From its words alone, without decoding them.
double roughCycles(Bytes code) {
  constexpr uint32_t loadWait = 0xBFC00000, ldsWait = 0xBFC60000, bothWait = 0xBFC80000;
  double cycles = 0;
  for (size_t at = 0; at < code.size(); at += 4) {
    auto word = load<uint32_t>(&code[at]);
    bool isMatrix = word >> 24 == 0xCC && (word >> 16 & 0xFF) >= 0x33;
    cycles += word == loadWait || word == bothWait ? memoryCycles
              : word == ldsWait                    ? ldsCycles
              : isMatrix                           ? matrixCycles
                                                   : wordCycles;
  }
  return cycles;
}

void addEdits(LoopCode &code, uint64_t address, const object::AddressMap &map, Output &output) {
  uint64_t end = address + code.original.size();
  auto run = std::ranges::lower_bound(map.runs, address, {}, &Run::oldAddress);
  for (; run != map.runs.end() && run->oldAddress < end; ++run)
    if (!run->kept)
      code.edits.emplace_back(run->oldAddress - address, run->oldSize,
                              output.at(run->newAddress, run->newSize).vec());

  // What lies one after another in a trampoline is entered and left by one jump each.
  constexpr uint8_t jump[] = {0, 0, 0xA0, 0xBF};
  const Run *last = nullptr;
  for (const Run &detour : map.detours) {
    if (!map.runs.empty() || detour.oldAddress < address || detour.oldAddress >= end)
      continue;
    LoopCode::Edit edit{uint32_t(detour.oldAddress - address), detour.oldSize};
    if (!last || last->oldAddress + last->oldSize != detour.oldAddress)
      llvm::append_range(edit.code, llvm::concat<const uint8_t>(jump, jump));
    llvm::append_range(edit.code, output.at(detour.newAddress, detour.newSize));
    code.edits.push_back(std::move(edit));
    last = &detour;
  }
  llvm::sort(code.edits, [](auto &a, auto &b) {
    return std::tie(a.offset, a.size) < std::tie(b.offset, b.size);
  });
}

} // namespace

std::vector<LoopSample> sampleLoops(Bytes input, const rewrite::Rewritten &rewritten) {
  std::vector<LoopSample> samples;
  for (auto [index, function] : llvm::enumerate(rewritten.costs.functions))
    for (const rewrite::LoopCost &loop : function.loops)
      samples.push_back({uint32_t(index), loop.offset, ldsCycles * loop.waits + loop.instructions});
  if (samples.empty())
    return samples;
  std::optional<object::CodeObject> object =
      llvm::expectedToOptional(object::CodeObject::parse(input));
  if (!object)
    return {};

  auto addressOf = [&](const LoopSample &sample) {
    return rewritten.findings.functions[sample.function].address + sample.offset;
  };
  auto codeOf = [&](const LoopSample &sample) {
    ArrayRef later = ArrayRef(rewritten.findings.functions).drop_front(sample.function + 1);
    return loopAt(*object, addressOf(sample), later.empty() ? UINT64_MAX : later[0].address);
  };
  // Thousands of loops in one function would take long, so those that gained most go first.
  std::ranges::sort(samples, std::greater(), &LoopSample::guess);
  samples.resize(std::min<size_t>(samples.size(), 64 + input.size() / longestLoopBytes / 4));
  for (LoopSample &sample : samples) {
    Bytes code = codeOf(sample);
    sample.guess = code.empty() ? 0 : sample.guess / roughCycles(code);
  }
  std::erase_if(samples, [](const LoopSample &sample) { return sample.guess == 0; });
  size_t count = std::min(samples.size(), sampledLoops);
  std::ranges::partial_sort(samples, samples.begin() + count, std::greater(), &LoopSample::guess);
  samples.resize(count);

  Output output(*object, *rewritten.output);
  for (LoopSample &sample : samples) {
    sample.code.original = codeOf(sample).vec();
    addEdits(sample.code, addressOf(sample), rewritten.addresses, output);
  }
  return samples;
}

std::optional<WorstLoop> findWorstLoop(ArrayRef<driver::FileReport> files) {
  std::vector<std::pair<const LoopSample *, WorstLoop>> ranked;
  for (const driver::FileReport &file : files)
    for (const driver::ObjectReport &object : file.objects)
      for (const LoopSample &sample : object.loopSamples)
        if (file.rewritten)
          ranked.push_back(
              {&sample, {&file, &object.findings.functions[sample.function], sample.offset}});
  llvm::sort(ranked, [](auto &a, auto &b) { return a.first->guess > b.first->guess; });

  std::optional<WorstLoop> worst;
  Steps steps;
  size_t bytes = 0, modelledBytes = 8 << 10;
  for (const driver::FileReport &file : files)
    for (const driver::ObjectReport &object : file.objects)
      modelledBytes += object.size / 800;
  for (auto &[sample, loop] : ranked) {
    if (bytes > modelledBytes)
      break;
    bytes += sample->code.original.size() + 256;
    loop.cycles = LoopModel(sample->code, steps).cycles();
    if (!worst || isWorse(loop.cycles, worst->cycles))
      worst = loop;
  }
  return worst;
}

} // namespace restep::cost
