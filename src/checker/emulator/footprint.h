// What hazards need to know of an instruction: its unit, registers, counters and waits.
//
// Much of it follows from the mnemonic, which is too slow to consult at every step.
#pragma once

#include "checker/decode/instruction.h"

#include <string>

namespace restep::emulator {

struct Footprint {
  explicit Footprint(const mc::Instruction &instruction);

  enum class Unit : uint8_t { salu, valu, smem, vmem, lds, tensor };
  /// Hardware's counters, and those that `s_wait_alu` waits on.
  enum Counter : uint8_t {
    loadcnt,
    dscnt,
    storecnt,
    asynccnt,
    kmcnt,
    xcnt,
    vmVsrc,
    vaVdst,
    counterCount
  };
  enum class Event : uint8_t {
    none,
    vectorNop,
    modeWrite,
    bankSwitch,
    barrierWait,
    clause,
    tablePermute
  };

  /// SGPRs are numbered by operand code, with SCC in the place of null. VGPRs follow.
  static constexpr unsigned scc = mc::code::null, firstVgpr = 128;
  static std::string nameOf(unsigned number);
  struct Registers {
    uint16_t first;
    uint8_t count;
    mc::Bank bank;
    bool isMatrixInput;         ///< A, B or the sparse index.
    bool isAccumulator = false; ///< C.
    bool isOfSecond = false;    ///< Of the second operation of a VOPD.
  };
  struct Wait {
    Counter counter;
    uint8_t outstanding;
  };

  Unit unit = Unit::salu;
  Event event = Event::none;
  llvm::SmallVector<Registers, 4> reads;
  llvm::SmallVector<Registers, 2> writes;
  llvm::SmallVector<Wait, 2> waits;
  llvm::SmallVector<Counter, 2> countedBy;
  /// How much it adds to `va_vdst`.
  uint8_t valuCount = 0;
  /// The VALU slots that must follow a WMMA before its registers are touched.
  uint8_t gapOnB0 = 0, gapOnA0 = 0;
  uint8_t clauseLength = 0;
  bool finishesLateOnA0 = false;
  bool fitsAnyClause = false; ///< A wait, a hint or a bank switch.
  bool isWideDual = false;    ///< A VOPD3 whose first operation has 64 bits.
  bool isPrefetch = false, isAsync = false, isDual = false;
};

} // namespace restep::emulator
