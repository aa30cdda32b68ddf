// The walk starts from kernels, symbols and relocations, and follows direct jumps. The targets of
// indirect ones are then worked out on the graph so far. They may lead to more code or give a block
// another predecessor, so the graph is rebuilt until nothing changes. To make that rare, code that
// nothing is seen to reach is walked in advance wherever an indirect jump could well go there.
#include "checker/verify/graph/discovery.h"

#include "checker/verify/graph/values.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::verify {
namespace {

using namespace llvm::ELF;

bool looksLikeReturn(const Instruction &jump) {
  return jump->flow == Flow::indirectJump && jump.sourcePair() == returnAddress;
}

class Discoverer {
public:
  explicit Discoverer(Program &program)
      : program(program), object(program.object), code(program.code), walk(program.walk) {
    for (Bitmap *bitmap : {&found.stops, &found.data, &scanned})
      *bitmap = Bitmap(code.size());
    linkRegisters.set(returnAddress);
  }

  Discovery run() {
    addRoots();
    rootCount = walk.entries.size();
    if (!indirect.empty())
      adoptOrphans(/*everywhere=*/false);
    resolveAll();
    if (found.landsAnywhere != noPos) {
      adoptOrphans(/*everywhere=*/true);
      resolveAll();
    }
    if (markEscapes())
      resolveAll();
    std::erase_if(found.orphans,
                  [&](Pos at) { return !program.predecessors(program.blockAt(at)).empty(); });
    program.formFunctions();
    return std::move(found);
  }

private:
  void reach(Pos at) {
    walk.leaders.set(at);
    for (pending.push_back(at); !pending.empty();)
      scan(pending.pop_back_val());
  }

  void enter(Entry entry) {
    if (entry.at == noPos || (entry.escapes && found.data[entry.at]))
      return;
    walk.entries.push_back(entry);
    reach(entry.at);
  }

  void scan(Pos at) {
    while (!walk.starts[at]) {
      const Pos first = at;
      at = code.passPlain(at, walk.starts, walk.bankSwitches);
      const Node node = code[at];
      const Pos end = at + node->words;
      if (Pos shared = scanned.next(first, end); shared != end)
        found.overlap = walk.starts.previous(first, shared + 1);
      scanned.set(first, end);
      walk.covered.set(first, end);
      if (!note(node))
        return;
      at = node.next;
    }
    walk.leaders.set(at);
  }

  /// False if execution does not go on behind it.
  bool note(const Node &node) {
    walk.add(code, node);
    if (node->site || node->isGetPc)
      found.stops.set(node.at);
    if (node.target != noPos)
      pending.push_back(node.target);
    if (node.isCall())
      linkRegisters.set(node.resultPair());
    if (node.isIndirect())
      indirect.push_back(node.at);
    if (node.flow == Flow::indirectJump && node.sourcePair() != returnAddress)
      jumpingSymbols.insert(symbolAround(node.at));
    if (node->isGetPc && !node.isFar())
      notePcRead(node);
    return node.flow == Flow::next || node.flow == Flow::branch || node.isCall();
  }

  /// Notes the address that it starts, unless that is called at once.
  void notePcRead(const Node &getPc) {
    constexpr unsigned nearby = 6;
    unsigned pair = getPc.resultPair();
    uint64_t address = code.addressOf(getPc.at) + 4;
    Pos at = getPc.next;
    for (unsigned count = 0; count < nearby && at < code.size(); ++count) {
      Instruction next = code.instructionAt(at);
      if (next->flow == Flow::indirectCall && next.sourcePair() == pair)
        return;
      if (next->flow != Flow::next || next->isGetPc)
        break;
      if (std::optional<uint64_t> added = next.addedTo(pair))
        address += *added;
      else if (next->movesAddress && next.bits(22, 16) == pair && next->words == 2)
        address += static_cast<int32_t>(next.words[1]);
      at += next->words;
    }
    taken.push_back(address);
  }

  void addRoots() {
    llvm::DenseSet<uint64_t> entryFields;
    bool hasOffsetTable = false;
    for (const object::Symbol &symbol :
         llvm::concat<const object::Symbol>(object.symbols, object.dynamicSymbols)) {

      if (symbol.section == SHN_UNDEF || symbol.section >= SHN_LORESERVE)
        continue;
      Pos at = code.find(symbol.address & ~uint64_t{3});
      if (isEntrySymbol(symbol) && code.find(symbol.address) != noPos)
        program.functionSymbols.push_back(&symbol);
      else if (at != noPos && symbol.type == STT_OBJECT)
        found.data.set(at, at + (std::min(symbol.size, code.bytesFrom(at).size()) + 3) / 4);
      else if (at == noPos)
        taken.push_back(symbol.address);
    }
    std::ranges::sort(program.functionSymbols, {}, [](const object::Symbol *symbol) {
      return std::pair(symbol->address, !symbol->size);
    });
    auto &symbols = program.functionSymbols;
    for (const object::Kernel &kernel : object.kernels) {
      enter({code.find(kernel.entry), &kernel});
      entryFields.insert(entryFieldOf(kernel));
    }
    for (const object::Relocation &relocation : object.relocations) {
      std::optional<uint64_t> target = targetOf(relocation);
      const object::Symbol *named = relocation.symbol;
      program.callsOutside |=
          named && named->section == SHN_UNDEF && !named->name.empty() && named->type != STT_OBJECT;
      // What is applied to the code is found as a value. So is an entry, through its descriptor.
      if (!target || describesFrame(object, relocation) ||
          (isPcRelative(relocation) && !usesGot(relocation) &&
           (code.contains(relocation.address) || entryFields.contains(relocation.address))))
        continue;
      if (isInOffsetTable(object, relocation) && named->type != STT_FUNC) {
        hasOffsetTable = true;
        continue;
      }
      target = isInOffsetTable(object, relocation) ? named->address : *target;
      enter({.at = code.find(*target), .escapes = true});
      taken.push_back(*target);
    }
    for (const object::Symbol *symbol : symbols)
      if (symbol->binding != STB_LOCAL)
        enter({.at = code.find(symbol->address), .exported = object.relocatable});
    // A local symbol may also name a part of far jumps, which is no function.
    for (const object::Symbol *symbol : symbols)
      if (Pos at = code.find(symbol->address); walk.starts[at] || !walk.covered[at])
        enter({at});
    // A slot that is relative to a section does not say which function it is for.
    for (const object::Symbol *symbol : symbols)
      if (Pos at = code.find(symbol->address);
          hasOffsetTable && walk.starts[at] && !isKernelCopy(symbol->name) &&
          !std::ranges::binary_search(object.kernels, symbol->address, {}, &object::Kernel::entry))
        found.inOffsetTables.push_back(at);
    symbols.erase(std::ranges::unique(symbols, {}, &object::Symbol::address).begin(),
                  symbols.end());
  }

  const object::Symbol *symbolAround(Pos at) const {
    uint64_t address = code.addressOf(at);
    auto after =
        std::ranges::upper_bound(program.functionSymbols, address, {}, &object::Symbol::address);
    if (after == program.functionSymbols.begin() || address - after[-1]->address >= after[-1]->size)
      return nullptr;
    return after[-1];
  }

  /// Whether instructions run from `at` up to one that goes elsewhere. If not, `at` is moved to
  /// where that became clear. What runs on into known code is no function, but may be a label.
  bool seemsCode(Pos &at, Pos end, bool mayRunOn) const {
    for (Pos each = at; each < end && !found.data[each];) {
      Node node = code[each];
      if (node.flow >= Flow::padding || node.next > end ||
          (node.hasTarget() &&
           (node.target == noPos ? !node.isCall()
                                 : scanned[node.target] && !walk.starts[node.target])))
        return at = each, false;
      if (node.flow != Flow::next && node.flow != Flow::branch)
        return true;
      each = node.next;
      if (each == end)
        return mayRunOn || !walk.starts[end];
    }
    return false;
  }

  void adoptOrphans(bool everywhere) {
    for (Pos at = 0; (at = walk.covered.next(at, code.size(), false)) < code.size(); ++at) {
      Bytes rest = code.bytesFrom(at);
      if (rest.size() < 4 || found.data[at] || isPadding(load<uint32_t>(rest.data())))
        continue;
      const object::Symbol *owner = symbolAround(at);
      if (!everywhere && owner && !jumpingSymbols.contains(owner))
        continue;
      constexpr Pos farthest = 1 << 16;
      if (seemsCode(at, walk.covered.next(at, std::min(at + farthest, code.size())),
                    everywhere || owner)) {
        found.orphans.push_back(at);
        reach(at);
      }
    }
  }

  /// Whether the only way to a block is the side of a branch that constants rule out, as in a jump
  /// that is written to go either way.
  bool neverRuns(BlockId id, Values &values) const {
    ArrayRef<BlockId> earlier = program.predecessors(id);
    if (earlier.size() != 1 || program.blocks[id].isEntry ||
        program.blocks[earlier[0]].flow != Flow::branch)
      return false;
    Node branch = code[program.blocks[earlier[0]].last];
    if (!branch->sample.readsScc)
      return false;
    Possible flag = values.before(branch.at, scc);
    bool needed = (branch.target == program.blocks[id].begin) == branch->is("s_cbranch_scc1");
    return flag.isKnown() && llvm::all_of(flag.values, [&](Value value) {
             return value == Value{Value::Part::constant, !needed};
           });
  }

  Indirect resolve(const Node &node, Values &values) const {
    Indirect result;
    Possible targets = values.targetsOf(node);
    auto isStrange = [&](Value value) { return !isEntry(code.find(value.bits)); };
    if ((node.isCall() ? llvm::any_of(targets.values, isStrange)
                       : node.sourcePair() != returnAddress) &&
        neverRuns(program.blockAt(node.at), values))
      return result;
    result.isOpen = !targets.isKnown();
    for (Value value : targets.values) {
      Pos target = code.find(value.bits);
      // A call through a null pointer is as impossible as one into padding.
      result.isOpen |= target == noPos && value.bits;
      if (target != noPos && !llvm::is_contained(result.targets, target))
        result.targets.push_back(target);
    }
    result.isComputed = targets.isComputed;
    result.landsAnywhere = targets.isComputed && (targets.isFromCode || !node.isCall());
    result.isReturn = targets.isOpaque && !targets.isComputed && !node.isCall() &&
                      linkRegisters[node.sourcePair() % 128] && !isInKernel(node.at);
    result.isUnproved = !targets.isKnown() && !result.isReturn;
    result.dependsOnCallee = targets.isLostInCall;
    return result;
  }

  /// A kernel has no caller, but may hold subroutines of its own.
  bool isInKernel(Pos at) const {
    const object::Symbol *owner = symbolAround(at);
    if (!owner ||
        !std::ranges::binary_search(object.kernels, owner->address, {}, &object::Kernel::entry))
      return false;
    Pos begin = code.find(owner->address);
    auto called = std::ranges::upper_bound(callTargets, begin);
    return called == callTargets.end() || code.addressOf(*called) - owner->address >= owner->size;
  }

  /// A call in a loop may go through a pair that its own callee keeps. So each is assumed to have
  /// only its known targets, and the assumption stands if it then proves itself.
  void closeCallsInLoops(std::vector<Pos> assumed) {
    constexpr unsigned mostPasses = 16;
    std::erase_if(assumed, [&](Pos at) {
      const Indirect &call = walk.indirect[at];
      return call.targets.empty() || call.isComputed || !code[at].isCall();
    });
    auto assume = [&](Pos at, bool holds) {
      walk.indirect[at].isOpen = walk.indirect[at].isUnproved = !holds;
    };
    for (Pos at : assumed)
      assume(at, true);
    for (unsigned pass = 0, withdrawn = 1; withdrawn; ++pass) {
      Values values(program);
      withdrawn = std::erase_if(assumed, [&](Pos at) {
        Indirect found = resolve(code[at], values);
        bool holds =
            pass < mostPasses && !found.isOpen &&
            llvm::all_of(
                found.targets,
                [&](Pos target) { return llvm::is_contained(walk.indirect[at].targets, target); });
        assume(at, holds);
        return !holds;
      });
    }
  }

  /// True if the graph has to be built again.
  bool resolveOnce() {
    program.formBlocks();
    callTargets.clear();
    for (BlockId id = 0; id < program.blocks.size(); ++id)
      program.forEachCallee(
          id, [&](BlockId callee) { callTargets.push_back(program.blocks[callee].begin); });
    std::ranges::sort(callTargets);
    std::ranges::sort(indirect);
    walk.indirect.reserve(indirect.size());
    // Whether a callee keeps a register depends on its own returns and calls, so those go first.
    std::vector<Pos> waiting, unproved, reached;
    bool changed = false;
    auto update = [&](Pos at, Values &values) -> const Indirect & {
      Node node = code[at];
      Indirect result = resolve(node, values);
      Indirect &known = walk.indirect[at];
      for (Pos target : result.targets) {
        if (llvm::is_contained(known.targets, target))
          continue;
        known.targets.push_back(target);
        reached.push_back(target);
        if (node.isCall())
          walk.entries.push_back({target});
        changed |= !node.isCall() || !walk.starts[target] || !walk.leaders[target] ||
                   !program.blocks[program.blockAt(target)].isEntry;
      }
      result.targets = std::move(known.targets);
      return known = std::move(result);
    };
    Values first(program);
    for (bool takesReturns : {true, false})
      for (Pos at : indirect)
        if (looksLikeReturn(code.instructionAt(at)) == takesReturns &&
            update(at, first).dependsOnCallee)
          waiting.push_back(at);
    constexpr unsigned mostPasses = 64;
    for (unsigned pass = 0; pass < mostPasses && !waiting.empty(); ++pass) {
      Values values(program);
      if (!std::erase_if(waiting, [&](Pos at) { return !update(at, values).dependsOnCallee; }))
        break;
    }
    llvm::copy_if(indirect, std::back_inserter(unproved),
                  [&](Pos at) { return walk.indirect[at].isUnproved; });
    // Of several calls in a loop, each shows its target only once those before it are assumed.
    for (unsigned pass = 0, found = 1; pass < mostPasses && std::exchange(found, 0); ++pass) {
      auto hasTargets = [&](Pos at) { return !walk.indirect[at].targets.empty(); };
      if (llvm::none_of(unproved, hasTargets))
        break;
      for (Pos at : unproved)
        walk.indirect[at].isOpen = !hasTargets(at);
      Values values(program);
      for (Pos at : unproved)
        if (!hasTargets(at) && code[at].isCall()) {
          update(at, values);
          found |= hasTargets(at);
        }
      for (Pos at : unproved)
        walk.indirect[at].isOpen = walk.indirect[at].isUnproved = true;
    }
    closeCallsInLoops(unproved);
    for (Pos target : reached)
      reach(target);
    return changed;
  }

  /// One that the roots lead to. If there is none, those in orphans never run.
  Pos firstUnprovedJump() const {
    if (llvm::none_of(indirect, [&](Pos at) { return walk.indirect[at].isUnproved; }))
      return noPos;
    std::vector<bool> seen(program.blocks.size());
    std::vector<BlockId> open;
    auto visit = [&](BlockId id) {
      if (!seen[id])
        open.push_back(id);
      seen[id] = true;
    };
    for (const Entry &root : ArrayRef(walk.entries).take_front(rootCount))
      if (program.isReached(root.at))
        visit(program.blockAt(root.at));
    while (!open.empty()) {
      BlockId id = open.back();
      open.pop_back();
      if (const Indirect *jump = program.indirectOf(program.blocks[id]); jump && jump->isUnproved)
        return program.blocks[id].last;
      program.forEachSuccessor(id, visit);
      program.forEachCallee(id, visit);
    }
    return noPos;
  }

  void resolveAll() {
    constexpr unsigned mostRounds = 16;
    unsigned round = 0;
    while (resolveOnce() && ++round < mostRounds) {
    }
    if (round == mostRounds) {
      program.formBlocks();
      for (Pos at : indirect)
        walk.indirect[at] = {walk.indirect[at].targets, true, false, true, true, true};
    }
    found.openJumps.clear();
    found.computedCall = found.landsAnywhere = noPos;
    found.unprovedJump = firstUnprovedJump();
    if (found.unprovedJump == noPos)
      return;
    for (Pos at : indirect) {
      const Indirect &jump = walk.indirect[at];
      if (jump.isUnproved && code.instructionAt(at)->flow == Flow::indirectJump)
        found.openJumps.push_back(at);

      found.computedCall = jump.isComputed ? at : found.computedCall;
      found.landsAnywhere = jump.landsAnywhere ? at : found.landsAnywhere;
    }
  }

  bool startsAsCompiled(Pos at) const {
    return code.formAt(at).is("s_wait_loadcnt_dscnt") || code.formAt(at).isSetreg;
  }

  bool isEntry(Pos at) const {
    if (!program.isReached(at) || !walk.leaders[at])
      return false;
    // Without its symbol, a function that is jumped to shows only by how compiled code begins.
    const auto [name, start] = program.symbolAt(at);
    return program.blocks[program.blockAt(at)].isEntry ||
           (name.empty() ? startsAsCompiled(at) : start == code.addressOf(at));
  }

  /// Whether only no-ops lie between here and an entry, whose function may then begin with them.
  bool mayBeEarlierEntry(Pos at) const {
    while (at < code.size() && !program.isReached(at) && code.formAt(at).is("s_nop"))
      ++at;
    return at < code.size() && isEntry(at) && program.symbolAt(at).first.empty() &&
           !startsAsCompiled(at);
  }

  /// Looks for words that hold an entry's distance from themselves, or from the start of a table.
  void findOffsetTables() {
    constexpr unsigned nearestBases = 3;
    std::ranges::sort(taken);
    taken.erase(llvm::unique(taken), taken.end());
    for (const object::Section &section : object.sections) {
      if (!section.isAllocated() || section.isCode() || section.type != SHT_PROGBITS)
        continue;
      auto after = std::ranges::upper_bound(taken, section.address);
      for (size_t offset = 0; offset + 4 <= section.bytes.size(); offset += 4) {
        auto distance = load<int32_t>(&section.bytes[offset]);
        uint64_t here = section.address + offset;
        while (after != taken.end() && *after <= here)
          ++after;
        auto tryFrom = [&](uint64_t base) {
          Pos target = section.contains(base) ? code.find(base + distance) : noPos;
          if (target != noPos && (isEntry(target) || mayBeEarlierEntry(target)) &&
              !std::ranges::binary_search(object.kernels, base + distance, {},
                                          &object::Kernel::entry) &&
              !isKernelCopy(program.symbolAt(target).first))
            found.inOffsetTables.push_back(target);
        };
        if (!distance || distance % 4)
          continue;
        tryFrom(here);
        for (auto base = after; base != taken.begin() && after - base < nearestBases;)
          tryFrom(*--base);
      }
    }
  }

  /// True if that makes an entry of what was none.
  bool markEscapes() {
    if (found.unprovedJump != noPos && !object.relocatable)
      findOffsetTables();
    bool changed = false;
    for (uint64_t address : taken) {
      // An address within a function is more often that of an array, less a constant index.
      Pos at = code.find(address);
      if (!program.isReached(at) || (!isEntry(at) && !llvm::any_of(found.openJumps, [&](Pos jump) {
            return symbolAround(jump) == symbolAround(at);
          })))
        continue;
      changed |= !walk.leaders[at] || !program.blocks[program.blockAt(at)].isEntry;
      walk.entries.push_back({.at = at, .escapes = true});
    }
    for (Pos at : found.inOffsetTables) {
      changed |= !program.isReached(at);
      walk.entries.push_back({.at = at, .escapes = true});
    }
    for (const Entry &entry : walk.entries)
      reach(entry.at);
    return changed;
  }

  Program &program;
  const object::CodeObject &object;
  const Code &code;
  Walk &walk;
  Discovery found;
  Bitmap scanned; ///< As Walk::covered, but of a far jump only the first part.
  llvm::SmallVector<Pos, 64> pending;
  std::vector<Pos> indirect, callTargets;
  std::vector<uint64_t> taken; ///< Addresses that the object makes or names.
  size_t rootCount = 0;        ///< Of the walk's entries.
  std::bitset<128> linkRegisters;
  llvm::DenseSet<const object::Symbol *> jumpingSymbols;
};

} // namespace

bool isPadding(uint32_t word) {
  constexpr uint32_t codeEnd = 0xBF9F0000, nop = 0xBF800000;
  return !word || word == codeEnd || word == nop;
}

Discovery discover(Program &program) { return Discoverer(program).run(); }

} // namespace restep::verify
