// Random bits alone test little. They make nearly every matrix result a NaN, never hit a rounding
// tie, and let the lanes of a store collide in an order that hardware leaves open.
#include "checker/verify/proof/states.h"

namespace restep::verify {
namespace {

using mc::Role;

/// SplitMix64, over a position rather than a stream, so that values do not depend on their order.
uint32_t noise(uint64_t state, uint64_t name, uint64_t lane = 0) {
  uint64_t bits = (state << 32 | name << 8 | lane) * 0x9E3779B97F4A7C15 + 0x632BE59BD9B4E019;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return (bits ^ bits >> 31) >> 16;
}

/// Where the conversion to E5M3 changes its method: zero, the least tie, the least normal, the
/// largest value, the tie above it, overflow, infinity and NaN.
constexpr uint32_t corners[] = {0x00000001, 0x00800000, 0x36000000, 0x36800000, 0x37000000,
                                0x38700000, 0x38800000, 0x47E00000, 0x47E80000, 0x47F00000,
                                0x48000000, 0x7F800000, 0x7FC00000, 0x7FFFFFFE};

uint32_t realNear(uint32_t choice, uint32_t bits) {
  uint32_t sign = choice % 8 == 0 ? 0x80000000 : 0, step = choice / 8 % 3 - 1;
  uint32_t exponent = (106 + choice / 32 % 40) << 23;
  switch (choice >> 28) {
  case 0: return bits;
  case 1:
  case 2:
  case 3:
  case 4: return sign | (corners[bits % std::size(corners)] + step);
  case 5:
  case 6:
  case 7: return sign | exponent | (bits & 0x7FFFFF);
  case 8:
  case 9:
  case 10: // A subnormal code, or halfway between two.
    return sign | (std::bit_cast<uint32_t>(0x1p-18F * static_cast<float>(bits % 16 + 1)) + step);
  default: return sign | ((exponent | (bits & 0x780000)) + step); // The same for a normal one.
  }
}

uint32_t seedNear(uint32_t choice, uint32_t bits) {
  constexpr uint32_t edges[] = {0,          ~0u,        0x80000000, 0x7FFFFFFF,
                                0x80001000, 0x7FFFF000, 0x1000,     0xFFF};
  return choice % 2 ? bits : edges[bits % std::size(edges)];
}

} // namespace

States::States(const Trial &trial) : start(trial.mode), needsAllLanes(trial.allLanes) {
  Mode mode = start;
  for (const Node &node : trial.before) {
    if (node->site || node->isMatrix || node->format == mc::Format::ds)
      learn(node, mode);
    mode = mode.after(node);
  }
  for (const Node &node : trial.after)
    for (mc::Role role : {Role::src0, Role::src1, Role::src2})
      if (mc::Operand source = node.operand(role); source.kind == mc::Kind::literal)
        constants.push_back(source.value);
}

void States::learn(const Instruction &instruction, Mode mode) {
  constexpr unsigned matrixStates = 6, conversionStates = 96, scalarConversionStates = 1024;
  if (instruction->isMatrix && aimedCount < conversionStates)
    aimedCount = matrixStates;
  for (const Access &access : accessesOf(instruction, mode)) {
    if (!access.read || access.role == Role::implied)
      continue;
    Meaning meaning = Meaning::bits;
    if (instruction->format == mc::Format::ds && access.role == Role::vaddr) {
      meaning = Meaning::ldsAddress;
    } else if (instruction->isMatrix) {
      meaning = access.role >= Role::scaleA ? Meaning::scale
                : access.role == Role::src2 ? Meaning::addend
                                            : Meaning::factor;
    } else if (instruction->convertsE5m3()) {
      meaning = instruction->site == Rule::e5m3Unpack                            ? Meaning::codes
                : instruction->site == Rule::e5m3Sr && access.role == Role::src1 ? Meaning::seed
                                                                                 : Meaning::real;
      aimedCount =
          std::max(aimedCount, access.isVector() ? conversionStates : scalarConversionStates);
    }
    for (Register name = access.first; name < access.end() && meaning != Meaning::bits; ++name)
      meanings.try_emplace(name, meaning);
  }
}

std::optional<uint32_t> States::constantFor(unsigned state, uint32_t choice) const {
  if (state < aimedCount || constants.empty())
    return std::nullopt;
  return constants[choice / 8 % constants.size()] + (choice % 8 == 0) - (choice % 8 == 1);
}

uint32_t States::dwordAt(unsigned state, uint64_t address) const {
  uint32_t bits = noise(state, 0) ^ noise(address >> 24, address & 0xFF'FFFF);
  return constantFor(state, bits).value_or(bits);
}

uint32_t States::valueOf(unsigned state, Register name, unsigned lane) const {
  uint32_t bits = noise(state, name, lane), choice = noise(state, name, lane + 32);
  auto found = meanings.find(name);
  Meaning meaning = found == meanings.end() ? Meaning::bits : found->second;
  if (std::optional<uint32_t> constant = constantFor(state, choice);
      constant && meaning != Meaning::ldsAddress)
    return *constant;
  switch (meaning) {
  case Meaning::bits: return bits;
  // Each lane has a window of its own. In every other state, all address registers agree.
  case Meaning::ldsAddress:
    return lane << 20 |
           (noise(state, state % 2 ? name : 0, lane) & (state % 4 < 2 ? 0x3FFFC : 0x3FFFF));
  // Small numbers, then numbers whose sums overflow f16, then an infinity or NaN here and there.
  case Meaning::factor:
    if (state >= 4 && choice % 128 == 0)
      return 0x7C | (bits & 0x83);
    return bits & (state / 2 == 1 ? 0xF7F7F7F7 : choice % 2 ? 0xBFBFBFBF : 0xBBBBBBBB);
  case Meaning::addend: return state < 4 ? (bits & 0x87FF87FF) | 0x40004000 : bits;
  case Meaning::scale: return 0x7A7A7A7A + (bits & 0x03030303) + (choice & 0x01010101);
  case Meaning::real: return realNear(choice, bits);
  case Meaning::seed: return seedNear(choice, bits);
  case Meaning::codes: {
    // Each byte counts through all codes, in an order of its own.
    uint8_t code =
        (name >= firstVgpr ? state * 32 + lane + state / 8 * 37 : state + state / 256 * 37);
    return code | uint8_t(code * 3 + 1) << 8 | uint8_t(code * 5 + 2) << 16 | (code * 7u + 3) << 24;
  }
  }
  llvm_unreachable("every meaning has values");
}

emulator::Lanes States::lanesOf(unsigned state, Register name) const {
  emulator::Lanes lanes;
  for (unsigned lane = 0; lane < emulator::waveSize; ++lane)
    lanes[lane] = valueOf(state, name, lane);
  return lanes;
}

void States::fillScalars(unsigned state, emulator::Wave &wave) const {
  for (unsigned name = 0; name < wave.sgprs.size(); ++name)
    wave.sgprs[name] = name == mc::code::null ? 0 : valueOf(state, name, 0);
  uint32_t bits = noise(state, registerCount), lanes = noise(state, registerCount, 1);
  const uint32_t masks[] = {
      emulator::allLanes, lanes,           emulator::allLanes, 0,
      emulator::allLanes, 1u << bits % 32, lanes | bits,       emulator::allLanes};
  wave.exec() = needsAllLanes ? emulator::allLanes : masks[state % std::size(masks)];
  // M0 is a multiple of 4 where it is an address.
  wave.m0() &= ~3u;
  wave.scc = state / 2 % 2;
  uint32_t floats = state < 2 ? emulator::mode::keepDenormals : bits >> 8;
  wave.mode = start.floats | (floats & start.unknownFloats) |
              ((state + state / 8) % 2 ? emulator::mode::fp16Overflow : 0) |
              (start.mayReplay ? emulator::mode::multiGroupReplay : 0);
  wave.setBanks(start.banks | (start.unknownBanks & state * 0x55));
  wave.schedulingMode = start.mayBeExpert ? 2 : 0;
  wave.clock = 0;
  wave.pc = 0;
}

} // namespace restep::verify
