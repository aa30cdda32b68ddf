// Registers, scalar instructions, memory, and the instructions of which nothing is known.
#include "checker/verify/proof/machine.h"

#include "checker/emulator/word_formulas.h"

namespace restep::verify {
namespace {

using mc::Format;
using mc::Kind;

constexpr uint32_t floatFields = 0xFF, bankFields = 0xFF << 12, multiGroupReplay = 1 << 25;

/// Between the order of the banks in s_set_vgpr_msb and that in MODE.
Term rotatedByte(Term byte, uint32_t left) { return (byte << left | byte >> (8 - left)) & 0xFFu; }

} // namespace

Real realResultOf(const Instruction &instruction) {
  if (instruction->site == Rule::wmmaK128F16)
    return Real::f16;
  bool givesFloats = instruction->isMatrix && instruction->mnemonic.contains("_f32_");
  return givesFloats || instruction->site == Rule::e5m3Unpack ? Real::f32 : Real::no;
}

Machine::Machine(Terms &terms, Effects &effects, Mode mode, bool allLanes, E5m3Reading e5m3)
    : banks(mode.banks),
      floats((terms(Op::scalarInput, input::floatMode) & uint32_t{mode.unknownFloats}) |
             uint32_t{mode.floats}),
      otherMode(terms(Op::scalarInput, input::otherMode) &
                ~(floatFields | bankFields | (mode.mayReplay ? 0 : multiGroupReplay))),
      terms(terms), effects(effects), e5m3(e5m3), allLanes(allLanes) {}

Term Machine::read(Register name) const {
  if (const auto *found = written.find(name); found != written.end())
    return found->second;
  if (name == mc::code::exec && allLanes)
    return ~0u;
  Term value = terms(name >= firstVgpr ? Op::vectorInput : Op::scalarInput, name);
  return name == scc ? value & 1u : value;
}

Term Machine::bitOfLane(Term mask) const {
  if (mask == Term(0) || mask == Term(~0u))
    return mask & 1u;
  if (mask.is(Op::ballot))
    return mask[0];
  if (mask.is(Op::bitXor) && mask[1] == Term(~0u))
    return bitOfLane(mask[0]) ^ 1u;
  return mask >> lane() & 1u;
}

const mc::Operand &Machine::operand(Role role) const {
  static const mc::Operand null;
  const mc::Operand *found = instruction.find(role);
  return found ? *found : null;
}

Register Machine::nameOf(const mc::Operand &named, unsigned dword) const {
  if (named.kind != Kind::vgpr)
    return named.number + dword;
  return firstVgpr + (named.physical(banks.value()) + dword) % (registerCount - firstVgpr);
}

Term Machine::whole(const mc::Operand &source, unsigned dword) const {
  if (source.isRegister())
    return read(nameOf(source, dword));
  if (source.kind != Kind::special)
    return dword < 2 ? static_cast<uint32_t>(source.value >> 32 * dword) : 0;
  switch (source.number) {
  case mc::code::scc: return read(scc);
  case mc::code::vccz: return dword ? 0 : isEqual(read(mc::code::vcc), 0u);
  case mc::code::execz: return dword ? 0 : isEqual(read(mc::code::exec), 0u);
  default: break;
  }
  // On B0 either name gives all 64 bits of the scratch base.
  bool isBase = source.dwords == 2 && source.number <= mc::code::scratchBaseHi;
  return terms(Op::scalarInput, input::special + (isBase ? mc::code::scratchBaseLo + dword
                                                         : source.number + 256 * dword));
}

Term Machine::source(Role role, unsigned dword) const {
  return assuming(enabled, whole(operand(role), dword));
}

void Machine::write(Role role, Term value, unsigned dword) {
  const mc::Operand &target = operand(role);
  Register name = nameOf(target, dword);
  if (target.kind == Kind::vgpr)
    value = choose(enabled, value, read(name));
  if (target.isRegister())
    written[name] = value;
}

bool Machine::executeModeAccess() {
  StringRef name = instruction.mnemonic;
  if ((*node)->filler == Filler::bankSwitch) {
    banks = node->bits(7, 0);
  } else if ((*node)->setsFloatMode) {
    uint32_t shift = name == "s_round_mode" ? 0 : 4;
    floats = (floats & ~(0xFu << shift)) | node->bits(3, 0) << shift;
  } else if ((name != "s_getreg_b32" && !(*node)->isSetreg) || node->bits(5, 0) != 1) {
    return false;
  } else {
    uint32_t offset = node->bits(10, 6), mask = (~0u >> (31 - node->bits(15, 11))) << offset;
    if (name == "s_getreg_b32") {
      write(Role::sdst, ((floats | otherMode | rotatedByte(banks, 2) << 12u) & mask) >> offset);
      return true;
    }
    // Whatever field is named, the banks come from the unshifted source.
    Term value = source(Role::src0);
    floats = (floats & ~mask) | (value << offset & (mask & floatFields));
    otherMode = (otherMode & ~mask) | (value << offset & (mask & ~(floatFields | bankFields)));
    banks = rotatedByte(value >> 12u & 0xFFu, 6);
  }
  return true;
}

bool Machine::executeScalar() {
  namespace words = emulator::words;
  StringRef name = instruction.mnemonic;
  Term a = source(Role::src0), b = source(Role::src1);
  std::optional<Term> result, high;
  words::forEachScalarFormula([&](StringRef mnemonic, auto formula) {
    if (name == mnemonic)
      result = formula(a, b);
  });
  if (name == "s_mov_b32" || name == "s_mov_b64") {
    result = a;
    high = source(Role::src0, 1);
  } else if (name == "s_movk_i32") {
    result = static_cast<uint32_t>(instruction.immediate);
  } else if (name == "s_cselect_b32") {
    result = choose(read(scc), a, b);
  } else if (name == "s_bitset0_b32" || name == "s_bitset1_b32") {
    Term bit = 1u << (a & 31u), old = whole(operand(Role::sdst));
    result = name == "s_bitset1_b32" ? old | bit : old & ~bit;
  } else if (name == "s_add_nc_u64") {
    result = a + b;
    high = source(Role::src0, 1) + source(Role::src1, 1) + isLess(a + b, a);
  } else if (name == "s_sub_nc_u64") {
    result = a - b;
    high = source(Role::src0, 1) - source(Role::src1, 1) - isLess(a, b);
  } else if (name == "s_and_b32" || name == "s_or_b32" || name == "s_xor_b32") {
    result = name[2] == 'a' ? a & b : name[2] == 'o' ? a | b : a ^ b;
    written[scc] = isLess(0u, *result);
  }
  if (!result)
    return false;
  write(Role::sdst, *result);
  if (operand(Role::sdst).dwords == 2)
    write(Role::sdst, *high, 1);
  return true;
}

/// The plain accesses that pairs and lane-numbered ones are made of.
bool Machine::executeLds() {
  StringRef name = instruction.mnemonic;
  uint32_t kind = name.consume_front("ds_load")        ? 1
                  : name.consume_front("ds_storexchg") ? 2
                  : name.consume_front("ds_store")     ? 3
                                                       : 0;
  bool isPair = name.consume_front("_2addr"), isNumbered = name.consume_front("_addtid");
  unsigned stride = name.consume_front("_stride64") ? 64 : 1;
  name.consume_front("_rtn");
  if (!kind || (name != "_b32" && name != "_b64"))
    return false;
  unsigned dwords = name == "_b32" ? 1 : 2;
  Term base = isNumbered ? ((lane() << 2u) + read(mc::code::m0)) & 0xF'FFFFu : source(Role::vaddr);
  llvm::SmallVector<Term, 4> loaded;
  llvm::SmallVector<Term, 6> firstOperands;
  std::optional<uint32_t> result;
  for (unsigned part = 0; part <= isPair; ++part) {
    Term address = base + (isPair ? node->bits(8 * part + 7, 8 * part) * stride * 4 * dwords
                                  : node->bits(15, 0));
    Operation access{kind << 8 | dwords,
                     {read(mc::code::exec), choose(enabled, address, 0u)},
                     step,
                     false,
                     kind != 2,
                     kind < 3 ? dwords : 0,
                     address};
    for (unsigned dword = 0; kind > 1 && dword < dwords; ++dword)
      access.operands.push_back(
          choose(enabled, source(part ? Role::data1 : Role::data0, dword), 0u));
    if (part && firstOperands[1] == access.operands[1] && firstOperands != access.operands)
      trouble = Trouble::unconfirmed;
    // An exchange with equal halves is made once.
    const bool isRepeat = kind == 2 && firstOperands == access.operands;
    firstOperands = access.operands;
    result = isRepeat ? result : effects.issue(std::move(access));
    if (!result)
      trouble = Trouble::added;
    for (unsigned dword = 0; kind < 3 && dword < dwords; ++dword)
      loaded.push_back(terms(Op::vectorInput, result.value_or(0) + dword));
  }
  for (auto [dword, value] : llvm::enumerate(loaded))
    write(Role::vdst, value, dword);
  return true;
}

/// A replacement may keep registers in scratch that nothing else uses.
bool Machine::executeSpill() {
  StringRef name = instruction.mnemonic;
  bool stores = name.consume_front("scratch_store_b");
  const mc::Operand &base = operand(Role::saddr),
                    &moved = operand(stores ? Role::data0 : Role::vdst);
  bool isOnStack = base.kind == Kind::sgpr;
  if ((!stores && !name.consume_front("scratch_load_b")) ||
      (name != "32" && name != "64" && name != "128") || operand(Role::vaddr).isRegister() ||
      instruction.immediate < 0 || instruction.immediate % 4 ||
      (isOnStack && (base.number != stackPointer || written.count(stackPointer))) ||
      (spills.end && spills.isOnStack != isOnStack) || effects.expects(operationInGeneral()))
    return false;
  for (unsigned dword = 0; dword < moved.dwords; ++dword) {
    uint32_t offset = instruction.immediate + 4 * dword;
    Term &slot = slots.try_emplace(offset, terms(Op::ofWave, terms.list({offset}))).first->second;
    if (stores)
      slot = choose(enabled, source(Role::data0, dword), slot);
    else
      write(Role::vdst, slot, dword);
    spills = {std::min(spills.begin, offset), std::max(spills.end, offset + 4), isOnStack};
  }
  return true;
}

/// The instruction without its registers, and all that it reads.
Operation Machine::operationInGeneral() const {
  constexpr uint32_t signal = 0xBE804EC3, finiteSleep = 127;
  const Form &form = *node->form;
  mc::Words words = form.isExact ? node->words : mc::withoutRegisters(node->words);
  words[0] &= ~form.reuseHints();
  if (form.site == Rule::barrierIsFirst)
    words[0] = signal;
  if (form.site == Rule::monitorSleep)
    words[0] = (words[0] & ~0xFFFFu) | finiteSleep;
  Operation operation{
      terms.list({words[0], words[1], words[2], words[3]}), {}, step, form.site == Rule::sethalt};
  operation.isUntestable = !form.accessesMemory();
  for (const mc::Operand &each : instruction.operands) {
    bool keepsOld =
        each.written &&
        (each.partial || (each.kind == Kind::vgpr && form.crossesLanes && !form.isMatrix));
    if ((!each.read && !keepsOld) || each.kind == Kind::null || each.kind >= Kind::constant ||
        (form.site == Rule::clusterLoad && each.role == Role::implied))
      continue;
    for (unsigned dword = 0; dword < each.dwords; ++dword) {
      Term value = whole(each, dword);
      if (form.site == Rule::tensorMask && each.role == Role::group1 && !dword)
        value = value & ~0xFFFFu;
      if (each.kind == Kind::vgpr && !form.crossesLanes)
        value = form.hasEffects ? choose(enabled, value, 0u) : assuming(enabled, value);
      operation.operands.push_back(value);
    }
  }
  if (instruction.readsExec &&
      (form.hasEffects || form.crossesLanes || instruction.find(Role::sdst)))
    operation.operands.push_back(read(mc::code::exec));
  if (instruction.readsScc && form.site != Rule::barrierIsFirst)
    operation.operands.push_back(read(scc));
  if (form.format != Format::sopp && form.site != Rule::barrierIsFirst &&
      !form.mnemonic.starts_with("s_barrier"))
    operation.operands.append({floats, otherMode});
  return operation;
}

void Machine::executeInGeneral() {
  const Form &form = *node->form;
  Operation operation = operationInGeneral();
  std::optional<uint32_t> first;
  Term arguments;
  if (form.hasEffects || instruction.indexed) {
    first = effects.issue(std::move(operation));
    if (!first)
      return void(trouble = Trouble::added);
  } else {
    operation.operands.push_back(operation.kind);
    arguments = terms.list(operation.operands);
  }
  uint32_t count = 0;
  auto nextResult = [&](bool isVector) {
    if (first)
      return terms(isVector ? Op::vectorInput : Op::scalarInput, *first + count++);
    return terms(!isVector           ? Op::scalarOfWave
                 : form.crossesLanes ? Op::ofWave
                                     : Op::ofLane,
                 arguments, count++);
  };
  for (const mc::Operand &each : instruction.operands) {
    for (unsigned dword = 0; each.written && each.isRegister() && dword < each.dwords; ++dword) {
      Register name = nameOf(each, dword);
      Term value = nextResult(each.kind == Kind::vgpr);
      value = each.kind == Kind::vgpr && !form.crossesLanes ? choose(enabled, value, read(name))
                                                            : value;
      written[name] = value;
    }
  }
  if (instruction.writesScc)
    written[scc] = nextResult(false) & 1u;
}

Machine::Trouble Machine::execute(const Node &given, size_t index) {
  if (given->filler != Filler::no && given->filler != Filler::bankSwitch)
    return Trouble::none;
  if (given->isPrefetch)
    return Trouble::none;
  node = &given;
  instruction = given.decoded();
  step = index;
  enabled = mc::isScalarAlu(instruction.format) ? 1 : active();
  if (given.isFar()) {
    // Where it leads is compared with the other addresses.
    for (uint32_t half : {0, 1})
      write(Role::sdst, terms(Op::scalarOfWave, given.words[0], half), half);
    return Trouble::none;
  }
  if (!banks.isConstant() && llvm::any_of(instruction.operands, [](const mc::Operand &each) {
        return each.kind == Kind::vgpr;
      }))
    return Trouble::unknownBank;
  bool isKnown = mc::isScalarAlu(instruction.format)   ? executeModeAccess() || executeScalar()
                 : given->isMatrix                     ? executeMatrix()
                 : mc::isVectorAlu(instruction.format) ? executeVector()
                 : instruction.format == Format::ds    ? executeLds()
                                                       : executeSpill();
  if (!isKnown)
    executeInGeneral();
  return std::exchange(trouble, Trouble::none);
}

} // namespace restep::verify
