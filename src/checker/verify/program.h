// The control-flow graph of one object, over the instructions that can be reached.
#pragma once

#include "checker/verify/trace.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>

namespace restep::verify {

using NodeId = uint32_t;
constexpr NodeId noNode = ~NodeId{0};

/// One instruction. A far jump is one node too: its s_get_pc_i64, with the flow of a jump.
struct Node {
  uint64_t address = 0;
  const Decoded *instruction = nullptr;
  NodeId next = noNode;   ///< Also where a call returns to.
  NodeId target = noNode; ///< Of a direct jump, branch or call.
  uint32_t function = ~0u;
  Mode mode;
  Flow flow = Flow::next;
  bool isEntry = false;
  /// An indirect jump or call that may go elsewhere than to its known targets. A return is one.
  bool isOpen = false;

  bool isCall() const { return flow == Flow::call || flow == Flow::indirectCall; }
  bool isFarJump() const { return flow == Flow::jump && instruction->isGetPc; }
  Accesses accesses() const { return accessesOf(*instruction, mode); }
};

/// The code that was first reached from one entry.
struct Function {
  NodeId entry = noNode;
  bool isKernel = false;
  bool escapes = false;  ///< Its address is taken, so that any open jump or call may lead to it.
  bool exported = false; ///< A linker may give it callers that we cannot see.
  bool hasOpenCalls = false;
  bool mayRun = false;          ///< A kernel or an exported function reaches it.
  bool keepsConvention = false; ///< It and its callees may be held to the calling convention.
  /// One past the highest VGPR that it can be run with, which no indexed access passes.
  Register allocationEnd = 0;
  std::vector<uint32_t> reaches; ///< The functions that it calls or runs on into.
  std::vector<uint32_t> continuedFrom;
  std::vector<NodeId> returnPoints; ///< Of the calls that name it.
};

class Program {
public:
  using Visit = llvm::function_ref<void(NodeId)>;

  /// `landings` are further addresses to treat as reachable. An output is given its `input`.
  Program(const object::CodeObject &object, DecodeCache &cache, ArrayRef<uint64_t> landings = {},
          const Program *input = nullptr);

  const Node &operator[](NodeId id) const { return nodes[id]; }
  size_t size() const { return nodes.size(); }
  NodeId nodeAt(uint64_t address) const;

  /// Within a function, stepping over calls.
  void forEachSuccessor(NodeId id, Visit visit) const;
  ArrayRef<NodeId> predecessors(NodeId id) const;
  /// The entries that a call, or an open jump that is no return, may lead to.
  void forEachCallee(NodeId id, Visit visit) const;
  /// Where a return from `function` may lead. False if that may also be outside the object.
  bool forEachReturnPoint(uint32_t function, Visit visit) const;
  /// Whatever can execute directly after it: into calls, and out of returns.
  void forEachFollower(NodeId id, Visit visit) const;
  /// The known targets of an indirect jump or call.
  ArrayRef<NodeId> targetsOf(NodeId id) const;
  /// The function at `entry`, and all that it may call.
  std::vector<uint32_t> functionsReachedFrom(NodeId entry) const;

  /// The last instructions before `id` to write `name`, on every path. One that starts at an entry
  /// gives noNode, and so does a search that grows too long.
  llvm::SmallVector<NodeId, 4> definitions(NodeId id, Register name, bool callsKeepIt = true) const;
  Trace traceFrom(uint64_t getPc) const;
  /// Whether `name` holds a traced address on every path to `id`.
  bool holdsTracedAddress(NodeId id, Register name) const;
  /// Whether the address of a use must follow the code, rather than keep its value.
  bool isCodeUse(const Trace &trace, const Use &use) const;
  /// The name and start of the symbol that `address` belongs to.
  std::pair<StringRef, uint64_t> symbolAt(uint64_t address) const;

  const object::CodeObject &object;
  Code code;
  std::vector<Function> functions;
  /// The instructions that turn one traced address into another, with the register that they read.
  llvm::DenseMap<uint64_t, Register> addressSteps;
  /// A jump whose target is computed at run time, and so could be any instruction.
  NodeId computedJump = noNode;
  bool callsOutside = false;

private:
  friend class ProgramBuilder;

  /// What parked the value that `id` fetches back, if that is so on every path.
  NodeId parkingOf(NodeId id) const;

  const Program *input;
  LaneWrites laneWrites;
  llvm::DenseMap<uint64_t, uint64_t> restores; ///< As in Trace.
  std::vector<Node> nodes;
  std::vector<NodeId> nodeOfWord;
  std::vector<uint32_t> firstPredecessor;
  std::vector<NodeId> allPredecessors;
  llvm::DenseMap<NodeId, llvm::SmallVector<NodeId, 1>> knownTargets;
  std::map<uint64_t, const object::Symbol *> functionSymbols;
  std::vector<NodeId> escapedEntries, openReturnPoints;
  std::bitset<128> linkRegisters;
};

/// Whether a symbol in the code stands for a place where execution may start.
bool isEntrySymbol(const object::Symbol &symbol);

} // namespace restep::verify
