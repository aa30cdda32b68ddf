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

/// How many more instructions a path is followed once the purpose of all it holds is known.
constexpr unsigned patience = 24;
constexpr unsigned stepLimit = 1 << 20, additionLimit = 16;
/// Stands for whatever the linker will find outside this object.
constexpr uint64_t elsewhere = uint64_t{1} << 50;

/// What the linker will put in a literal, were the sections at their present addresses.
uint64_t linkedValue(const object::Relocation &relocation) {
  using namespace llvm::ELF;
  uint32_t type = relocation.type;
  bool direct = type == R_AMDGPU_REL32 || type == R_AMDGPU_REL64 || type == R_AMDGPU_REL32_LO ||
                type == R_AMDGPU_REL32_HI;
  bool defined = relocation.symbol && relocation.symbol->section != SHN_UNDEF;
  uint64_t value = (direct && defined ? relocation.symbol->address : elsewhere) +
                   relocation.addend - relocation.address;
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
    bool born = false;
  };

  bool inCode(uint64_t address) const { return text.wordHolding(address) != noPos; }
  bool isEntry(uint64_t address) const {
    Pos at = text.wordAt(address);
    return at != noPos && isFunctionEntry(text, at);
  }

  void fail(const char *problem) {
    if (!read.problem)
      read.problem = problem;
  }

  /// One correction must serve every use.
  void decide(PcRead::Kind kind, uint64_t address) {
    if (read.kind != PcRead::Kind::harmless &&
        (kind != read.kind || (kind == PcRead::Kind::code && address != read.address)))
      fail("one PC value leads to several places that would move apart");
    read.kind = kind;
    if (!read.readsCode)
      read.address = address;
  }

  bool isSettled(const Value &value) const {
    if (!value.isAddress() || !inCode(value.bits) || read.kind == PcRead::Kind::data)
      return true;
    auto isSame = [&](const Value &other) { return other.bits == value.bits; };
    return value.kind != Value::Kind::derived &&
           (event.kind == Class::call ||
            (read.kind == PcRead::Kind::code && read.address == value.bits) ||
            ((llvm::any_of(stored, isSame) || llvm::any_of(parked, isSame)) &&
             isEntry(value.bits)));
  }

  /// Notes addresses that are still in registers where we stop looking.
  void leave(const Values &values) {
    for (const Values::Slot &slot : values.slots)
      if (slot.value.isAddress())
        remember(left, slot.value);
  }

  static void remember(llvm::SmallVectorImpl<Value> &list, const Value &value) {
    bool derived = value.kind == Value::Kind::derived;
    if (llvm::none_of(list, [&](const Value &other) {
          return other.bits == value.bits && (other.kind == Value::Kind::derived) == derived;
        }))
      list.push_back(value);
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
    if (path.at >= text.limit() || !text.starts[path.at] ||
        (path.born &&
         (!path.values.holdsAddress() || (text.directTargets[path.at] && !arrives(path)))))
      return false;
    if (++steps > stepLimit)
      return fail("a PC value is too long to follow"), false;
    if (path.born && ++path.idle > patience) {
      path.idle = 0;
      if (llvm::all_of(path.values.slots, [&](const auto &slot) { return isSettled(slot.value); }))
        return leave(path.values), false;
    }

    Pos at = path.at;
    Inst inst = text.decode(at, path.banks);
    path.at += inst.size;
    if (at == event.at && !path.born) {
      path.born = true;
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
    bool mayBeDone =
        inst.op == Op::s_swap_pc_i64 || (inst.op == Op::v_writelane_b32 && !parked.empty());
    if (mayBeDone && holdsOnlyFunctionAddress(path.values))
      return leave(path.values), false;
    return true;
  }

  /// Calls are most pcReads. Once a function's address is called or parked, nothing more is
  /// learned.
  bool holdsOnlyFunctionAddress(const Values &values) const {
    if (!latest || (read.kind != PcRead::Kind::code && parked.empty()))
      return false;
    Pos entry = text.wordAt(*latest);
    return llvm::all_of(values.slots,
                        [&](const Values::Slot &slot) {
                          return !slot.value.isAddress() ||
                                 (slot.value.kind != Value::Kind::derived &&
                                  slot.value.bits == *latest);
                        }) &&
           entry != noPos && text.functionSymbols.contains(entry);
  }

  void compute(const Inst &inst, Pos at, Path &path) {
    if (inst.family() == Family::sopp)
      return;
    const object::Relocation *relocation = text.relocationIn(at, at + inst.size);
    // A loop may count in a low half alone, and so never complete an address.
    path.values.widened = additions > additionLimit || lowAdditions > 4 * additionLimit;
    Values::Effect effect = path.values.execute(
        inst, at, relocation ? std::optional(linkedValue(*relocation)) : std::nullopt);
    if (relocation && inst.has(isa::sums) && path.values.anyAddressIn(inst.operand(0))) {
      read.relocated = true;
      out.relocations.emplace_back(relocation, event.at);
    }
    if (effect.enteredVgpr)
      remember(inst.op == Op::v_writelane_b32 ? parked : stored, *effect.enteredVgpr);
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
      return true;
    }
    case Class::indirectJump: {
      Pos target = jump(inst.operand(0), at, path.values);
      if (target == noPos)
        leave(path.values);
      path.at = target;
      return target != noPos && visited.insert(at | 1U << 31).second;
    }
    case Class::indirectCall: jump(inst.operand(1), at, path.values); [[fallthrough]];
    case Class::call:
      leave(path.values);
      path.values.forgetConstants();
      return true;
    default: return true;
    }
  }

  Pos jump(const isa::Operand &pair, Pos at, const Values &values) {
    std::optional<uint64_t> address = values.addressIn(pair);
    if (!address && values.anyAddressIn(pair))
      fail("a jump's target is the PC plus an amount that is not constant");
    if (!address)
      return noPos;
    decide(inCode(*address) ? PcRead::Kind::code : PcRead::Kind::data, *address);
    Pos target = text.wordAt(*address);
    if (event.kind == Class::call)
      return noPos;
    if (target != noPos)
      out.jumps.emplace_back(at, target);
    return target;
  }

  void access(const Inst &inst, const Values &values) {
    for (unsigned index = 0; index < inst.fields().size(); ++index) {
      const isa::Field &field = inst.fields()[index];
      isa::Operand operand = inst.operand(index);
      const Value *value = values.anyAddressIn(operand);
      if (!value || field.access == isa::Access::write)
        continue;
      if (operand.isVgpr() && field.role != isa::Role::src0)
        remember(stored, *value);
      else if (inst.has(isa::prefetch))
        prefetched = true;
      else if (inst.family() != Family::ds && inst.family() != Family::scratch)
        useAsBase(inst, operand, *value, values);
    }
  }

  void useAsBase(const Inst &inst, const isa::Operand &base, const Value &value,
                 const Values &values) {
    bool nothingAdded = inst.family() == Family::smem
                            ? inst.operand(inst.fields().size() - 1).code == isa::code::null
                            : base.isVgpr();
    std::optional<uint64_t> exact = nothingAdded ? values.addressIn(base) : std::nullopt;
    decide(PcRead::Kind::data, exact ? *exact + inst.memoryOffset() : value.bits);
    if (exact && inCode(*exact + inst.memoryOffset()))
      fail("it reads data that is kept among the code");
    read.readsCode = inCode(read.address);
  }

  /// Judges the values that went out of sight.
  void conclude() {
    using enum PcRead::Kind;
    if (event.kind == Class::call) {
      if (latest || read.kind == data)
        fail("it computes with a return address");
      read.kind = harmless;
    } else if (read.kind == harmless) {
      if (!prefetched || !stored.empty()) {
        stored.append(left);
        stored.append(parked);
      }
      for (const Value &value : stored)
        judgeUnseen(value);
      if (read.kind == harmless && latest && !inCode(*latest))
        decide(data, *latest);
    } else if (read.kind == code) {
      stored.append(parked);
      read.escapes = !stored.empty();
      for (const Value &value : stored)
        if (value.bits != read.address)
          judgeUnseen(value);
    }
    if (read.problem)
      read.kind = unaccounted;
  }

  void judgeUnseen(const Value &value) {
    if (!inCode(value.bits))
      return decide(PcRead::Kind::data, value.bits);
    if (value.kind == Value::Kind::derived || !isEntry(value.bits))
      return fail("an address inside the code is handed on, and is not a function's");
    decide(PcRead::Kind::code, value.bits);
    read.escapes = true;
  }

  const Text &text;
  const Event &event;
  PcReads &out;
  PcRead read;
  Pos since = 0;
  unsigned steps = 0, additions = 0, lowAdditions = 0;
  bool prefetched = false;
  std::optional<uint64_t> latest;
  /// Values that went to memory or a whole VGPR, to one lane, and that stayed in registers.
  llvm::SmallVector<Value, 2> stored, parked, left;
  llvm::SmallVector<Path, 1> paths;
  llvm::SmallDenseSet<Pos> visited;
  llvm::SmallDenseSet<std::pair<uint64_t, uint64_t>> seen;
};

} // namespace

PcRead followPcRead(const Text &text, const Event &event, Pos from, PcReads &out) {
  return Tracer(text, event, out).trace(from);
}

} // namespace restep::analysis
