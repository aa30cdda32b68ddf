#include "rewriter/addresses/tracer.h"

#include "rewriter/addresses/values.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::analysis {
namespace {

using isa::Class;
using isa::Family;
using isa::Inst;
using isa::Op;

/// How many more instructions a path is followed once it has nothing left to show.
constexpr unsigned patience = 24;
constexpr unsigned stepLimit = 1 << 20, additionLimit = 16;
/// Stands for data, and for whatever the linker will find outside this object.
constexpr uint64_t elsewhere = uint64_t{1} << 50;

/// What the linker will put in a literal, were the code at its present addresses.
uint64_t linkedValue(const Text &text, const object::Relocation &relocation) {
  using namespace llvm::ELF;
  uint32_t type = relocation.type;
  bool direct = type == R_AMDGPU_REL32 || type == R_AMDGPU_REL64 || type == R_AMDGPU_REL32_LO ||
                type == R_AMDGPU_REL32_HI;
  bool isCode = relocation.symbol && relocation.symbol->section != SHN_UNDEF &&
                text.wordHolding(relocation.symbol->address) != noPos;
  uint64_t value = (direct && isCode ? relocation.symbol->address : elsewhere) + relocation.addend -
                   relocation.address;
  return type == R_AMDGPU_REL32_HI || type == R_AMDGPU_GOTPCREL32_HI ? value >> 32 : value;
}

class Tracer {
public:
  Tracer(const Text &text, const Event &event, PcReads &out) : text(text), event(event), out(out) {
    read.at = event.at;
  }

  /// Starts at `from`, which falls straight through to the read.
  PcRead trace(Pos from) {
    since = from;
    paths.push_back({from});
    while (!paths.empty() && !read.problem) {
      Path path = paths.pop_back_val();
      while (step(path)) {
      }
    }
    conclude();
    return read;
  }

private:
  struct Path {
    Pos at = 0;
    Values values;
    isa::Banks banks;
    unsigned idle = 0;
    bool hasRead = false;
  };

  bool inCode(uint64_t address) const { return text.wordHolding(address) != noPos; }

  void fail(const char *problem) {
    if (!read.problem)
      read.problem = problem;
  }

  /// Whether following the value further could still show a jump or a load that needs it.
  bool isOpenQuestion(const Value &value) const {
    return value.isAddress() && inCode(value.bits) && !read.readsCode &&
           (value.kind == Value::Kind::derived ||
            (event.kind != Class::call && !llvm::is_contained(targets, value.bits) &&
             !llvm::is_contained(escaped, value.bits)));
  }

  /// Whether it is an instruction of the function that reads the PC, as the base of a computed
  /// jump is. Any other base in the code is a function's address, or that of data with a bias.
  bool isOwnLabel(uint64_t address) const {
    Pos at = text.wordAt(address);
    if (at == noPos || !text.starts[at] || startsLikeAFunction(text, at))
      return false;
    for (Pos first = std::min(at, event.at), last = std::max(at, event.at); first < last; ++first)
      if (last - first > stepLimit || startsLikeAFunction(text, first + 1))
        return false;
    return true;
  }

  /// Something that we do not follow sees the value.
  void escape(const Value &value) {
    isObserved = true;
    if (value.kind == Value::Kind::derived)
      read.sumsWithLabel |= isOwnLabel(value.bits);
    else if (value.kind == Value::Kind::low && !llvm::is_contained(escaped, value.bits))
      escaped.push_back(value.bits);
  }

  /// Ends a path just before `at`. Returns false, for step() to pass on.
  bool stop(const Values &values, Pos at) {
    for (const Values::Slot &slot : values.slots) {
      if (slot.value.kind == Value::Kind::low && slot.code < isa::code::zero)
        held.emplace_back(slot.value.bits, Holder{event.at, at, slot.code});
      else if (slot.value.kind == Value::Kind::low || slot.value.kind == Value::Kind::derived)
        escape(slot.value);
    }
    return false;
  }

  /// Whether a path brings anything new to a label.
  bool arrives(Path &path) {
    // Constants decide branches, so a visit with them does not stand for later ones.
    if (visited.insert(path.at).second && Values(path.values).forgetConstants())
      return true;
    path.values.forgetConstants();
    bool brings = false;
    for (const Values::Slot &slot : path.values.slots) {
      uint32_t place = slot.code << 16 | uint8_t(slot.lane) << 8 | uint8_t(slot.value.kind);
      brings |= seen.insert({uint64_t{path.at} << 32 | place, slot.value.bits}).second;
    }
    return brings;
  }

  bool step(Path &path) {
    if (path.at >= text.limit() || !text.starts[path.at])
      return lose(path.values);
    if (path.hasRead &&
        (!path.values.holdsAddress() || (text.directTargets[path.at] && !arrives(path))))
      return false;
    if (++steps > stepLimit)
      return fail("a PC value is too long to follow"), false;
    if (path.hasRead && ++path.idle > patience) {
      path.idle = 0;
      if (llvm::none_of(path.values.slots,
                        [&](const auto &slot) { return isOpenQuestion(slot.value); }))
        return stop(path.values, path.at);
    }

    Pos at = path.at;
    Inst inst = text.decode(at, path.banks);
    path.at += inst.size;
    if (at == event.at && !path.hasRead) {
      path.hasRead = true;
      path.values.setAddress(inst.operand(0), text.addressOf(at) + 4, at);
      if (event.kind == Class::call)
        path.at = event.target;
      return true;
    }
    if (inst.op == Op::s_set_vgpr_msb)
      path.banks.value = inst.imm16();
    if (isa::isMemory(inst.family()))
      access(inst, path.values);
    if (!transfer(inst, at, path))
      return false;
    compute(inst, at, path);
    return true;
  }

  void compute(const Inst &inst, Pos at, Path &path) {
    if (inst.family() == Family::sopp || inst.info().kind == Class::indirectJump)
      return;
    const object::Relocation *relocation = text.relocationIn(at, at + inst.size);
    // A loop may count in a low half alone, and so never complete an address.
    path.values.widened = additions > additionLimit || lowAdditions > 4 * additionLimit;
    Values::Effect effect = path.values.execute(
        inst, at, relocation ? std::optional(linkedValue(text, *relocation)) : std::nullopt);
    if (relocation && inst.has(isa::sums) && path.values.anyAddressIn(inst.operand(0))) {
      read.relocated = true;
      out.relocations.emplace_back(relocation, event.at);
    }
    if (effect.observed)
      escape(*effect.observed);
    lowAdditions += effect.movedLowHalf;
    if (!effect.completed)
      return;
    ++additions;
    path.idle = 0;
    latest = effect.completed;
    out.definitions.push_back({effect.lowDefinedAt, since, *effect.completed});
    if (effect.lowDefinedAt != at)
      out.definitions.push_back({at, since, *effect.completed});
  }

  /// Returns whether the path goes on.
  bool transfer(const Inst &inst, Pos at, Path &path) {
    switch (inst.info().kind) {
    case Class::invalid:
    case Class::padding:
    case Class::end: return false;
    case Class::conditionalBranch: {
      bool onScc = inst.op == Op::s_cbranch_scc0 || inst.op == Op::s_cbranch_scc1;
      std::optional<uint32_t> scc = onScc ? path.values.constantIn(isa::scc) : std::nullopt;
      bool isTaken = scc && (*scc != 0) == (inst.op == Op::s_cbranch_scc1);
      if (scc && visited.empty() && !text.relocationIn(since, at))
        out.decisions.push_back({at, since, isTaken});
      if (scc && !isTaken)
        return true;
      if (!scc)
        paths.push_back(path);
      [[fallthrough]];
    }
    case Class::branch:
    case Class::addPc: {
      ArrayRef<Event> branch = text.eventsIn(at, at + 1);
      path.at = branch.empty() ? noPos : branch[0].target;
      return path.at != noPos || lose(path.values);
    }
    case Class::indirectJump:
      path.at = jump(inst.operand(0), at, path.values);
      return (path.at != noPos && visited.insert(at | 1U << 31).second) || stop(path.values, at);
    // A callee may read any register, and overwrite any.
    case Class::indirectCall: jump(inst.operand(1), at, path.values); [[fallthrough]];
    case Class::call: return stop(path.values, at);
    default: return true;
    }
  }

  bool lose(const Values &values) {
    for (const Values::Slot &slot : values.slots)
      if (slot.value.isAddress())
        escape(slot.value);
    return false;
  }

  Pos jump(const isa::Operand &pair, Pos at, const Values &values) {
    std::optional<uint64_t> address = values.addressIn(pair);
    if (const Value *part = address ? nullptr : values.anyAddressIn(pair)) {
      // Any other sum keeps its bits, and is as good as an unproved pointer.
      if (isOwnLabel(part->bits))
        fail("a jump's target is the PC plus an amount that is not constant");
      escape(*part);
    }
    Pos target = address ? text.wordAt(*address) : noPos;
    if (address && target == noPos && inCode(*address))
      fail("a jump's target is not aligned");
    if (target == noPos || event.kind == Class::call)
      return noPos;
    if (!llvm::is_contained(targets, *address))
      targets.push_back(*address);
    out.jumps.emplace_back(at, target);
    return target;
  }

  void access(const Inst &inst, const Values &values) {
    for (unsigned index = 0; index < inst.fields().size() && !inst.has(isa::prefetch); ++index) {
      const isa::Field &field = inst.fields()[index];
      isa::Operand operand = inst.operand(index);
      if (field.access == isa::Access::write)
        continue;
      bool isData = (operand.isVgpr() && field.role != isa::Role::src0) ||
                    inst.family() == Family::ds || inst.family() == Family::scratch;
      for (unsigned part = 0; isData && part < operand.count; ++part)
        if (const Value *value = values.anyAddressIn(operand[part]))
          escape(*value);
      if (const Value *value = isData ? nullptr : values.anyAddressIn(operand))
        useAsBase(inst, operand, *value, values);
    }
  }

  void useAsBase(const Inst &inst, const isa::Operand &base, const Value &value,
                 const Values &values) {
    bool nothingAdded = inst.family() == Family::smem
                            ? inst.operand(inst.fields().size() - 1).code == isa::code::null
                            : base.isVgpr();
    std::optional<uint64_t> exact = nothingAdded ? values.addressIn(base) : std::nullopt;
    uint64_t address = exact ? *exact + inst.memoryOffset() : value.bits;
    isObserved = isBase = true;
    if (!inCode(address))
      return;
    read.readsCode = true;
    read.address = address;
    if (exact)
      fail("it reads data that is kept among the code");
  }

  void conclude() {
    if (event.kind == Class::call) {
      if (latest || isBase || read.sumsWithLabel)
        fail("it computes with a return address");
      return;
    }
    llvm::SmallVector<uint64_t> places = {targets.begin(), targets.end()};
    llvm::append_range(places, llvm::make_first_range(held));
    if (places.empty() && !isObserved && !(latest && !inCode(*latest)))
      return;
    if (!isObserved && !places.empty() && llvm::all_equal(places) &&
        text.wordAt(places[0]) != noPos && text.starts[text.wordAt(places[0])] &&
        (!targets.empty() || isFunctionEntry(text, text.wordAt(places[0])))) {
      read.kind = PcRead::Kind::target;
      read.address = places[0];
      llvm::append_range(out.holders, llvm::make_second_range(held));
      return;
    }
    read.kind = PcRead::Kind::kept;
    // What is the base of loads is a pointer to data, wherever its sums go.
    read.sumsWithLabel &= !read.readsCode;
    places.append(escaped);
    for (uint64_t address : places)
      if (Pos at = text.wordAt(address); at != noPos)
        out.escapes.emplace_back(event.at, at);
  }

  const Text &text;
  const Event &event;
  PcReads &out;
  PcRead read;
  Pos since = 0;
  unsigned steps = 0, additions = 0, lowAdditions = 0;
  bool isObserved = false, isBase = false;
  std::optional<uint64_t> latest;
  /// The addresses that were jumped to, and those that something else has seen.
  llvm::SmallVector<uint64_t, 2> targets, escaped;
  llvm::SmallVector<std::pair<uint64_t, Holder>, 2> held;
  llvm::SmallVector<Path, 1> paths;
  llvm::SmallDenseSet<Pos> visited;
  llvm::SmallDenseSet<std::pair<uint64_t, uint64_t>> seen;
};

} // namespace

PcRead followPcRead(const Text &text, const Event &event, Pos from, PcReads &out) {
  return Tracer(text, event, out).trace(from);
}

} // namespace restep::analysis
