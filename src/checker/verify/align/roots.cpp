#include "checker/verify/align/addresses.h"

#include <llvm/BinaryFormat/ELF.h>

#include <map>

namespace restep::verify {
namespace {

using namespace llvm::ELF;
using object::Relocation;
using object::Symbol;

/// The instruction that holds the byte at `address`.
Pos instructionAround(const Program &program, uint64_t address) {
  Pos word = program.code.find(address & ~uint64_t{3});
  Pos at =
      word == noPos ? noPos : program.walk.starts.previous(word - std::min(word, 3u), word + 1);
  return at != noPos && at + program.code.instructionAt(at)->words > word ? at : noPos;
}

/// These refer to the note and the dynamic section, which move when they grow.
bool mayMove(const object::Section *section) {
  return section && (section->type == SHT_NOTE || section->type == SHT_DYNAMIC);
}

/// The ones that matter, and that Code has not already applied.
std::vector<const Relocation *> openRelocations(const Program &program) {
  std::vector<const Relocation *> open;
  for (const Relocation &relocation : program.object.relocations) {
    bool isApplied = program.object.relocatable && isPcRelative(relocation) &&
                     program.code.contains(relocation.address);
    if (!isApplied && !describesFrame(program.object, relocation))
      open.push_back(&relocation);
  }
  return open;
}

} // namespace

Bytes bytesAt(const Program &program, uint64_t address, uint64_t size) {
  const object::Section *section = program.object.sectionAt(address);
  if (!section || section->bytes.empty())
    return {};
  return section->bytes.drop_front(address - section->address).take_front(size);
}

void Pointers::add(uint64_t before, uint64_t after, Pair from, Findings &findings) {
  if (uint64_t known = values.try_emplace(before, after).first->second; known != after)
    findings.differs(Check::address, from, "pointers that were all {0:x} are now {1:x} and {2:x}",
                     before, known, after);
}

void Roots::require() {
  std::map<uint64_t, uint64_t> entryOf;
  for (const object::Kernel &kernel : output.object.kernels)
    entryOf[kernel.descriptorAddress] = kernel.entry;
  for (const object::Kernel &kernel : input.object.kernels) {
    if (auto entry = entryOf.find(kernel.descriptorAddress); entry != entryOf.end())
      aligner.require(kernel.entry, entry->second, {}, "the entry of " + kernel.name);
    else
      findings.differs(Check::loader, {}, "kernel {0} is missing", kernel.name);
  }
  compareSymbols(input.object.symbols, output.object.symbols);
  compareSymbols(input.object.dynamicSymbols, output.object.dynamicSymbols);
  compareRelocations();
}

/// The output has the same symbols in the same order, and may have more that are local.
void Roots::compareSymbols(ArrayRef<Symbol> before, ArrayRef<Symbol> after) {
  for (const Symbol &symbol : after) {
    if (!before.empty() && before.front().name == symbol.name)
      compareSymbol(before.consume_front(), symbol);
    else if (symbol.binding != STB_LOCAL)
      return void(
          findings.differs(Check::loader, {}, "symbol {0} is new or out of order", symbol.name));
  }
  if (!before.empty())
    findings.differs(Check::address, {}, "symbol {0} is missing", before.front().name);
}

void Roots::compareSymbol(const Symbol &before, const Symbol &after) {
  auto defined = [](const Symbol &symbol) {
    return symbol.section != SHN_UNDEF && symbol.section < SHN_LORESERVE;
  };
  const object::Section *section =
      defined(before) ? &input.object.sections[before.section] : nullptr;
  // Debug information may be dropped.
  if (section &&
      (!section->isAllocated() || (section->isUnwindTable() && before.type != STT_OBJECT)))
    return;
  if (before.type != after.type || before.binding != after.binding ||
      before.visibility != after.visibility || defined(before) != defined(after))
    return void(findings.differs(Check::address, {}, "symbol {0} is of another kind", before.name));
  if (!section || !section->isCode()) {
    if ((before.address != after.address || before.size != after.size) && !mayMove(section))
      findings.differs(Check::address, {}, "symbol {0} changed its value or size", before.name);
  } else if (before.type == STT_OBJECT) {
    if (bytesAt(input, before.address, before.size) != bytesAt(output, after.address, after.size))
      findings.differs(Check::data, {}, "the contents of {0} changed", before.name);
  } else if (isEntrySymbol(before) && input.isReached(input.code.find(before.address))) {
    aligner.require(before.address, after.address, {}, "symbol " + before.name);
  }
}

void Roots::compareRelocations() {
  std::vector<const Relocation *> before = openRelocations(input), after = openRelocations(output);
  if (before.size() != after.size())
    return void(findings.differs(Check::address, {},
                                 "there were {0} relocations, and now there are {1}", before.size(),
                                 after.size()));
  llvm::DenseSet<uint64_t> entryFields;
  for (const object::Kernel &kernel : input.object.kernels)
    entryFields.insert(entryFieldOf(kernel));
  for (auto [was, is] : llvm::zip(before, after)) {
    auto nameOf = [](const Relocation *relocation) {
      return relocation->symbol ? relocation->symbol->name : "";
    };
    std::optional<uint64_t> target = targetOf(*was), newTarget = targetOf(*is);
    bool inCode = input.code.contains(was->address);
    if (inCode)
      patchedCode.emplace_back(was->address, is->address);
    if (was->type != is->type || (!inCode && was->address != is->address) ||
        target.has_value() != newTarget.has_value() ||
        (!target && (nameOf(was) != nameOf(is) || was->addend != is->addend)))
      findings.differs(Check::address, {}, "the relocation at {0:x} changed", was->address);
    else if (!target || entryFields.contains(was->address))
      continue;
    else if (!isInOffsetTable(input.object, *was))
      compareTargets(*target, *newTarget, was->address);
    else if (was->symbol->type == STT_FUNC && was->addend == is->addend)
      compareTargets(was->symbol->address, is->symbol->address, was->address);
    else if (*target != *newTarget)
      findings.differs(Check::address, {}, "the offset at {0:x} changed", was->address);
  }
}

void Roots::compareTargets(uint64_t before, uint64_t after, uint64_t place) {
  aligner.require(before, after, {},
                  "the target of the relocation at 0x" + llvm::Twine::utohexstr(place));
  if (input.code.contains(before) && !input.object.relocatable)
    pointers.add(before, after, {}, findings);
}

void Roots::checkPatchedCode() {
  for (auto [before, after] : patchedCode) {
    Pair at{instructionAround(input, before), instructionAround(output, after)};
    if (at.input == noPos || !aligner.result.seen[at.input])
      continue;
    if (!aligner.result.matched[at.input])
      findings.undecided(Check::address, at, "a relocation patches a replaced instruction");
    else if (aligner.result.counterpartOf(at.input) != at.output ||
             before - input.code.addressOf(at.input) != after - output.code.addressOf(at.output))
      findings.differs(Check::address, at, "its relocation now patches another place");
  }
}

} // namespace restep::verify
