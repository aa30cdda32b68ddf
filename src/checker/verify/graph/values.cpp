// Working out what the instructions that define a register compute.
#include "checker/verify/graph/values.h"

#include "checker/emulator/step.h"

namespace restep::verify {
namespace {

using mc::Role;
using Part = Value::Part;

constexpr unsigned mostSteps = 256, mostValues = 4096;

uint32_t low(uint64_t bits) { return bits; }

/// The value of a scalar instruction's sources: two dwords of each, and SCC.
struct Sources {
  Value first[2], second[2], scc;
};

/// The address in two parts. Only its low bits count in the low one.
std::optional<Value> joined(const Value (&halves)[2]) {
  if (halves[0].part == Part::constant && halves[1].part == Part::constant)
    return Value{Part::constant, halves[1].bits << 32 | low(halves[0].bits)};
  if (halves[0].part == Part::low && halves[1].part == Part::high &&
      low(halves[0].bits) == low(halves[1].bits))
    return Value{Part::low, halves[1].bits};
  return std::nullopt;
}

/// What adding a constant to an address leaves in `name`.
std::optional<Value> moveAddress(const Instruction &step, Sources sources, Register name) {
  StringRef mnemonic = step->mnemonic;
  if (mnemonic == "s_sext_i32_i16" && sources.first[0].part == Part::high)
    return sources.first[0];
  bool subtracts = mnemonic.starts_with("s_sub");
  if (!step->movesAddress && mnemonic != "s_addk_co_i32")
    return std::nullopt;
  if (!subtracts && sources.first[0].part == Part::constant)
    std::swap(sources.first, sources.second);
  auto moved = [&](uint64_t address, uint64_t by) {
    return subtracts ? address - by : address + by;
  };
  Value address = sources.first[0], amount = sources.second[0];
  if (amount.part != Part::constant)
    return std::nullopt;
  if (mnemonic.ends_with("u64")) {
    std::optional<Value> whole = joined(sources.first), by = joined(sources.second);
    if (!whole || !by)
      return std::nullopt;
    return Value{name == step.resultPair() ? Part::low : Part::high, moved(whole->bits, by->bits)};
  }
  Part flag = subtracts ? Part::borrow : Part::carry;
  if (mnemonic.contains("_ci_")) {
    if (name == scc || address.part != Part::high || sources.scc.part != flag ||
        sources.scc.bits >> 32 != low(address.bits))
      return std::nullopt;
    return Value{Part::high, moved(address.bits, amount.bits << 32 | low(sources.scc.bits))};
  }
  if (address.part != Part::low || (name == scc && !mnemonic.ends_with("u32")))
    return std::nullopt;
  if (name == scc)
    return Value{flag, address.bits << 32 | low(amount.bits)};
  return Value{Part::low, moved(address.bits, static_cast<int32_t>(amount.bits))};
}

/// Runs an instruction whose sources are all constants.
std::optional<Value> execute(const Instruction &step, const Sources &sources, Register name) {
  emulator::Wave wave;
  auto fill = [&](const mc::Operand &operand, const Value(&dwords)[2]) {
    for (unsigned dword = 0; operand.kind == mc::Kind::sgpr && dword < operand.dwords; ++dword)
      wave.sgprs[(operand.number + dword) % wave.sgprs.size()] = dwords[dword % 2].bits;
  };
  fill(step.operand(step->format == mc::Format::sopk ? Role::sdst : Role::src0), sources.first);
  fill(step.operand(Role::src1), sources.second);
  wave.scc = sources.scc.bits;
  emulator::SeededMemory memory(0);
  if (emulator::step(emulator::Operation(step.decoded()), wave, memory, {}))
    return std::nullopt;
  return Value{Part::constant, name == scc ? wave.scc : wave.sgprs[name % wave.sgprs.size()]};
}

std::optional<Value> compute(const Instruction &step, const Sources &sources, Register name) {
  std::array all = {sources.first[0], sources.first[1], sources.second[0], sources.second[1],
                    sources.scc};
  if (llvm::any_of(all, [](Value value) { return value.part == Part::unaligned; }))
    return Value{Part::unaligned};
  if (llvm::all_of(all, [](Value value) { return value.part == Part::constant; }))
    return execute(step, sources, name);
  return moveAddress(step, sources, name);
}

/// Whether its result follows from the two sources and SCC alone.
bool isPlainScalar(const Node &node) {
  const mc::Instruction &sample = node->sample;
  const mc::Operand *result = sample.find(Role::sdst);
  return mc::isScalarAlu(node->format) && !node->hasEffects && !sample.readsExec &&
         !node->mnemonic.contains("_f") && !(result && result->partial);
}

void merge(Possible &into, const Possible &from) {
  into.values.append(from.values);
  into.isOpaque |= from.isOpaque;
  into.isComputed |= from.isComputed || into.values.size() > mostValues;
  into.isFromCode |= from.isFromCode;
  into.isLostInCall |= from.isLostInCall;
}

/// The pairs of parts that belong together. Parts of two addresses come from different paths.
llvm::SmallVector<std::array<Value, 2>, 2> pairUp(const Possible &lows, const Possible &highs) {
  llvm::SmallVector<std::array<Value, 2>, 2> pairs;
  bool inStep = lows.values.size() == highs.values.size() &&
                llvm::all_of(llvm::zip(lows.values, highs.values), [](auto halves) {
                  auto [first, second] = halves;
                  return first.part == Part::unaligned || second.part == Part::unaligned ||
                         joined({first, second});
                });
  for (size_t first = 0; first < lows.values.size() && pairs.size() <= mostValues; ++first)
    for (size_t second = inStep ? first : 0; second < (inStep ? first + 1 : highs.values.size());
         ++second)
      pairs.push_back({lows.values[first], highs.values[second]});
  return pairs;
}

/// A table of offsets may count from there. Without a symbol, it must begin as compiled code does.
bool startsFunction(const Program &program, uint64_t address) {
  const Pos at = program.code.find(address);
  if (!program.isReached(at) || !program.walk.leaders[at] ||
      std::ranges::binary_search(program.object.kernels, address, {}, &object::Kernel::entry))
    return false;
  auto [name, start] = program.symbolAt(at);
  return name.empty() ? program.blocks[program.blockAt(at)].isEntry &&
                            (program.code[at]->filler == Filler::wait || program.code[at]->isSetreg)
                      : start == address;
}

Bits shiftedRight(Bits bits, unsigned by) { return {~(~bits.zeros >> by), bits.ones >> by}; }
Bits shiftedLeft(Bits bits, unsigned by) { return {~(~bits.zeros << by), bits.ones << by}; }
Bits inverted(Bits bits) { return {bits.ones, bits.zeros}; }
Bits both(Bits a, Bits b) { return {a.zeros | b.zeros, a.ones & b.ones}; }
Bits either(Bits a, Bits b) { return {a.zeros & b.zeros, a.ones | b.ones}; }

Bits bitsOfResult(const Node &node, llvm::function_ref<Bits(Role)> source) {
  StringRef name = node->mnemonic;
  if (name == "s_movk_i32")
    return Bits::of(static_cast<int16_t>(node.words[0]));
  if (name == "s_getreg_b32")
    return shiftedRight({}, 31 - node.bits(15, 11));
  if (name == "s_load_u8")
    return shiftedRight({}, 24);
  if (name == "v_bfe_u32" && !source(Role::src2).unknown())
    return both({}, Bits::of((1u << source(Role::src2).ones % 32) - 1));
  if (name == "s_and_b32" || name == "v_and_b32")
    return both(source(Role::src0), source(Role::src1));
  if (name == "s_and_not1_b32")
    return both(source(Role::src0), inverted(source(Role::src1)));
  if (name == "s_xor_b32") {
    Bits a = source(Role::src0), b = source(Role::src1);
    return either(both(a, inverted(b)), both(inverted(a), b));
  }
  if (name == "s_min_u32")
    return {~llvm::maskTrailingOnes<uint32_t>(
        std::bit_width(std::min(~source(Role::src0).zeros, ~source(Role::src1).zeros)))};
  if (name == "s_or_b32")
    return either(source(Role::src0), source(Role::src1));
  if (name == "s_bitset0_b32" || name == "s_bitset1_b32") {
    Bits index = source(Role::src0), old = source(Role::sdst);
    uint32_t bit = index.unknown() ? ~0u : 1u << index.ones % 32, sure = index.unknown() ? 0 : bit;
    return name == "s_bitset0_b32" ? Bits{old.zeros | sure, old.ones & ~bit}
                                   : Bits{old.zeros & ~bit, old.ones | sure};
  }
  if (name.consume_front("s_pack_")) {
    auto half = [&](Role role, char which) {
      return which == 'h' ? shiftedRight(source(role), 16) : both(source(role), Bits::of(0xFFFF));
    };
    return either(half(Role::src0, name[0]), shiftedLeft(half(Role::src1, name[1]), 16));
  }
  if (name != "s_lshl_b32" && name != "s_lshr_b32" && name != "s_bfe_u32")
    return {};
  Bits amount = source(Role::src1), bits = source(Role::src0);
  if (amount.unknown())
    return name == "s_lshl_b32"
               ? Bits{~llvm::maskTrailingOnes<uint32_t>(
                     std::min<unsigned>(32, std::bit_width(~bits.zeros) + (~amount.zeros & 31)))}
               : Bits{~llvm::maskTrailingOnes<uint32_t>(std::bit_width(~bits.zeros))};
  if (name == "s_lshl_b32")
    return shiftedLeft(bits, amount.ones % 32);
  unsigned width = name == "s_bfe_u32" ? amount.ones >> 16 & 0x7F : 32;
  return both(shiftedRight(bits, amount.ones % 32), Bits::of(width < 32 ? (1u << width) - 1 : ~0u));
}

} // namespace

Possible Values::evaluate(Pos at, Register name, bool isAfter) {
  Definitions definitions = definitionsOf(at, name, isAfter);
  Possible possible{.isOpaque = definitions.isOpaque, .isLostInCall = definitions.isLostInCall};
  for (Definition definition : definitions.all) {
    if (definition.at == noPos)
      possible.values.push_back({Part::constant, definition.nameOrValue});
    else
      merge(possible, evaluate(program.code[definition.at], definition.nameOrValue));
  }
  return possible;
}

Possible Values::evaluate(const Node &node, const mc::Operand &source, unsigned dword) {
  if (dword >= source.dwords)
    return {{Value{}}};
  if (source.isRegister())
    return evaluate(node.at,
                    source.number + dword + (source.kind == mc::Kind::vgpr ? firstVgpr : 0));
  if (source.kind == mc::Kind::special)
    return {.isOpaque = true};
  return {{{Part::constant, low(source.value >> 32 * dword)}}};
}

Possible Values::evaluate(const Node &node, Register name) {
  if (node->isGetPc) {
    std::optional<uint64_t> address = counterparts   ? counterparts->pcOf(node.at)
                                      : node.isFar() ? program.code.targetAddressOf(node)
                                                     : program.code.addressOf(node.at) + 4;
    Part part = !address ? Part::unaligned : name == node.resultPair() ? Part::low : Part::high;
    return {{{part, address.value_or(0)}}};
  }
  // Nearly every address is made by a sum that directly follows the read of the PC.
  if (const unsigned pair = node.resultPair();
      node->addsPair && !program.walk.leaders[node.at] && program.walk.starts[node.at - 1]) {
    const Instruction getPc = program.code.instructionAt(node.at - 1);
    const std::optional<Instruction> step = counterparts ? counterparts->stepOf(node) : node;
    const std::optional<uint64_t> added = step ? step->addedTo(pair) : std::nullopt;
    if (added && getPc->isGetPc && getPc.resultPair() == pair) {
      Possible address = evaluate(Node{getPc, node.at - 1, node.at}, name);
      address.values[0].bits += address.values[0].part == Part::unaligned ? 0 : *added;
      return address;
    }
  }
  if (!stepsLeft)
    return {.isComputed = true, .isFromCode = true};
  --stepsLeft;
  std::optional<Instruction> counterpart = counterparts ? counterparts->stepOf(node) : node;
  Node step = node;
  static_cast<Instruction &>(step) = counterpart.value_or(node);

  mc::Operand first = step.operand(Role::src0), second = step.operand(Role::src1);
  if (step->format == mc::Format::sopk) {
    first = step->is("s_movk_i32") ? mc::Operand{} : step.operand(Role::sdst);
    second = {.value = low(static_cast<int16_t>(step.words[0])), .kind = mc::Kind::literal};
  }
  Possible sources[] = {evaluate(step, first, 0), evaluate(step, first, 1),
                        evaluate(step, second, 0), evaluate(step, second, 1),
                        step->sample.readsScc ? evaluate(step.at, scc)
                                              : evaluate(step, step.operand(Role::src2), 0)};
  Possible result{.isComputed = !isPlainScalar(step)};
  for (const Possible &source : sources) {
    result.isComputed |= !source.isKnown();
    result.isLostInCall |= source.isLostInCall;
  }
  for (auto [firstLow, firstHigh] : pairUp(sources[0], sources[1])) {
    for (auto [secondLow, secondHigh] : pairUp(sources[2], sources[3])) {
      for (Value flag : sources[4].values) {
        std::optional<Value> value;
        if (!result.isComputed && result.values.size() < mostValues)
          value = counterpart
                      ? compute(step, {{firstLow, firstHigh}, {secondLow, secondHigh}, flag}, name)
                      : Value{Part::unaligned};
        if (value)
          result.values.push_back(*value);
        result.isComputed |= !value;
      }
    }
  }
  for (const Possible &source : sources)
    result.isFromCode |= source.isFromCode ||
                         (result.isComputed && llvm::any_of(source.values, [&](Value value) {
                            return value.part == Part::low && program.code.contains(value.bits) &&
                                   !startsFunction(program, value.bits);
                          }));
  return result;
}

Possible Values::before(Pos at, Register name, const Counterparts *output) {
  counterparts = output;
  stepsLeft = mostSteps;
  return evaluate(at, name);
}

Possible Values::after(const Node &node, Register name, const Counterparts *output) {
  counterparts = output;
  stepsLeft = mostSteps;
  return evaluate(node.at, name, true);
}

Possible Values::targetsOf(const Node &jump, const Counterparts *output) {
  if (jump->site == Rule::addPc || jump->is("s_rfe_i64"))
    return {.isComputed = true, .isFromCode = true};
  counterparts = output;
  stepsLeft = mostSteps;
  mc::Operand source = jump.operand(Role::src0);
  Possible lows = evaluate(jump, source, 0), highs = evaluate(jump, source, 1);
  Possible targets = {{},
                      lows.isOpaque || highs.isOpaque,
                      lows.isComputed || highs.isComputed,
                      lows.isFromCode || highs.isFromCode,
                      lows.isLostInCall || highs.isLostInCall};
  // Each low part names one target, which its high part may place elsewhere.
  for (Value part : lows.values) {
    std::optional<Value> whole;
    for (Value upper : highs.values) {
      std::optional<Value> another = joined({part, upper});
      targets.isComputed |= whole && another && whole != another;
      whole = another ? another : whole;
    }
    bool isPending =
        part.part == Part::unaligned || llvm::is_contained(highs.values, Value{Part::unaligned});
    targets.isComputed |= !whole && !isPending && !highs.isOpaque;
    targets.values.push_back(whole.value_or(isPending ? Value{Part::unaligned} : part));
  }
  return targets;
}

/// While EXEC and the banks stay, the first active lane holds what was last written to them all.
Bits Values::bitsFromBlock(Pos at, Register name) const {
  const Block &block = program.blocks[program.blockAt(at)];
  const Pos begin = block.begin;
  bool isOneBank = !block.mode.banks && !block.mode.unknownBanks &&
                   program.walk.bankSwitches.next(begin, at) == at;
  for (Pos each = begin; (each = program.walk.notable.next(each, at)) < at; ++each)
    isOneBank &= !program.code[each].writesMode();
  while ((at = program.walk.starts.previous(begin, at)) != noPos) {
    const Node node = program.code[at];
    Accesses written = accessesOf(node, {});
    llvm::erase_if(written, [](const Access &access) { return !access.written; });
    auto writes = [&](Register other) {
      return llvm::any_of(written, [&](const Access &access) { return access.covers(other); });
    };
    if (name >= firstVgpr && (node->changesMode || writes(mc::code::exec)))
      break;
    if (!writes(name))
      continue;
    if (const mc::Operand source = node.operand(Role::src0); node->is("v_readfirstlane_b32")) {
      // The same number is the same VGPR only where sources and results share a bank.
      if (source.kind != mc::Kind::vgpr || !isOneBank)
        break;
      name = firstVgpr + source.number;
      continue;
    }
    if (!written[0].overwritten || !node->sample.secondMnemonic.empty())
      break;
    return bitsOfResult(node, [&](Role role) {
      mc::Operand operand = node.operand(role);
      return operand.kind >= mc::Kind::constant ? Bits::of(operand.value) : Bits{};
    });
  }
  return {};
}

Bits Values::bitsOf(Pos at, Register name, unsigned depth) {
  Definitions definitions = definitionsOf(at, name);
  if (definitions.isOpaque || !depth)
    return bitsFromBlock(at, name);
  Bits common{~0u, ~0u};
  for (Definition definition : definitions.all) {
    Bits bits = Bits::of(definition.nameOrValue);
    if (definition.at != noPos) {
      Node node = program.code[definition.at];
      auto source = [&](Role role) {
        mc::Operand operand = node.operand(role);
        if (operand.kind == mc::Kind::sgpr)
          return bitsOf(node.at, operand.number, (depth - 1) / definitions.all.size());
        return operand.kind >= mc::Kind::constant ? Bits::of(operand.value) : Bits{};
      };
      bits = definition.nameOrValue == scc ? Bits{} : bitsOfResult(node, source);
    }
    common = {common.zeros & bits.zeros, common.ones & bits.ones};
  }
  return definitions.all.empty() ? Bits{} : common;
}

bool Values::hasZeroLowHalf(Pos at, Register name) {
  constexpr uint32_t lowHalf = 0xFFFF;
  // Each claim is assumed while it is shown, which is an induction over the trips of a loop.
  llvm::SmallVector<std::pair<Pos, unsigned>> claims;
  auto claim = [&](Pos place, Register sgpr) {
    if (zeroLowHalves.insert({place, sgpr}).second)
      claims.emplace_back(place, sgpr);
  };
  auto follows = [&](Definition definition) {
    if (definition.at == noPos || definition.nameOrValue == scc)
      return definition.at == noPos && !(definition.nameOrValue & lowHalf);
    Node node = program.code[definition.at];
    const std::initializer_list<Role> premises[] = {
        {}, {Role::src0}, {Role::src1}, {Role::sdst}, {Role::src0, Role::src1}};
    return llvm::any_of(premises, [&](ArrayRef<Role> assumed) {
      auto isSgpr = [&](Role role) { return node.operand(role).kind == mc::Kind::sgpr; };
      Bits result = bitsOfResult(node, [&](Role role) {
        mc::Operand operand = node.operand(role);
        return operand.kind >= mc::Kind::constant
                   ? Bits::of(operand.value)
                   : Bits{llvm::is_contained(assumed, role) ? lowHalf : 0, 0};
      });
      if (!llvm::all_of(assumed, isSgpr) || ~result.zeros & lowHalf)
        return false;
      for (Role role : assumed)
        claim(node.at, node.operand(role).number);
      return true;
    });
  };
  claim(at, name);
  for (size_t index = 0; index < claims.size(); ++index) {
    Definitions definitions = definitionsOf(claims[index].first, claims[index].second);
    if (!definitions.isOpaque && llvm::all_of(definitions.all, follows))
      continue;
    for (auto withdrawn : claims)
      zeroLowHalves.erase(withdrawn);
    return !(~bitsOf(at, name).zeros & lowHalf);
  }
  return true;
}

} // namespace restep::verify
