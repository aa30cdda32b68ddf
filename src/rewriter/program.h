// Everything that is known about an object's code as a whole.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/dataflow/first_accesses.h"
#include "rewriter/dataflow/modes.h"

namespace restep::analysis {

/// Why the code has to stay where it is.
struct Immovable {
  Pos at = 0;
  const char *cause = "";
};

/// The kernel or function that a report names for a piece of code.
struct Owner {
  bool isKernel() const { return symbol && symbol->kind == CodeSymbol::Kind::kernel; }

  Pos begin = 0, end = 0;
  const CodeSymbol *symbol = nullptr; ///< None in a stripped object's device functions.
};

class Program {
public:
  Program() = default;
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;

  // The analysis, in the order of its steps.
  Error findBlocks(const object::CodeObject &object, const isa::Watchlist &watchlist,
                   unsigned jobs);
  void resolveJumps(unsigned jobs);
  void groupFunctions(unsigned jobs) { functions = findFunctions(text, pcReads, graph, jobs); }
  void solveModes(unsigned jobs) {
    modes.solve(text, graph, functions, jobs);
    firstAccesses.find(text, graph);
  }

  /// The instruction at `at`, with the banks in force there.
  isa::Inst decode(Pos at) const { return text.decode(at, modes.before(at).banks); }
  /// Calls `visit(pos, inst)` for the instructions of a block, or for some of them.
  void forEachInst(BlockId block, auto visit) const {
    forEachInst(block, graph[block].begin, graph[block].end, visit);
  }
  void forEachInst(BlockId block, Pos begin, Pos end, auto visit) const {
    if (graph[block].isRun())
      return;
    isa::Banks banks = modes.before(block, begin).banks;
    for (Pos at = begin; at < end;) {
      isa::Inst inst = text.decode(at, banks);
      visit(at, inst);
      banks = modes.banksAfter(inst, at, banks);
      at += inst.size;
    }
  }

  uint32_t functionIndexAt(Pos at) const { return graph[graph.blockAt(at)].function; }
  const Function &functionAt(Pos at) const { return functions.all[functionIndexAt(at)]; }
  /// Whether a computed jump may go straight to `at`.
  bool mayLandAt(Pos at) const { return functionAt(at).hasComputedJump; }
  /// The instruction that always executes just before the one at `at`, or noPos.
  Pos onlyPrevious(Pos at) const;
  /// Whether it is a kernel's first instruction, and nothing else leads there.
  bool startsWave(Pos at) const;

  Owner ownerOf(Pos at) const;
  std::string nameOf(const Owner &owner) const;
  Place placeOf(Pos at, StringRef rule = "") const;
  /// Refuses the object if execution can reach a word that is no instruction.
  Error checkDecodable() const;
  /// Whether every call and jump that can execute goes to known places.
  bool knowsEveryTarget() const;
  /// Whether data may lie among the code, or a pointer may lead into the middle of a function.
  bool infersWhatIsCode() const;

  Text text;
  PcReads pcReads;
  Graph graph;
  Functions functions;
  ModeFlow modes;
  FirstAccesses firstAccesses;
  /// Unset if every jump goes to a proved target, an open block or a return point.
  std::optional<Immovable> immovable;
  /// Some words among the code may be data.
  bool holdsData = false;
  /// Some call or jump is unproved, so every function's entry is open.
  bool opensEveryEntry = false;

private:
  void resolve(unsigned jobs);
  void openEntries(unsigned jobs);
  void findImmovable();
};

} // namespace restep::analysis
