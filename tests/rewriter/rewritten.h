// Rewriting a test kernel, and running it before and after.
#pragma once

#include "harness/emulate.h"
#include "harness/toolchain.h"
#include "rewriter/rewrite.h"

#include <gmock/gmock.h>

namespace restep::testing {

using rewrite::Layout;
using ::testing::HasSubstr;
using ::testing::Not;

struct Case {
  std::string body;
  KernelShape shape;
  std::string after;
  /// Sets registers that the body does not. Every other one holds a pattern.
  std::function<void(emulator::Wave &)> prepare;
  rewrite::Options options;
};

struct Outcomes {
  ByteVector input, output;
  rewrite::Rewritten rewritten;
  Emulation before, after;

  /// How often this text occurs in the output's disassembly.
  size_t count(StringRef text) const { return StringRef(disassemble(output)).count(text); }
  const rewrite::FunctionCost &cost() const { return rewritten.costs.functions.at(0); }
};

ByteVector assembleCase(const Case &test);
Emulation runPatterned(Bytes object, const Case &test, emulator::Stepping stepping);

/// Rewrites `input`, and expects that `check` and `verify` pass, that a second pass changes
/// nothing, and that on A0 the output leaves the LDS that the input leaves on B0.
Outcomes expectSameObject(ByteVector input, const Case &test);
Outcomes expectSame(const Case &test);
/// The same in both layouts. Returns the outcomes of relocate.
Outcomes expectSameInBothLayouts(Case test);
/// The message of the refusal, or nothing.
std::string refusalOf(const Case &test);

/// Assembly that stores registers where expectSame() compares them. It needs the work-item id in
/// v0 and all banks 0, and keeps every register but VCC, SCC and v0.
std::string keep(const std::vector<std::string> &vgprs);
std::string keepVgprs(unsigned first, unsigned end);
/// Folds SGPRs and VCC into v1.
std::string keepSgprs(unsigned first, unsigned end);
/// Instructions that do nothing, and take this many bytes.
std::string filler(unsigned bytes);
std::string function(const std::string &name, const std::string &body);
/// Puts the address of `label` in s[first:first+1].
std::string addressOf(const std::string &label, unsigned first);

/// A site that grows, reads v0 and writes v2 and v3.
inline const std::string growingSite = "v_lshlrev_b32 v1, 2, v0\n"
                                       "ds_load_2addr_b32 v[2:3], v1 offset0:1 offset1:3\n"
                                       "s_wait_dscnt 0\n";

} // namespace restep::testing
