// What cluster and tensor loads share: a 16-bit multicast mask, which must be zero on A0.
#pragma once

#include "rewriter/errata/erratum.h"

namespace restep::errata {

/// The SGPR whose low half is the mask.
Operand maskOf(const Inst &load);

/// Whether the write at `at` leaves a mask zero, for some reason that only the caller knows.
using ClearTest = bool (*)(const analysis::Text &text, Pos at);

/// A write that may leave bits in the low half of an SGPR. Where that is not known, `at` is noPos.
struct MaskSource {
  Pos at = analysis::noPos;
  Operand sgpr;
};

/// Follows masks backwards, through joins, copies and whatever keeps a low half zero.
class MaskSources {
public:
  /// Without `followsCopies`, a write from another SGPR is a source too.
  MaskSources(const analysis::Program &program, bool followsCopies, ClearTest clears = nullptr)
      : program(program), followsCopies(followsCopies), clears(clears) {}

  /// Calls `visit` with each source of a load's mask, until it returns false. Returns false if it
  /// did.
  bool forEach(Pos load, llvm::function_ref<bool(const MaskSource &)> visit);

private:
  const analysis::Program &program;
  bool followsCopies;
  ClearTest clears;
  /// Registers, each before an instruction, all of whose sources `visit` has taken.
  llvm::DenseSet<std::tuple<BlockId, Pos, unsigned>> passed;
};

/// Drops the loads whose masks are clear on every path.
void keepUncleared(const analysis::Program &program, std::vector<Pos> &loads,
                   ClearTest clears = nullptr);

/// Runs a tensor load after `clear(site, mask)`, and restores the mask if it is live.
Error withTensorMask(Replacement &site, void (*clear)(Replacement &, const Operand &mask));

} // namespace restep::errata
