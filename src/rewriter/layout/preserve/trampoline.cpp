#include "rewriter/layout/preserve/trampoline.h"

namespace restep::layout {
namespace {

using isa::Class;
using isa::Inst;

class Builder {
public:
  Builder(const Job &job, uint64_t address, JumpMaker jump)
      : job(job), text(job.program.text), graph(job.program.graph), address(address), jump(jump) {}

  std::optional<Trampoline> build(Region region) {
    const edit::Function &edited = job.functions[job.program.functionIndexAt(region.begin)];

    for (Pos at = region.begin; at < region.end;) {
      Inst inst = text.decode(at);
      uint64_t start = here();
      const edit::Edit *edit = edited.editAt(at);
      if (edit)
        for (const Inst &added : edited.codeOf(*edit))
          append(result.words, added);
      if ((!edit || !edit->replacedWords) && !move(inst, at))
        return std::nullopt;

      const analysis::Block &block = graph[graph.blockAt(at)];
      uint64_t old = text.addressOf(at);
      at += inst.size;
      if (at == region.end && !close(block, at))
        return std::nullopt;
      result.detours.push_back({old, start, inst.size * 4U, static_cast<uint32_t>(here() - start)});
    }
    return std::move(result);
  }

private:
  uint64_t here() const { return address + result.words.size() * 4; }

  bool addJump(Pos to) {
    std::optional<Words> words =
        to == analysis::noPos ? std::nullopt : jump(here(), to, result.addedJumps);
    if (words)
      result.words.append(*words);
    return words.has_value();
  }

  /// Ends the trampoline, whose region ends at `end` in `block`.
  bool close(const analysis::Block &block, Pos end) {
    if (end < block.end || block.fallsThrough)
      return addJump(end);
    // Only what follows a trap or a call shows that it ends a path, and here that would be another
    // trampoline.
    if (block.exit == Class::trap || block.calls())
      result.words.push_back(isa::codeEndWord);
    return true;
  }

  bool move(const Inst &inst, Pos at) {
    if (text.relocationIn(at, at + inst.size))
      return false;
    switch (inst.info().kind) {
    case Class::branch:
    case Class::addPc: --result.addedJumps; return addJump(targetOf(at));
    case Class::conditionalBranch: return moveConditionalBranch(inst, targetOf(at));
    case Class::getPc:
      append(result.words, inst);
      append(result.words, isa::addToPair(inst.operand(0), text.addressOf(at) + 4 - here()));
      ++result.addedJumps;
      return true;
    case Class::call:
    case Class::indirectCall: return moveCall(inst, at);
    default: append(result.words, inst); return true;
    }
  }

  Pos targetOf(Pos at) const { return text.eventsIn(at, at + 1)[0].target; }

  bool moveConditionalBranch(const Inst &inst, Pos target) {
    if (target == analysis::noPos)
      return false;
    if (int64_t distance = text.addressOf(target) - (here() + 4); isa::branchReaches(distance)) {
      append(result.words, isa::branch(inst.op, distance));
      return true;
    }
    size_t skip = result.words.size();
    result.words.emplace_back();
    if (!addJump(target))
      return false;
    result.words[skip] =
        isa::branch(isa::oppositeBranch(inst.op), (result.words.size() - skip - 1) * 4).words[0];
    return true;
  }

  /// The callee returns to the trampoline, which is wrong if anything computes with that address.
  bool moveCall(Inst inst, Pos at) {
    if (job.program.immovable ||
        (inst.op == isa::Op::s_call_i64 && targetOf(at) == analysis::noPos))
      return false;
    if (inst.op == isa::Op::s_call_i64) {
      uint64_t callee = text.addressOf(targetOf(at));
      if (!isa::branchReaches(callee - (here() + 4))) {
        result.words.append(FarJump{inst.operand(0), {}, true}.encode(here(), callee));
        result.addedJumps += 2;
        return inst.operand(0).isScalarRegister();
      }
      inst.setBits(0, 16, (callee - (here() + 4)) / 4);
    }
    append(result.words, inst);
    return true;
  }

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  uint64_t address;
  JumpMaker jump;
  Trampoline result;
};

} // namespace

std::optional<Trampoline> buildTrampoline(const Job &job, Region region, uint64_t address,
                                          JumpMaker jump) {
  return Builder(job, address, jump).build(region);
}

} // namespace restep::layout
