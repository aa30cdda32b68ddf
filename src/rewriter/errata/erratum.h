// What every erratum's file says of it. Each such file is named as its rule is, and knows nothing
// of ELF or of where code will go. target/rules.def lists them.
#pragma once

#include "rewriter/edit/replacement.h"
#include "rewriter/errata/list.h"

namespace restep::errata {

using analysis::BlockId;
using analysis::Pos;
using edit::Replacement;
using isa::imm;
using isa::Inst;
using isa::Op;
using isa::Operand;
using rules::Consequence;
using rules::Mode;
using rules::Rule;

/// An instruction that the scan stopped at.
struct Candidate {
  const analysis::Program &program;
  const edit::Settings &settings;
  Pos at;
  Inst inst;
};

struct Erratum {
  rules::RuleInfo info;

  /// What the scan stops at.
  ArrayRef<Op> opcodes;
  /// It also stops at each 64-bit read of the flat scratch base, whatever the opcode.
  bool watchesScratchBase = false;

  /// Which of those are sites. Without either of these, all are.
  bool (*triggers)(const Candidate &) = nullptr;
  /// For a trigger that judges a function's candidates together: drops those that are no sites.
  void (*filter)(edit::Pass &, std::vector<Pos> &candidates) = nullptr;
  /// Whether a kernel's entry is a site.
  bool (*triggersAtEntry)(const analysis::Program &, const analysis::CodeSymbol &kernel) = nullptr;
  /// What to tell the user about a candidate, if anything. It is asked even if the rule is off.
  const char *(*warns)(const Candidate &) = nullptr;

  /// Emits the code for one site.
  Error (*replace)(Replacement &) = nullptr;
  /// For a rule about sequences, which edits can make and break. The pipeline runs it after every
  /// replacement is made, and it records its own sites.
  Error (*pass)(edit::Pass &) = nullptr;
};

/// The trigger of a rule that watches opcodes only to warn of them.
inline bool never(const Candidate &) { return false; }

#define RULE(id, name) extern const Erratum id;
#include "target/rules.def"
#undef RULE

const Erratum &of(Rule rule);

} // namespace restep::errata
