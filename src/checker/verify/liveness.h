// Whether anything can still read the value that a register holds.
#pragma once

#include "checker/verify/program.h"

namespace restep::verify {

/// Which lanes of a VGPR a question is about.
enum class Lanes : uint8_t { active, all };

/// Whether the calling convention lets a function change it, and passes nothing in it.
bool isCallerSaved(Register name);

class Liveness {
public:
  explicit Liveness(const Program &program) : program(program), deadStates(registerCount) {}

  /// An instruction that may read what `name` holds just before `start`, or noNode if it is dead.
  NodeId readerOf(NodeId start, Register name, Lanes lanes = Lanes::all);

private:
  static constexpr size_t pageSize = 1024;
  using Page = std::array<uint16_t, pageSize>;
  uint16_t &marksOf(Register name, NodeId id);
  NodeId search(NodeId start, Register name, Lanes lanes, bool stepOverTailCalls);
  bool isDeadByConvention(NodeId start, Register name, Lanes lanes);
  bool writes(uint32_t function, Register name);
  bool mayBeReadOutside(uint32_t function, Register name) const;

  const Program &program;
  std::vector<std::bitset<registerCount>> written;
  llvm::DenseSet<NodeId> visiting;
  /// For each register and node, a bit for each state of the search that found no reader.
  std::vector<std::vector<std::unique_ptr<Page>>> deadStates;
};

} // namespace restep::verify
