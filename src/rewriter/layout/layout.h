// Finding a place for edited code. Both layouts take the same edits, and decide every address
// before a byte is written.
#pragma once

#include "formats/elf/writer.h"
#include "rewriter/dataflow/headroom.h"
#include "rewriter/edit/function.h"
#include "rewriter/layout/splices.h"

namespace restep::layout {

using analysis::Pos;

/// What a layout adds to a function beyond its edits: jumps, islands and corrections.
struct Overhead {
  int32_t instructions = 0, words = 0;
  int32_t instructionsForAddPc = 0; ///< The part that stands in for s_add_pc_i64.
};

struct Job {
  const analysis::Program &program;
  analysis::Headrooms &headrooms;
  unsigned jobs = 1;
  /// Each has one item for each function.
  ArrayRef<edit::Function> functions;
  llvm::MutableArrayRef<analysis::Resources> needs;
  llvm::MutableArrayRef<Overhead> overheads;
};

/// Whether a jump just before `at` would lie in a clause that stays, or take the place of a
/// follower.
bool breaksSequence(const Job &job, Pos at);

/// Puts edits inline and moves the code after them. The program must not be immovable.
Expected<object::ObjectChanges> relocate(const Job &job);

struct PreserveOptions {
  /// Nothing can jump into padding, or into the middle of a block.
  bool knowsEveryTarget = false;
  /// Padding holds only gateways, and code moves only where those do not serve.
  bool prefersGateways = false;
  /// Each site of entry-prologue gets a stub that runs the prologue and jumps to the old entry.
  bool entryStubs = false;
  /// Told how many gateways are shared, and by how many sites, if any are.
  void (*onGateways)(size_t gateways, size_t sites) = nullptr;
};

/// Leaves every instruction at its address, and runs edits that do not fit in trampolines.
Expected<object::ObjectChanges> preserve(const Job &job, const PreserveOptions &options);

} // namespace restep::layout
