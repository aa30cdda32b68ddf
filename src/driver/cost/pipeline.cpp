#include "driver/cost/pipeline.h"

namespace restep::cost {
namespace {

using emulator::Footprint;
using Unit = Footprint::Unit;

class Wave {
public:
  void issue(const Step &step, Pace pace) {
    const Footprint &footprint = step.footprint;
    unsigned latency = pace == Pace::b0 ? step.timing.onB0 : step.timing.onA0;
    waitFor(step);
    if (pace == Pace::a0AtBest && step.isSplitOnA0)
      ++now;

    uint64_t done = now + latency;
    if (step.isMatrix)
      matrixUnitFree = done;
    uint64_t written = done + (step.isMatrix ? matrixWriteBack : 0);
    if (footprint.unit == Unit::valu || footprint.unit == Unit::salu)
      forEachRegister(footprint.writes, [&](Register &each) { each = {done, written}; });
    for (unsigned count = footprint.valuCount; count; --count)
      outstanding[Footprint::vaVdst].push_back(written);
    for (Footprint::Counter counter : footprint.countedBy)
      outstanding[counter].push_back(done);
    if (footprint.unit == Unit::tensor)
      tensors.push_back(done);
    if (footprint.event == Footprint::Event::bankSwitch)
      banks = step.constant;
    now += step.isJump ? latency : 1;
  }

  uint64_t now = 0;

private:
  struct Register {
    uint64_t forAlu = 0, forMemory = 0;
  };

  template <typename Visit> void forEachRegister(ArrayRef<Footprint::Registers> all, Visit visit) {
    for (const Footprint::Registers &named : all) {
      unsigned first = named.first + 256 * (banks >> 2 * static_cast<unsigned>(named.bank) & 3);
      llvm::for_each(llvm::MutableArrayRef(registers).slice(first, named.count), visit);
    }
  }

  void waitFor(const Step &step) {
    const Footprint &footprint = step.footprint;
    bool isAlu = footprint.unit == Unit::valu || footprint.unit == Unit::salu;
    forEachRegister(footprint.reads, [&](const Register &each) {
      now = std::max(now, isAlu ? each.forAlu : each.forMemory);
    });
    if (step.isMatrix)
      now = std::max(now, matrixUnitFree);
    for (Footprint::Wait wait : footprint.waits)
      drain(outstanding[wait.counter], wait.outstanding);
    if (step.mnemonic == "s_wait_tensorcnt" || step.mnemonic == "s_wait_idle")
      drain(tensors, step.constant & 63);
  }

  /// Stalls until at most `left` of these operations are still to end.
  void drain(std::vector<uint64_t> &ends, size_t left) {
    std::erase_if(ends, [&](uint64_t end) { return end <= now; });
    if (ends.size() <= left)
      return;
    std::ranges::sort(ends, std::greater());
    now = ends[left];
  }

  /// With room for a tuple that runs past the last VGPR.
  std::vector<Register> registers = std::vector<Register>(Footprint::firstVgpr + 1024 + 32);
  std::array<std::vector<uint64_t>, Footprint::counterCount> outstanding;
  std::vector<uint64_t> tensors;
  uint64_t matrixUnitFree = 0;
  uint8_t banks = 0;
};

} // namespace

Step::Step(const mc::Instruction &instruction)
    : footprint(instruction), timing(timingOf(instruction)), mnemonic(instruction.mnemonic),
      size(instruction.size), isMatrix(mnemonic.contains("wmma")),
      isJump(timing.what.starts_with("Jump")), isSplitOnA0(mnemonic.contains("_2addr_")),
      constant(instruction.immediate) {
  for (const mc::Operand &operand : instruction.operands)
    if (operand.kind == mc::Kind::constant || operand.kind == mc::Kind::literal)
      constant = static_cast<int64_t>(operand.value);
}

bool Step::isFullWait() const {
  return isWait() && llvm::any_of(footprint.waits, [](Footprint::Wait wait) {
           return wait.outstanding == 0 && wait.counter != Footprint::xcnt &&
                  wait.counter != Footprint::vmVsrc;
         });
}

bool Step::isWork() const {
  return footprint.unit != Unit::salu && footprint.event != Footprint::Event::vectorNop;
}

const Step &Steps::at(Bytes bytes) {
  // An instruction of one word does not depend on the next, and most are that short.
  std::pair<uint64_t, uint64_t> key{};
  for (size_t size = 4; size <= std::min<size_t>(bytes.size(), 16); size += 4) {
    (size <= 8 ? key.first : key.second) |= uint64_t{load<uint32_t>(&bytes[size - 4])}
                                            << (size % 8 ? 0 : 32);
    if (const Step *known = byEncoding.lookup(key); known && known->size == size)
      return *known;
  }
  bool decoded = decoder.decode(bytes, instruction);
  if (!decoded) {
    mc::Instruction unknown{.size = instruction.size};
    return storage.emplace_back(unknown);
  }
  const std::array<uint32_t, 4> &words = instruction.words;
  return *(byEncoding[{words[0] | uint64_t{words[1]} << 32, words[2] | uint64_t{words[3]} << 32}] =
               &storage.emplace_back(instruction));
}

std::vector<const Step *> Steps::allIn(Bytes bytes) {
  std::vector<const Step *> steps;
  for (; !bytes.empty(); bytes = bytes.drop_front(steps.back()->size))
    steps.push_back(&at(bytes));
  return steps;
}

double cyclesPerTrip(ArrayRef<Issue> trip) {
  // A short loop may take several trips to fill its queues of loads.
  unsigned trips = trip.size() < 200 ? 12 : 2;
  Wave wave;
  auto run = [&] {
    for (unsigned count = 0; count < trips; ++count)
      for (Issue issue : trip)
        wave.issue(*issue.step, issue.pace);
    return wave.now;
  };
  uint64_t settled = run();
  return static_cast<double>(run() - settled) / trips;
}

} // namespace restep::cost
