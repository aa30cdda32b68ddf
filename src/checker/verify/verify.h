// Does an output on A0 do what its input does on B0?
//
// The verifier sees two files and nothing else. It shares no code with the rewriter, so that a
// mistake has to be made twice before it goes unnoticed.
#pragma once

#include "support/bytes.h"
#include "support/e5m3.h"
#include "support/error.h"
#include "target/rules.h"

namespace restep::verify {

class Solver;

struct Options {
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  unsigned jobs = 1; ///< For several objects. 0: one for each core.
  /// Decides the replacements that simplifying does not. Without one they are tested.
  const Solver *solver = nullptr;
  /// The rewrite was told to leave these alone, so their sites may remain.
  rules::RuleSet skippedRules;
  /// Every address that can be seen must keep its bits, and every entry that a pointer may lead to
  /// its address. An output that says which restep wrote it is held to this anyway.
  bool pinsEntries = false;
};

enum class Verdict { same, differs, undecided };

/// The part of the claim that a finding is about.
enum class Check {
  loader,      ///< The output breaks a rule of the loader.
  data,        ///< A datum, descriptor or metadata entry changed.
  address,     ///< A branch, computed address, symbol, relocation or entry leads elsewhere.
  code,        ///< An instruction has no counterpart, or cannot be read.
  trigger,     ///< The output still holds something that A0 gets wrong.
  resources,   ///< A register or byte of scratch is used but not declared.
  replacement, ///< Executing a replacement leaves another state than the original does.
  hazard,      ///< An edit leaves out a wait or a gap.
};

/// A difference, or a question that could not be decided. Its text may come from the inputs.
struct Finding {
  Check check = Check::code;
  /// A difference or an open question; never `same`.
  Verdict verdict = Verdict::differs;
  std::string cause;
  /// The function and offset in the input, with the instruction and rule, where there is one.
  std::optional<Place> place;
  std::optional<uint64_t> inputAddress, outputAddress;
  /// A starting state that shows the difference, such as "exec=0x0000ffff scc=1 v3[4]=0x7f800000".
  std::string state;

  /// All of the above on one line. Escape it for a terminal.
  std::string message() const;
};

struct Result {
  /// `differs` if any finding does, else `undecided` if there is any, else `same`.
  Verdict verdict = Verdict::same;
  std::vector<Finding> findings; ///< By input address.

  uint64_t instructions = 0; ///< Kept instructions that were matched.
  uint64_t replacements = 0; ///< Places where the code differs by more than waits and jumps.
  /// Of the changed stretches of code that compute something, those that are right for every
  /// starting state, and those that were only seen to be right for some.
  uint64_t proved = 0, tested = 0;
  uint64_t executions = 0; ///< States on which a replacement and its original were compared.
};

/// "same", "differs" or "undecided".
StringRef nameOf(Verdict verdict);
/// The enumerator's name.
StringRef nameOf(Check check);

/// Compares two gfx1250 code objects, linked or relocatable. It fails only if `input` is
/// malformed, or `output` is no ELF file for a GPU. It is thread-safe and prints nothing.
Expected<Result> verifyObject(Bytes input, Bytes output, const Options &options = {});

} // namespace restep::verify
