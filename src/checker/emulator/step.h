// Executing one instruction on one wave.
//
//   Operation operation(instruction);             // once for each instruction
//   std::optional<Fault> fault = step(operation, wave, memory, {Stepping::a0});
//
// Every instruction completes at once, so waits do nothing here. Whether hardware would have needed
// one is a separate question, which hazards.h answers.
#pragma once

#include "checker/emulator/fault.h"
#include "checker/emulator/memory.h"
#include "checker/emulator/wave.h"
#include "support/e5m3.h"

namespace restep::emulator {

class Barriers;
struct Erratum;
struct Semantics;

enum class Stepping : uint8_t { a0, b0 };

struct Machine {
  Stepping stepping = Stepping::b0;
  E5m3Reading e5m3 = E5m3Reading::magnitude;
};

/// An instruction with its semantics looked up. Threads may share one.
class Operation {
public:
  explicit Operation(mc::Instruction decoded);

  bool isImplemented() const { return semantics; }
  /// An operand that the instruction lacks is null.
  const mc::Operand &operand(mc::Role role, unsigned part = 0) const {
    return operands[slots[part][static_cast<unsigned>(role)]];
  }
  bool has(mc::Role role) const { return slots[0][static_cast<unsigned>(role)]; }

  mc::Instruction instruction;
  const Semantics *semantics = nullptr;
  const Semantics *secondSemantics = nullptr; ///< Of a VOPD.
  /// Set if it is wrong on A0, at least in some state.
  const Erratum *erratum = nullptr;
  /// One past the highest VGPR that it names while all banks are 0.
  uint16_t vgprLimit = 0;

private:
  llvm::SmallVector<mc::Operand, 7> operands;
  uint8_t slots[2][static_cast<unsigned>(mc::Role::implied) + 1] = {};
};

/// Executes `operation` as the instruction at `wave.pc`, and moves `pc` on. After a fault the wave
/// is undefined. Without `barriers` the wave is alone in its workgroup, so barriers do nothing.
std::optional<Fault> step(const Operation &operation, Wave &wave, Memory &memory,
                          const Machine &machine, Barriers *barriers = nullptr);

} // namespace restep::emulator
