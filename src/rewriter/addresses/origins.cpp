#include "rewriter/addresses/origins.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::analysis {
namespace {

using isa::Inst;
using isa::Op;
using isa::Operand;

/// How far a sequence that builds an address may stretch, in blocks.
constexpr unsigned sequenceLimit = 16;
constexpr Pos prefetchWords = 192;
constexpr size_t nearbyBlocks = 1 << 14;

/// The scalar registers among `registers` that `inst` writes.
std::optional<Operand> writtenWithin(const Inst &inst, const Operand &registers) {
  for (const Operand &written : isa::scalarResultsOf(inst))
    if (written.mayOverlap(registers))
      return written;
  return std::nullopt;
}

bool isConstantTable(const object::Section &section) {
  return !(section.flags & llvm::ELF::SHF_WRITE) || section.name.starts_with(".data.rel.ro") ||
         section.name == ".got";
}

} // namespace

OriginFinder::OriginFinder(const Text &text, const PcReads &pcReads, const Graph &graph,
                           int64_t budget)
    : budget(budget), text(text), pcReads(pcReads), graph(graph),
      lastQuestions(std::min(std::bit_ceil(2 * graph.blocks.size()), nearbyBlocks)) {}

Origins OriginFinder::find(Pos at, unsigned field) {
  const Inst jump = text.decode(at);
  const Operand pair = jump.operand(field);
  found = {};
  visited.clear();
  asked = pair;
  askedIn = graph.blockAt(at);
  ++questions;
  if (pair.isScalarRegister())
    walk({askedIn, at, pair});
  else
    addConstant(at, jump, field);
  while (!pending.empty())
    walk(pending.pop_back_val());
  return std::move(found);
}

void OriginFinder::walk(Query query) {
  const Block &block = graph[query.block];
  if (block.exit == isa::Class::invalid) {
    found.unknown = true;
    return;
  }
  // Without a look at the origin, arithmetic cannot be ruled out.
  if (--budget < 0) {
    found.computed = true;
    return;
  }
  text.prefetch(block.begin - std::min(block.begin, prefetchWords));
  const Pos call = block.calls() ? graph.transferOf(block).at : noPos;
  auto mayMatter = [&](Pos at) {
    --budget;
    return at == call || isa::mayWriteSgprs(text.word(at), query.registers);
  };
  for (Pos at = query.before;
       (at = text.sgprWriters.previous(block.begin, at, mayMatter)) != noPos;) {
    Inst inst = text.decode(at);
    if (at == call && !crossCall(query, at))
      return;
    std::optional<Operand> written = writtenWithin(inst, query.registers);
    if (!written)
      continue;
    // The other half, if this writes only one, is a question of its own.
    unsigned first = std::max(written->code, query.registers.code);
    unsigned end = std::min(written->end(), query.registers.end());
    if (end - first < query.registers.count)
      pending.push_back({query.block, at, query.registers[first == query.registers.code]});
    query.registers = isa::sgpr(first, end - first);
    return explain(query, at, inst, written->code);
  }

  if (graph.isEntry(query.block))
    found.entries.emplace_back(query.block, query.registers.code);
  ArrayRef<BlockId> predecessors = graph.predecessors[query.block];
  found.reused |= predecessors.size() > 1;
  for (BlockId from : predecessors)
    if (isFirstVisit(from, query.registers))
      pending.push_back({from, graph[from].end, query.registers});
}

bool OriginFinder::isFirstVisit(BlockId block, const Operand &registers) {
  // A return is followed through its whole function, in the one pair. The difference wraps round
  // for a block that lies too far back.
  if (size_t size = lastQuestions.size(); registers == asked && block + size / 2 - askedIn < size)
    return std::exchange(lastQuestions[block & (size - 1)], questions) != questions;
  return visited.insert(uint64_t{block} << 32 | registers.code << 8 | registers.count).second;
}

/// Returns whether the walk goes on.
bool OriginFinder::crossCall(const Query &query, Pos at) {
  uint32_t transfer = graph[query.block].target;
  found.reused = true;
  found.crossings.push_back({transfer, query.registers});
  Inst call = text.decode(at);
  if (call.op != Op::s_swap_pc_i64 || call.operand(1) != query.registers ||
      call.operand(0).mayOverlap(query.registers))
    return true;
  found.sameAs.push_back(transfer);
  return false;
}

void OriginFinder::explain(const Query &query, Pos at, const Inst &inst, unsigned firstWritten) {
  isa::Class kind = inst.info().kind;
  if (kind == isa::Class::getPc) {
    found.addresses.push_back(text.addressOf(at) + 4);
  } else if (isDefinition(query.block, at)) {
    return;
  } else if (inst.family() == isa::Family::smem) {
    loadFromTable(at, inst);
  } else if (inst.op == Op::v_readfirstlane_b32) {
    found.computed = true;
  } else if (inst.op == Op::s_movk_i32) {
    found.unknown = true;
    found.literal |= text.wordHolding(inst.imm16()) != noPos;
  } else if (inst.has(isa::copies) || inst.op == Op::s_sext_i32_i16) {
    for (unsigned index = 0; index < inst.fields().size(); ++index) {
      if (inst.fields()[index].access == isa::Access::write)
        continue;
      Operand source = inst.operand(index);
      source = source.slice(query.registers.code - firstWritten, query.registers.count);
      if (!inst.operand(index).isScalarRegister())
        addConstant(at, inst, index);
      else if (visited.insert(uint64_t{at} << 32 | 1 << 31 | source.code << 8 | source.count)
                   .second)
        pending.push_back({query.block, at, source});
    }
  } else {
    bool isArithmetic = kind == isa::Class::plain && isa::isScalarAlu(inst.family()) &&
                        inst.fields().size() > 1 && !inst.has(isa::indexed);
    (isArithmetic || inst.has(isa::sums) ? found.computed : found.unknown) = true;
  }
}

/// Whether the instruction at `at` completes a known address, however it is reached.
bool OriginFinder::isDefinition(BlockId block, Pos at) {
  ArrayRef<Definition> definitions = pcReads.definitionsAt(at);
  if (definitions.size() != 1)
    return false;
  Pos since = definitions[0].since, end = at + 1;
  for (unsigned step = 0; step < sequenceLimit && block != noBlock; ++step) {
    if (since >= graph[block].begin && since < end) {
      found.addresses.push_back(definitions[0].address);
      return true;
    }
    block = graph.onlyPredecessor(block);
    if (block != noBlock)
      end = graph[block].end;
  }
  return false;
}

/// A pointer from a table that only the loader writes is one of the table's relocations.
void OriginFinder::loadFromTable(Pos at, const Inst &load) {
  bool wasUnknown = std::exchange(found.unknown, true);
  if (load.op != Op::s_load_b64 || text.object->relocatable)
    return;
  const Block &block = graph[graph.blockAt(at)];
  Pos writer = text.sgprWriters.previous(block.begin, at);
  while (writer != noPos && !writtenWithin(text.decode(writer), load.operand(1)))
    writer = text.sgprWriters.previous(block.begin, writer);
  ArrayRef<Definition> base =
      writer == noPos ? ArrayRef<Definition>() : pcReads.definitionsAt(writer);
  if (base.size() != 1 || base[0].since < block.begin)
    return;

  uint64_t address = base[0].address + load.memoryOffset();
  const object::Section *section = text.object->sectionAt(address);
  if (!section || !isConstantTable(*section))
    return;
  // An index may pass over null entries, and the base may have a bias.
  auto pointers = load.operand(2).code == isa::code::null
                      ? text.pointersIn(address, address + 1)
                      : text.pointersIn(section->address, section->end());
  budget -= pointers.size();
  if (pointers.empty() || budget < 0)
    return;
  for (auto [place, pointer] : pointers)
    if (pointers.size() == 1 || text.wordHolding(pointer) != noPos)
      found.addresses.push_back(pointer);
  found.unknown = wasUnknown;
  found.viaTable = true;
}

/// Where an object is loaded at the addresses it was linked for, a constant can be one of them.
void OriginFinder::addConstant(Pos at, const Inst &inst, unsigned field) {
  std::optional<uint64_t> value = inst.constant64(field);
  found.unknown = true;
  found.literal |= value && !text.object->relocatable && !text.relocationIn(at, at + inst.size) &&
                   text.wordHolding(*value) != noPos;
}

} // namespace restep::analysis
