// The two homes that a web can have besides scratch, and how its bytes are arranged in each.
//
// Registers cannot be indexed by lane, so a variable index costs a compare and a select for each
// element that it might name. The bytes are therefore cut into rows, one stride long, and the rows
// into columns of up to 4 bytes. Each column is a vector, and an access touches only its own:
//
//     struct {int x; short y, z;} a[8]   ->   <8 x i32>, <4 x i32>, <4 x i32>
//
// In LDS the lanes of a workgroup take turns, a unit of 4, 8 or 16 bytes each. Lanes that use the
// same index then reach neighbouring banks, where whole arrays side by side would collide:
//
//     a[0] of lane 0, a[0] of lane 1, ... a[0] of the last lane, a[1] of lane 0, ...
#pragma once

#include "compile/passes/web.h"

namespace llvm {
class IRBuilderBase;
} // namespace llvm

namespace restep::passes {

struct RegisterLayout {
  explicit RegisterLayout(const Web &web);
  /// The VGPRs of a column of this width.
  unsigned wordsOf(unsigned width) const { return llvm::divideCeil(rows * width, 4); }
  /// The VGPRs of each column that `access` touches.
  llvm::SmallVector<unsigned> columnsOf(const Access &access) const;

  /// Why the web cannot live in registers at all, to follow "it". Empty if it can.
  std::string whyNot;
  unsigned rowBytes = 0, rows = 0;
  /// The width of each column that is used, by its offset in the row.
  std::map<unsigned, unsigned> columns;
  unsigned vgprs = 0;
};

/// The unit that keeps each indexed access of `web` in one piece.
unsigned ldsUnitOf(const Web &web);

/// Where a load or store goes.
struct Spot {
  llvm::Value *offset = nullptr;
  Stride stride;
  /// What the offset is known to be a multiple of, beyond what the stride says.
  unsigned alignment = 1;
};

class Storage {
public:
  virtual ~Storage() = default;
  llvm::Value *load(llvm::IRBuilderBase &builder, const Spot &spot, llvm::Type *type);
  void store(llvm::IRBuilderBase &builder, const Spot &spot, llvm::Value *value);
  /// The contents are dead here.
  virtual void forget(llvm::IRBuilderBase &) {}
  /// Called once all accesses have been moved.
  virtual void finish() {}

private:
  /// The most bytes, from `at` bytes past the spot, that lie together.
  virtual unsigned pieceAt(const Spot &spot, unsigned at) const = 0;
  virtual llvm::Value *read(llvm::IRBuilderBase &builder, const Spot &spot, unsigned at,
                            llvm::Type *type) = 0;
  virtual void write(llvm::IRBuilderBase &builder, const Spot &spot, unsigned at,
                     llvm::Value *value) = 0;

  struct Pieces;
  Pieces cut(const Spot &spot, unsigned at, llvm::Type *leaf, const llvm::DataLayout &layout) const;
};

std::unique_ptr<Storage> makeRegisters(const Web &web);

struct LdsSlot {
  unsigned unit = 0, lanes = 0;
  uint32_t start = 0; ///< Within each lane's share of the pool.
};

/// `laneBase` gives the address of this lane's first unit of the pool, within a function.
std::unique_ptr<Storage> makeLds(LdsSlot slot,
                                 std::function<llvm::Value *(llvm::Function &)> laneBase);

} // namespace restep::passes
