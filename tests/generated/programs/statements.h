// The grammar of generated programs: one pattern for each kind of statement.
//
// A pattern is source text with these placeholders:
//
//   $e      an expression that differs between lanes     $u      one that is the same in a wave
//   $(N)    a number below N                             ${x|y}  one of the choices
//   $#      a number that makes this statement's names unique
//   $F      a function for the lanes that are active     $f      one that any lanes may call
//   $B      a block for the lanes that are active        $b      one that any lanes may run
//   $P      a block that runs while many VGPRs are in use
#pragma once

#include <llvm/ADT/ArrayRef.h>

namespace restep::testing {

enum Needs : uint8_t {
  nothing = 0,
  wholeWave = 1, ///< It reads other lanes, so all must be active.
  hip = 2,
  nesting = 4, ///< It holds blocks, so it cannot be the innermost statement.
  callees = 8,
  rarity = 16, ///< It is slow to build, and few programs have one.
};

struct Statement {
  unsigned weight;
  unsigned needs;
  const char *text;
  const char *declarations = ""; ///< Go before the function.
  unsigned repeats = 1;          ///< How often it may run each of its blocks and callees.
};

/// Those that hold the trigger of a rule, or an instruction that is easy to get wrong beside one.
llvm::ArrayRef<Statement> siteStatements();
/// Branches, calls, and addresses of code and data.
llvm::ArrayRef<Statement> structureStatements();

} // namespace restep::testing
