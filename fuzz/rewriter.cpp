// Targets for machine code: the two decoders, the whole rewrite, and the verifier.
#include "target.h"

#include "checker/decode/decoder.h"
#include "checker/verify/changes.h"
#include "checker/verify/verify.h"
#include "rewriter/errata/apply.h"
#include "rewriter/isa/instruction.h"
#include "rewriter/isa/sweep.h"
#include "rewriter/rewrite.h"
#include "support/input_file.h"

namespace restep::fuzz {
namespace {

void decodeWords(Bytes input) {
  static mc::Decoder decoder;
  ByteVector notes(input.size() / 4);
  isa::sweep(input.data(), notes.size(), notes.size(), errata::watchlist(), notes.data());
  while (input.size() >= 4) {
    isa::Inst ours = isa::decode(input.data(), input.size() / 4);
    Bytes own = Bytes(notes).take_back(input.size() / 4).take_front(ours.size);
    require(own[0] && llvm::count(own, 0) == ours.size - 1, "the sweep finds the same starts");
    require(ours.size >= 1 && ours.size <= input.size() / 4, "an instruction lies in its input");
    mc::Instruction theirs;
    bool known = decoder.decode(input, theirs);
    require(!decoder.text(theirs).empty(), "any word can be shown");
    if (ours.op != isa::Op::invalid) {
      require(!known || theirs.size == 4 * ours.size, "the scanner and LLVM agree on a length");
      isa::Uses uses(ours);
    }
    input = input.drop_front(4 * ours.size);
  }
}

void rewriteAndCheck(Bytes input, rewrite::Options options) {
  options.checksInvariants = true;
  accepted(rewrite::checkObject(input, options));
  for (std::optional<rewrite::Layout> layout :
       {std::optional<rewrite::Layout>(), {rewrite::Layout::preserve}}) {
    options.layout = layout;
    Expected<rewrite::Rewritten> result = rewrite::rewriteObject(input, options);
    if (!result) {
      std::string cause = takeFailure(result.takeError()).message();
      require(!StringRef(cause).contains("a fault in restep"), "every stage keeps its invariants");
      continue;
    }
    ByteVector output = result->output ? result->output->toBytes() : input.vec();
    require(require(rewrite::checkObject(output, options), "an output can be checked").safe(),
            "an output passes the check");
    require(!require(rewrite::rewriteObject(output, options), "an output is accepted").output,
            "a second rewrite changes nothing");
  }
}

void rewriteObject(Bytes input) {
  if (!wholeObject(input).empty())
    rewriteAndCheck(input, {});
}

/// The kernel in kernel.s with `input` as its code, so that no mutation is spent on ELF.
ByteVector kernelOf(Bytes input) {
  static InputFile blank = require(InputFile::open(BLANK_KERNEL), "the blank kernel is built");
  static Bytes text = sectionOf(blank.bytes(), ".text");
  ByteVector file = blank.bytes().vec();
  Bytes code = input.take_front(std::min(input.size(), text.size() / 2) / 4 * 4);
  std::ranges::copy(code, &file[text.data() - blank.bytes().data()]);
  return file;
}

/// A length that is not whole words turns on the other options.
void rewriteKernel(Bytes input) {
  rewrite::Options options;
  if (input.size() & 1)
    options.e5m3 = E5m3Reading::clamp;
  if (input.size() & 2)
    for (const rules::RuleInfo &info : rules::allRules())
      options.rules.set(info.rule, info.mode != rules::Mode::warning);
  rewriteAndCheck(kernelOf(input), options);
}

/// Compares a kernel with itself, with its rewrite, and with the kernel of its second half.
void verifyKernel(Bytes input) {
  ByteVector file = kernelOf(input);
  for (const verify::Finding &finding :
       require(verify::verifyObject(file, file), "a kernel can be verified").findings)
    require(finding.verdict != verify::Verdict::differs ||
                finding.check == verify::Check::trigger || finding.check == verify::Check::hazard,
            "a kernel differs from itself only in what A0 gets wrong");
  std::vector<ByteVector> outputs = {kernelOf(input.drop_front(input.size() / 8 * 4))};
  if (std::optional<rewrite::Rewritten> result = accepted(rewrite::rewriteObject(file, {}));
      result && result->output)
    outputs.push_back(result->output->toBytes());
  for (Bytes output : outputs) {
    require(verify::verifyObject(file, output), "any two kernels can be compared");
    require(verify::findChanges(file, output), "their changes can be listed");
  }
}

Bytes codeOf(Bytes file) { return sectionOf(file, ".text").take_front(1024); }

constexpr Target targets[] = {{"scanner", decodeWords, codeOf},
                              {"kernel", rewriteKernel, codeOf},
                              {"rewrite", rewriteObject, wholeObject},
                              {"verify", verifyKernel, codeOf}};

} // namespace

ArrayRef<Target> rewriterTargets() { return targets; }

} // namespace restep::fuzz
