// A function's instructions as they will be once its edits are made, read along its control flow.
#pragma once

#include "rules/edits.h"

#include <map>

namespace restep::hazards {

using analysis::Pos;

/// The `step`th instruction of those that stand for the old one at `at`.
struct Cursor {
  Pos at = 0;
  uint32_t step = 0;

  auto operator<=>(const Cursor &) const = default;
};

class Stream {
public:
  /// Without edits it reads the code as it is, and follows jumps into other functions.
  Stream(const analysis::Program &program, const analysis::Function &function,
         const rules::Edits *edits)
      : program(program), function(function), edits(edits) {}

  isa::Inst operator[](Cursor cursor) const;
  /// Appends the instructions that may run next. Returns false if one of them is out of sight.
  bool successors(Cursor cursor, llvm::SmallVectorImpl<Cursor> &next) const;
  /// Every matrix product, in order of position.
  std::vector<Cursor> products() const;
  bool isEdited() const { return edits; }
  bool holds(Cursor cursor) const {
    return cursor.at >= function.begin && cursor.at < function.end;
  }

private:
  const rules::Edit *editAt(Pos at) const;

  const analysis::Program &program;
  const analysis::Function &function;
  const rules::Edits *edits;
};

/// What has to go in front of one instruction.
struct Padding {
  unsigned nops = 0;
  bool waitsForResults = false;
};
using Paddings = std::map<Cursor, Padding>;

/// `edits` with `paddings` made part of them.
rules::Edits withPaddings(const rules::Edits &edits, const Paddings &paddings);

} // namespace restep::hazards
