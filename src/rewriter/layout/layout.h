// Finding a place for edited code. Both layouts take the same edits, and decide every address
// before a byte is written.
#pragma once

#include "formats/elf/writer.h"
#include "rewriter/dataflow/headroom.h"
#include "rewriter/edit/edits.h"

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
  ArrayRef<rules::Edits> edits;
  llvm::MutableArrayRef<analysis::Resources> needs;
  llvm::MutableArrayRef<Overhead> overheads;
};

/// Puts edits inline and moves the code after them. Every code address must be accounted for.
Expected<object::ObjectChanges> relocate(const Job &job);

struct PreserveOptions {
  /// Nothing can jump into padding, or into the middle of a block.
  bool knowsEveryTarget = false;
  /// Padding holds only gateways, and code moves only where those do not serve.
  bool prefersGateways = false;
  /// The kernels that get a stub with the entry prologue, in order.
  std::vector<uint32_t> entryStubs;
  llvm::function_ref<void(StringRef)> log;
};

/// Leaves every instruction at its address, and runs edits that do not fit in trampolines.
Expected<object::ObjectChanges> preserve(const Job &job, const PreserveOptions &options);

} // namespace restep::layout
