#include "checker/emulator/trace.h"

#include "checker/emulator/footprint.h"
#include "support/text.h"

#include <llvm/Support/Format.h>

namespace restep::emulator {
namespace {

/// One value if every lane has it.
void printLanes(llvm::raw_ostream &out, const Lanes &lanes) {
  if (llvm::all_equal(lanes)) {
    out << llvm::format_hex(lanes[0], 10);
    return;
  }
  for (unsigned lane = 0; lane < waveSize; ++lane)
    out << (lane ? ' ' : '[') << llvm::format_hex_no_prefix(lanes[lane], 8);
  out << ']';
}

} // namespace

void printStep(llvm::raw_ostream &out, const WaveId &id, const Place &place,
               const mc::Instruction &instruction, const Wave &wave, unsigned banks) {
  out << llvm::formatv("{0},{1},{2}/{3} {4}+{5:x}: {6}", id.workgroup[0], id.workgroup[1],
                       id.workgroup[2], id.wave, printable(place.function), place.offset,
                       place.instruction);
  const char *separator = "  ; ";
  auto start = [&](unsigned number) -> llvm::raw_ostream & {
    return out << std::exchange(separator, " ") << Footprint::nameOf(number) << '=';
  };
  for (const mc::Operand &operand : instruction.operands) {
    unsigned first = operand.physical(banks);
    for (unsigned number = first; operand.written && number < first + operand.dwords; ++number) {
      if (operand.kind == mc::Kind::vgpr && number < wave.vgprs.size())
        printLanes(start(Footprint::firstVgpr + number), wave.vgprs[number]);
      else if (operand.kind == mc::Kind::sgpr && number < wave.sgprs.size())
        start(number) << llvm::format_hex(wave.sgprs[number], 10);
    }
  }
  if (instruction.writesScc)
    start(Footprint::scc) << int{wave.scc};
  out << '\n';
}

} // namespace restep::emulator
