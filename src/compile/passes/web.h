// Everything that can point into a private array.
//
// An array can leave scratch only if every pointer into it is known. Those pointers form a web,
// through GEPs, casts, phis, selects and parameters. Arrays that meet in one web, as in
// `c ? a : b`, are laid end to end and move together.
//
// Each pointer of a web is then just a byte offset, whatever types the source used. What we keep of
// the types is the stride: the pointer to `y` in `struct {int x, y;} a[8]` is 4 plus a multiple of
// 8, so it never touches an `x`.
#pragma once

#include "compile/passes/call_tree.h"

#include <llvm/ADT/MapVector.h>

namespace restep::passes {

/// The offsets `start + n * step`, for any integer n. With a step of 0 the offset is constant.
struct Stride {
  int64_t step = 0, start = 0;

  /// The remainder of the offset plus `extra` by `size`, which must divide the step.
  unsigned phase(int64_t size, int64_t extra = 0) const {
    return ((start + extra) % size + size) % size;
  }
  bool operator==(const Stride &) const = default;
};

struct Access {
  llvm::Instruction *instruction = nullptr;
  llvm::Value *pointer = nullptr;
  Stride stride;
  llvm::Type *type = nullptr;
  bool reads = false;
  /// A copy or fill that becomes a loop over values of `type`.
  bool loops = false;
};

struct Web {
  /// Each with its offset in the web.
  llvm::MapVector<llvm::AllocaInst *, uint32_t> arrays;
  uint32_t bytes = 0;
  /// The least alignment of the arrays, up to 4. A pointer is as aligned as its offset, up to this.
  unsigned alignment = 4;
  /// Without a stride if the pointer is never anything but null or undefined.
  llvm::MapVector<llvm::Value *, std::optional<Stride>> pointers;
  /// What uses the pointers and is not one itself.
  llvm::SetVector<llvm::Instruction *> users;
  std::vector<Access> accesses;
  /// The first use that keeps the arrays in scratch, to follow "it". Empty if there is none.
  std::string whyNot;
  /// It has a use that LLVM's own promotion may follow, and ours does not.
  bool suitsLlvm = false;

  llvm::Function &function() const { return *arrays.front().first->getFunction(); }
  /// Those that hold any of its pointers.
  FunctionSet functions() const;
  Stride strideOf(llvm::Value *pointer) const;
};

/// The web of `array`. It crosses the calls of `tree`, or none if that is null.
Web traceWeb(llvm::AllocaInst &array, const CallTree *tree);

/// Turns the copies, fills and atomics of `web` into the loads and stores that its accesses
/// describe. The web must then be traced again.
void lowerToLoadsAndStores(const Web &web);

/// Calls `visit` for each scalar or vector within `type`, with its indices and byte offset.
void forEachLeaf(
    llvm::Type *type, const llvm::DataLayout &layout,
    llvm::function_ref<void(llvm::Type *leaf, llvm::ArrayRef<unsigned> indices, unsigned offset)>
        visit);

} // namespace restep::passes
