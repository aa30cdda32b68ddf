#include "compile/passes/storage.h"

#include "compile/passes/resources.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <numeric>

using namespace llvm;

namespace restep::passes {
namespace {

/// The back end sends a longer vector through scratch in order to index it.
constexpr unsigned longestColumn = 128;
constexpr unsigned largestRegisterFile = 4096;

/// Calls `visit` with the offset and size of each run of up to 4 bytes that `access` moves.
void forEachWord(const Access &access, function_ref<void(unsigned, unsigned)> visit) {
  const DataLayout &layout = access.instruction->getDataLayout();
  forEachLeaf(access.type, layout, [&](Type *leaf, ArrayRef<unsigned>, unsigned offset) {
    unsigned size = layout.getTypeStoreSize(leaf);
    for (unsigned at = 0; at < size; at += 4)
      visit(offset + at, std::min(size - at, 4U));
  });
}

/// `leaf` with integers in place of pointers, and whole bytes in place of bits.
Type *bitsOf(Type *leaf, const DataLayout &layout) {
  if (leaf->isPtrOrPtrVectorTy())
    return layout.getIntPtrType(leaf);
  if (leaf->isIntegerTy())
    return Type::getIntNTy(leaf->getContext(), layout.getTypeStoreSizeInBits(leaf));
  return leaf;
}

class Registers final : public Storage {
public:
  explicit Registers(const Web &web) : layout(web), function(web.function()) {
    IRBuilder<> builder(&function.getEntryBlock().front());
    for (auto [start, width] : layout.columns) {
      Type *type = builder.getInt32Ty();
      if (layout.wordsOf(width) > 1)
        type = FixedVectorType::get(type, layout.wordsOf(width));
      columns[start] = builder.CreateAlloca(type, nullptr, web.arrays.front().first->getName());
    }
  }

  void forget(IRBuilderBase &builder) override {
    for (AllocaInst *column : make_second_range(columns))
      builder.CreateStore(UndefValue::get(column->getAllocatedType()), column);
  }

  void finish() override {
    DominatorTree dominators(function);
    PromoteMemToReg(to_vector(make_second_range(columns)), dominators);
  }

private:
  unsigned pieceAt(const Spot &spot, unsigned at) const override {
    unsigned width = widthAt(spot, at);
    // A lone column has its cells in the order of memory, so a known word moves as one.
    return spot.stride.step == 0 && width == layout.rowBytes && layout.rows > 1
               ? 4 - spot.stride.phase(4, at)
               : width;
  }

  unsigned widthAt(const Spot &spot, unsigned at) const {
    return layout.columns.at(spot.stride.phase(layout.rowBytes, at));
  }

  Value *rowOf(IRBuilderBase &builder, const Spot &spot, unsigned at) const {
    if (spot.stride.step == 0)
      return builder.getInt32(static_cast<uint32_t>(spot.stride.start + at) / layout.rowBytes);
    unsigned phase = spot.stride.phase(layout.rowBytes);
    Value *rowStart = builder.CreateNSWSub(spot.offset, builder.getInt32(phase));
    Value *row = builder.CreateExactSDiv(rowStart, builder.getInt32(layout.rowBytes));
    return builder.CreateAdd(row, builder.getInt32((phase + at) / layout.rowBytes));
  }

  /// Where one cell of a column lies. Cells of 1 or 2 bytes are packed, here and not by the back
  /// end, which would give each a register and a select of its own.
  struct Cell {
    AllocaInst *column;
    IntegerType *type;
    Value *index, *shift;
  };

  Cell cellAt(IRBuilderBase &builder, const Spot &spot, unsigned at, Type *piece) const {
    unsigned width = widthAt(spot, at), perWord = 4 / width;
    Cell cell{columns.at(spot.stride.phase(layout.rowBytes, at)),
              builder.getIntNTy(piece->getPrimitiveSizeInBits()), rowOf(builder, spot, at),
              nullptr};
    if (perWord > 1) {
      if (cell.type->getBitWidth() < 32)
        cell.shift =
            builder.CreateShl(builder.CreateAnd(cell.index, perWord - 1), Log2_32(8 * width));
      cell.index = builder.CreateLShr(cell.index, Log2_32(perWord));
    }
    return cell;
  }

  static Value *wordOf(IRBuilderBase &builder, const Cell &cell) {
    Value *words = builder.CreateLoad(cell.column->getAllocatedType(), cell.column);
    return words->getType()->isVectorTy() ? builder.CreateExtractElement(words, cell.index) : words;
  }

  Value *read(IRBuilderBase &builder, const Spot &spot, unsigned at, Type *type) override {
    Cell cell = cellAt(builder, spot, at, type);
    Value *value = wordOf(builder, cell);
    if (cell.shift)
      value = builder.CreateTrunc(builder.CreateLShr(value, cell.shift), cell.type);
    return builder.CreateBitCast(value, type);
  }

  void write(IRBuilderBase &builder, const Spot &spot, unsigned at, Value *value) override {
    Cell cell = cellAt(builder, spot, at, value->getType());
    // In memory, poison in one byte would not spread to the rest of the word.
    if (!value->getType()->isIntegerTy(32))
      value = builder.CreateFreeze(value);
    value = builder.CreateZExt(builder.CreateBitCast(value, cell.type), builder.getInt32Ty());
    if (cell.shift) {
      Value *mask = builder.CreateShl(builder.getInt32(cell.type->getBitMask()), cell.shift);
      Value *rest =
          builder.CreateAnd(builder.CreateFreeze(wordOf(builder, cell)), builder.CreateNot(mask));
      value = builder.CreateOr(rest, builder.CreateShl(value, cell.shift));
    }
    if (Type *type = cell.column->getAllocatedType(); type->isVectorTy())
      value = builder.CreateInsertElement(builder.CreateLoad(type, cell.column), value, cell.index);
    builder.CreateStore(value, cell.column);
  }

  RegisterLayout layout;
  Function &function;
  std::map<unsigned, AllocaInst *> columns;
};

class Lds final : public Storage {
public:
  Lds(LdsSlot slot, std::function<Value *(Function &)> laneBase)
      : slot(slot), laneBase(std::move(laneBase)) {}

private:
  /// Whether the spot is always at the same place within a unit.
  bool hasFixedPhase(const Spot &spot) const { return spot.stride.step % slot.unit == 0; }

  Align alignmentAt(const Spot &spot, unsigned at) const {
    if (hasFixedPhase(spot))
      return commonAlignment(Align(slot.unit), spot.stride.phase(slot.unit, at));
    Align byStride = commonAlignment(Align(4), spot.stride.step | spot.stride.start);
    return commonAlignment(std::max(byStride, Align(spot.alignment)), at);
  }

  unsigned pieceAt(const Spot &spot, unsigned at) const override {
    return hasFixedPhase(spot) ? slot.unit - spot.stride.phase(slot.unit, at)
                               : alignmentAt(spot, at).value();
  }

  Value *addressOf(IRBuilderBase &builder, const Spot &spot, unsigned at) const {
    Value *offset = spot.stride.step ? spot.offset : builder.getInt32(spot.stride.start);
    Value *unitStart = nullptr, *within = nullptr;
    if (hasFixedPhase(spot)) {
      // The constant part stays apart, for the instruction's offset field.
      unsigned phase = spot.stride.phase(slot.unit), rest = phase + at;
      unitStart = builder.CreateSub(offset, builder.getInt32(phase));
      within = builder.getInt32(alignDown(rest, slot.unit) * slot.lanes + rest % slot.unit);
    } else {
      offset = builder.CreateAdd(offset, builder.getInt32(at));
      unitStart = builder.CreateAnd(offset, builder.getInt32(~(slot.unit - 1)));
      within = builder.CreateAnd(offset, slot.unit - 1);
    }
    Value *address =
        builder.CreatePtrAdd(laneBase(*builder.GetInsertBlock()->getParent()),
                             builder.CreateMul(unitStart, builder.getInt32(slot.lanes)));
    return builder.CreatePtrAdd(
        address, builder.CreateAdd(within, builder.getInt32(slot.start * slot.lanes)));
  }

  Value *read(IRBuilderBase &builder, const Spot &spot, unsigned at, Type *type) override {
    return builder.CreateAlignedLoad(type, addressOf(builder, spot, at), alignmentAt(spot, at));
  }

  void write(IRBuilderBase &builder, const Spot &spot, unsigned at, Value *value) override {
    builder.CreateAlignedStore(value, addressOf(builder, spot, at), alignmentAt(spot, at));
  }

  LdsSlot slot;
  std::function<Value *(Function &)> laneBase;
};

} // namespace

RegisterLayout::RegisterLayout(const Web &web) : whyNot(web.whyNot) {
  if (whyNot.empty() && any_of(web.accesses, std::mem_fn(&Access::loops)))
    whyNot = "is copied or filled in a loop";
  if (!whyNot.empty())
    return;
  int64_t step = 0;
  for (const Access &access : web.accesses)
    step = std::gcd(step, access.stride.step);
  rowBytes = step ? step : web.bytes;
  rows = divideCeil(web.bytes, rowBytes);
  if (web.bytes > largestRegisterFile) {
    whyNot = "is larger than the register file";
    return;
  }

  // A column ends wherever any value starts or ends, so that no access takes part of one.
  std::vector<bool> used(rowBytes), edge(rowBytes);
  for (const Access &access : web.accesses) {
    forEachWord(access, [&](unsigned at, unsigned size) {
      edge[access.stride.phase(rowBytes, at)] = edge[access.stride.phase(rowBytes, at + size)] =
          true;
      for (unsigned byte = 0; byte < size; ++byte)
        used[access.stride.phase(rowBytes, at + byte)] = true;
    });
  }
  for (unsigned start = 0, width = 1; start < rowBytes; start += width) {
    for (width = 1; width < 4 && start + width < rowBytes && !edge[start + width];)
      ++width;
    width = std::bit_floor(width);
    if (!used[start])
      continue;
    columns[start] = width;
    vgprs += wordsOf(width);
    if (rows * width > longestColumn)
      whyNot = formatv("has an index that ranges over {0} elements, and {1} is the most", rows,
                       longestColumn / width);
  }
}

SmallVector<unsigned> RegisterLayout::columnsOf(const Access &access) const {
  SmallVector<unsigned> lengths;
  forEachWord(access, [&](unsigned at, unsigned size) {
    for (unsigned byte = 0; byte < size; ++byte)
      if (auto column = columns.find(access.stride.phase(rowBytes, at + byte));
          column != columns.end())
        lengths.push_back(wordsOf(column->second));
  });
  return lengths;
}

unsigned ldsUnitOf(const Web &web) {
  uint64_t bits = 16 | web.bytes;
  for (const Access &access : web.accesses) {
    // Three-element vectors count as the four that they take up.
    uint64_t size = access.instruction->getDataLayout().getTypeAllocSize(access.type);
    if (access.stride.step != 0)
      bits |= size | access.stride.step | access.stride.start;
  }
  return std::max<unsigned>(bits & -bits, 4);
}

/// A value as a vector of integers, in runs that each lie together. No element is wider than one
/// of the value's own, so that poison in one of those cannot spread to its neighbours.
struct Storage::Pieces {
  struct Run {
    unsigned at, first, count;
  };
  FixedVectorType *type = nullptr;
  SmallVector<Run> runs;
};

Storage::Pieces Storage::cut(const Spot &spot, unsigned at, Type *leaf,
                             const DataLayout &layout) const {
  unsigned bytes = layout.getTypeStoreSize(leaf);
  unsigned element =
      std::gcd<unsigned, unsigned>(layout.getTypeStoreSize(leaf->getScalarType()), 4);
  SmallVector<unsigned> sizes;
  for (unsigned done = 0; done < bytes; done += sizes.back()) {
    sizes.push_back(std::min(pieceAt(spot, at + done), bytes - done));
    element = std::gcd(element, sizes.back());
  }
  Pieces pieces{
      FixedVectorType::get(Type::getIntNTy(leaf->getContext(), 8 * element), bytes / element)};
  unsigned done = 0;
  for (unsigned size : sizes) {
    pieces.runs.push_back({at + done, done / element, size / element});
    done += size;
  }
  return pieces;
}

Value *Storage::load(IRBuilderBase &builder, const Spot &spot, Type *type) {
  const DataLayout &layout = builder.GetInsertBlock()->getDataLayout();
  Value *result = PoisonValue::get(type);
  forEachLeaf(type, layout, [&](Type *leaf, ArrayRef<unsigned> indices, unsigned offset) {
    Pieces pieces = cut(spot, offset, leaf, layout);
    Type *element = pieces.type->getElementType();
    Value *value = PoisonValue::get(pieces.type);
    for (auto [at, first, count] : pieces.runs) {
      Value *piece =
          read(builder, spot, at, count > 1 ? FixedVectorType::get(element, count) : element);
      for (unsigned index = 0; index < count; ++index)
        value = builder.CreateInsertElement(
            value, count > 1 ? builder.CreateExtractElement(piece, index) : piece, first + index);
    }
    value = builder.CreateBitCast(value, bitsOf(leaf, layout));
    value = leaf->isIntegerTy() ? builder.CreateTrunc(value, leaf)
                                : builder.CreateBitOrPointerCast(value, leaf);
    result = indices.empty() ? value : builder.CreateInsertValue(result, value, indices);
  });
  return result;
}

void Storage::store(IRBuilderBase &builder, const Spot &spot, Value *whole) {
  const DataLayout &layout = builder.GetInsertBlock()->getDataLayout();
  forEachLeaf(
      whole->getType(), layout, [&](Type *leaf, ArrayRef<unsigned> indices, unsigned offset) {
        Pieces pieces = cut(spot, offset, leaf, layout);
        Value *value = indices.empty() ? whole : builder.CreateExtractValue(whole, indices);
        value = leaf->isIntegerTy() ? builder.CreateZExt(value, bitsOf(leaf, layout))
                                    : builder.CreateBitOrPointerCast(value, bitsOf(leaf, layout));
        value = builder.CreateBitCast(value, pieces.type);
        for (auto [at, first, count] : pieces.runs)
          write(builder, spot, at,
                count > 1
                    ? builder.CreateShuffleVector(value, createSequentialMask(first, count, 0))
                    : builder.CreateExtractElement(value, first));
      });
}

std::unique_ptr<Storage> makeRegisters(const Web &web) { return std::make_unique<Registers>(web); }

std::unique_ptr<Storage> makeLds(LdsSlot slot, std::function<Value *(Function &)> laneBase) {
  return std::make_unique<Lds>(slot, std::move(laneBase));
}

} // namespace restep::passes
