// The backward walk from an indirect jump to the instructions that made its target.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::analysis {

struct Origins {
  /// A call that the value has to live through, in these registers.
  struct Crossing {
    uint32_t transfer = 0;
    isa::Operand registers;
  };

  llvm::SmallVector<uint64_t, 1> addresses;
  /// Entries at which the value was already there, and in which register.
  llvm::SmallVector<std::pair<BlockId, uint16_t>, 1> entries;
  /// Earlier calls that went through the very same value.
  llvm::SmallVector<uint32_t, 0> sameAs;
  llvm::SmallVector<Crossing, 0> crossings;
  bool unknown = false, reused = false, viaTable = false;
  bool computed = false; ///< By arithmetic, or in a VGPR, where we do not look for any.
  bool literal = false;  ///< A constant that lies in the code.
};

class OriginFinder {
public:
  OriginFinder(const Text &text, const PcReads &pcReads, const Graph &graph, int64_t budget);

  /// The origins of the value in that field of the instruction at `at`.
  Origins find(Pos at, unsigned field);

  /// The steps that are left for this finder's walks, which keeps them linear.
  int64_t budget;

private:
  struct Query {
    BlockId block = 0;
    Pos before = 0;
    isa::Operand registers;
  };

  void walk(Query query);
  bool isFirstVisit(BlockId block, const isa::Operand &registers);
  bool crossCall(const Query &query, Pos at);
  void explain(const Query &query, Pos at, const isa::Inst &inst, unsigned firstWritten);
  bool isDefinition(BlockId block, Pos at);
  void loadFromTable(Pos at, const isa::Inst &load);
  void addConstant(Pos at, const isa::Inst &inst, unsigned field);

  const Text &text;
  const PcReads &pcReads;
  const Graph &graph;
  Origins found;
  llvm::SmallVector<Query> pending;
  isa::Operand asked;
  BlockId askedIn = 0;
  uint32_t questions = 0;
  /// For each block near `askedIn`, the last question that took `asked` there.
  std::vector<uint32_t> lastQuestions;
  llvm::SmallDenseSet<uint64_t> visited; ///< All other visits of the present question.
};

} // namespace restep::analysis
