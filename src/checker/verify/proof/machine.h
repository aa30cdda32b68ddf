// A wave whose registers hold terms.
//
// It knows the instructions that replacements are made of. Any other is a function of its sources
// about which nothing is known, so that it can be kept or moved, but not changed.
#pragma once

#include "checker/verify/graph/code.h"
#include "checker/verify/proof/effects.h"
#include "support/e5m3.h"

#include <llvm/ADT/MapVector.h>

namespace restep::verify {

/// The kinds of result in which any NaN is as good as another.
enum class Real : uint8_t { no, f32, f16 };
Real realResultOf(const Instruction &instruction);

class Machine {
public:
  /// The banks of `mode` must be known. Only with `allLanes` is anything known of EXEC.
  Machine(Terms &terms, Effects &effects, Mode mode, bool allLanes, E5m3Reading e5m3);

  enum class Trouble : uint8_t {
    none,
    added,       ///< It has an effect that the original lacks.
    unknownBank, ///< The banks that it needs are no constants.
    unconfirmed, ///< What it does is not known.
  };
  /// A far jump stands only for what it does to its register pair.
  Trouble execute(const Node &node, size_t index);

  Term read(Register name) const;
  /// 1 in the lanes that EXEC has on, and otherwise 0.
  Term active() const { return bitOfLane(read(mc::code::exec)); }

  llvm::SmallMapVector<Register, Term, 16> written;
  Term banks, floats, otherMode; ///< The parts of MODE.
  SpillRange spills;

private:
  using Role = mc::Role;
  using Sources = std::array<Term, 3>;

  Term lane() const { return terms(Op::lane); }
  Term bitOfLane(Term mask) const;
  Term saturates() const { return otherMode >> 23u & 1u; }
  const mc::Operand &operand(Role role) const;
  Register nameOf(const mc::Operand &named, unsigned dword = 0) const;
  /// In all lanes.
  Term whole(const mc::Operand &source, unsigned dword = 0) const;
  /// In the lanes that get a result.
  Term source(Role role, unsigned dword = 0) const;
  void write(Role role, Term value, unsigned dword = 0);

  // machine.cpp
  bool executeScalar();
  bool executeModeAccess();
  bool executeLds();
  bool executeSpill();
  void executeInGeneral();
  Operation operationInGeneral() const;
  // vector_terms.cpp
  bool executeVector();
  bool executeAcrossLanes();
  bool executeCompare(const Sources &sources);
  std::optional<Term> computeWord(const Sources &sources);
  std::optional<Term> computeFloat(const Sources &sources);
  std::optional<Term> convert(const Sources &sources);
  Term withSign(Term value, unsigned index, uint32_t sign = 0x8000'0000) const;
  // matrix_terms.cpp
  bool executeMatrix();

  Terms &terms;
  Effects &effects;
  E5m3Reading e5m3;
  bool allLanes;
  llvm::SmallDenseMap<uint32_t, Term, 4> slots; ///< Of spills, by offset.
  // The instruction in hand.
  const Node *node = nullptr;
  mc::Instruction instruction;
  size_t step = 0;
  Term enabled;
  Trouble trouble = Trouble::none;
};

/// 1 if the bits are those of a NaN.
Term isNan(Term bits, Real real = Real::f32);
/// The f32 that the low half of `bits` stands for.
Term widened(Terms &terms, Term bits);

} // namespace restep::verify
