// What the families of instructions have in common: the state they act on, and their table.
#pragma once

#include "checker/emulator/step.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/Twine.h>

namespace restep::emulator {

using llvm::Twine;
using mc::Operand;
using mc::Role;

/// One execution of one instruction.
struct Context {
  const Operation &operation;
  const mc::Instruction &instruction;
  Wave &wave;
  Memory &memory;
  const Machine &machine;
  Barriers *barriers;
  uint64_t nextPc;
  /// The lanes that get a result: EXEC, less those that DPP turns off.
  uint32_t enabled;
  std::optional<Fault> &fault;

  const Operand &operand(Role role, unsigned part = 0) const {
    return operation.operand(role, part);
  }

  /// Anything but a VGPR, up to 64 bits of it. A 32-bit literal is zero-extended.
  uint64_t scalar(const Operand &source) const;
  uint64_t scalar(Role role) const { return scalar(operand(role)); }
  /// Dword `index` of a group of SGPRs, or 0 if the operand is null.
  uint32_t sgpr(const Operand &group, unsigned index) const;
  void setSgpr(const Operand &group, unsigned index, uint32_t value);
  void setScalar(const Operand &target, uint64_t value);

  /// The first register of a VGPR operand. The others follow it.
  Lanes *vgprs(const Operand &named) const { return &wave.vgprs[named.physical(wave.banks())]; }
  Lanes *vgprs(Role role) const { return vgprs(operand(role)); }
  /// The register `offset` past a VGPR operand. If the wave lacks it, this faults and gives null.
  Lanes *indexedVgpr(const Operand &base, unsigned offset);

  /// Only the first fault counts.
  void fail(FaultKind kind, const Twine &cause, StringRef rule = "");
};

struct Semantics {
  virtual ~Semantics() = default;
  virtual void execute(Context &context) const = 0;
};

/// Semantics by mnemonic.
class Table {
public:
  void add(const Twine &mnemonic, std::unique_ptr<Semantics> semantics);
  void add(const Twine &mnemonic, void (*execute)(Context &));
  template <typename T, typename... Args> void add(const Twine &mnemonic, const Args &...args) {
    add(mnemonic, std::unique_ptr<Semantics>(new T(args...)));
  }
  /// Instructions with no effect that the emulator models.
  void ignore(std::initializer_list<const char *> mnemonics);

  const Semantics *find(StringRef mnemonic) const;

private:
  llvm::StringMap<std::unique_ptr<Semantics>> entries;
};

// The files of families/.
void addCompares(Table &table);
void addControl(Table &table);
void addConversions(Table &table);
void addCrossLane(Table &table);
void addDivision(Table &table);
void addFloating(Table &table);
void addIntegers(Table &table);
void addLds(Table &table);
void addLoadsAndStores(Table &table);
void addAtomics(Table &table);
void addMatrices(Table &table);
void addNarrowFloats(Table &table);
void addScalars(Table &table);
void addTensors(Table &table);

constexpr uint64_t lowBits(unsigned count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
constexpr uint64_t join(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

/// `count` bits, at most 64, from bit `first` of a little-endian string of dwords.
uint64_t bitsOf(const uint32_t *words, unsigned first, unsigned count);
/// Ors `count` bits, at most 32, into such a string.
void putBits(uint32_t *words, unsigned first, unsigned count, uint32_t value);

/// Calls `visit` with the number of each lane in `mask`, lowest first.
template <typename Visit> void forEachLane(uint32_t mask, Visit visit) {
  for (; mask; mask &= mask - 1)
    visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Copies the lanes in `mask`.
inline void merge(Lanes &target, const Lanes &values, uint32_t mask) {
  if (mask == allLanes)
    target = values;
  else
    forEachLane(mask, [&](unsigned lane) { target[lane] = values[lane]; });
}
/// Writes the low halves of `values` to one half of the enabled lanes of `target`.
void mergeHalf(Lanes &target, const Lanes &values, bool high, uint32_t enabled);
/// One half of each lane, zero-extended.
Lanes halves(Lanes values, bool high);

} // namespace restep::emulator
