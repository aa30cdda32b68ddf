#include "checker/verify/addresses.h"

#include <llvm/BinaryFormat/ELF.h>

#include <set>

namespace restep::verify {
namespace {

using namespace llvm::ELF;
using object::Relocation;
using object::Symbol;

Bytes bytesAt(const Program &program, uint64_t address, uint64_t size) {
  const object::Section *section = program.object.sectionAt(address);
  if (!section || section->bytes.empty())
    return {};
  return section->bytes.drop_front(address - section->address).take_front(size);
}

/// The instruction that holds the byte at `address`.
NodeId nodeAround(const Program &program, uint64_t address) {
  for (unsigned back = address % 4; back < 16; back += 4)
    if (NodeId id = program.nodeAt(address - back);
        id != noNode && program[id].instruction->size > back)
      return id;
  return noNode;
}

/// These refer to the note and the dynamic section, which move when they grow.
bool mayMove(const object::Section *section) {
  return section && (section->type == SHT_NOTE || section->type == SHT_DYNAMIC);
}

/// The ones that Code has not already applied.
std::vector<const Relocation *> openRelocations(const Program &program) {
  std::vector<const Relocation *> open;
  for (const Relocation &relocation : program.object.relocations)
    if (!program.object.relocatable || !isPcRelative(relocation) ||
        !program.code.contains(relocation.address))
      open.push_back(&relocation);
  return open;
}

} // namespace

void Addresses::leadsTo(uint64_t before, uint64_t after, NodePair from, const llvm::Twine &what) {
  NodePair place{input.nodeAt(before), output.nodeAt(after)};
  if (place.input != noNode && place.output != noNode)
    places.push_back(place);
  else if (place.input != noNode || before != after)
    findings.differs(Check::address, from,
                     "{0} was {1:x} and is now {2:x}, which is not its counterpart", what.str(),
                     before, after);
}

std::vector<NodePair> Addresses::roots() {
  compareSymbols(input.object.symbols, output.object.symbols);
  compareSymbols(input.object.dynamicSymbols, output.object.dynamicSymbols);
  compareRelocations();
  std::map<uint64_t, uint64_t> entryOf;
  for (const object::Kernel &kernel : output.object.kernels)
    entryOf[kernel.descriptorAddress] = kernel.entry;
  for (const object::Kernel &kernel : input.object.kernels)
    if (auto entry = entryOf.find(kernel.descriptorAddress); entry != entryOf.end())
      leadsTo(kernel.entry, entry->second, {}, "the entry of " + kernel.name);
  return std::exchange(places, {});
}

/// The output has the same symbols in the same order, and may have more that are local.
void Addresses::compareSymbols(ArrayRef<Symbol> before, ArrayRef<Symbol> after) {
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

void Addresses::compareSymbol(const Symbol &before, const Symbol &after) {
  auto defined = [](const Symbol &symbol) {
    return symbol.section != SHN_UNDEF && symbol.section < SHN_LORESERVE;
  };
  if (before.type != after.type || before.binding != after.binding ||
      before.visibility != after.visibility || defined(before) != defined(after))
    return void(findings.differs(Check::address, {}, "symbol {0} is of another kind", before.name));
  const object::Section *section =
      defined(before) ? &input.object.sections[before.section] : nullptr;
  if (!section || !section->isCode()) {
    if ((before.address != after.address || before.size != after.size) && !mayMove(section))
      findings.differs(Check::address, {}, "symbol {0} changed its value or size", before.name);
  } else if (before.type == STT_OBJECT) {
    if (bytesAt(input, before.address, before.size) != bytesAt(output, after.address, after.size))
      findings.differs(Check::data, {}, "the contents of {0} changed", before.name);
  } else if (input.nodeAt(before.address) != noNode && before.type != STT_SECTION &&
             (isEntrySymbol(before) ||
              (before.address != after.address && output.nodeAt(after.address) != noNode))) {
    // A mere label may have stayed behind in a run that went to a trampoline.
    leadsTo(before.address, after.address, {}, "symbol " + before.name);
  }
}

void Addresses::compareRelocations() {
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
    std::string what = llvm::formatv("the target of the relocation at {0:x}", was->address);
    std::optional<uint64_t> target = targetOf(*was), newTarget = targetOf(*is);
    bool inCode = input.code.contains(was->address);
    if (inCode)
      patchedCode.emplace_back(was->address, is->address);
    if (was->type != is->type || (!inCode && was->address != is->address) ||
        target.has_value() != newTarget.has_value() ||
        (!target && (nameOf(was) != nameOf(is) || was->addend != is->addend)))
      findings.differs(Check::address, {}, "the relocation at {0:x} changed", was->address);
    else if (target && !entryFields.contains(was->address))
      leadsTo(*target, *newTarget, {}, what);
  }
}

void Addresses::addBirth(NodePair getPc) {
  if (!seenBirths.insert(getPc.input).second)
    return;
  Birth birth{getPc, input.traceFrom(input[getPc.input].address),
              output.traceFrom(output[getPc.output].address)};
  if (birth.before.abandoned || birth.after.abandoned)
    findings.undecided(Check::address, getPc, "its result takes too many paths to follow");
  birth.waiting = birth.before.uses;
  births.push_back(std::move(birth));
}

std::vector<NodePair> Addresses::compareUses(const Alignment &alignment) {
  std::erase_if(births, [&](Birth &birth) {
    std::erase_if(birth.waiting, [&](const Use &use) { return compareUse(birth, use, alignment); });
    return birth.waiting.empty();
  });
  return std::exchange(places, {});
}

/// False if the aligner has not come to it yet.
bool Addresses::compareUse(const Birth &birth, const Use &use, const Alignment &alignment) {
  NodeId user = input.nodeAt(use.at), anchor = anchorAfter(input, user);
  if (anchor == noNode || alignment.counterpart[anchor] == noNode)
    return false;
  // Where paths bring several values to one use, their order pairs them up.
  auto valuesIn = [&](const Trace &trace, auto isHere) {
    std::set<uint64_t> values;
    for (const Use &other : trace.uses)
      if (other.from == use.from && isHere(other.at))
        values.insert(other.value);
    return std::vector(values.begin(), values.end());
  };
  std::vector<uint64_t> before = valuesIn(birth.before, [&](uint64_t at) {
    return user == anchor
               ? at == use.at
               : at != input[anchor].address && anchorAfter(input, input.nodeAt(at)) == anchor;
  });
  uint64_t newAnchor = output[alignment.counterpart[anchor]].address;
  std::vector<uint64_t> after = valuesIn(birth.after, [&](uint64_t at) {
    if (user == anchor)
      return at == newAnchor;
    NodeId id = output.nodeAt(at);
    return at != newAnchor && id != noNode && alignment.origin[id] == anchor;
  });

  NodePair at{user, alignment.counterpart[anchor]};
  std::string what = "the address in " + registerName(use.from);
  if (before.size() != after.size()) {
    findings.differs(Check::address, at, "{0} is no longer made from the same s_get_pc_i64", what);
    return true;
  }
  uint64_t value = after[llvm::find(before, use.value) - before.begin()];
  // The same bits are right as data, and only a function's entry has to stay a way into it.
  auto mustLead = [&] {
    const Function &owner = input.functions[input[input.nodeAt(use.value)].function];
    auto [name, start] = input.symbolAt(use.value);
    return value != use.value || use.kind <= Use::Kind::call ||
           (!owner.isKernel && !name.empty() && start == use.value &&
            !name.starts_with("__clang_ocl_kern_imp_"));
  };
  if (input.isCodeUse(birth.before, use) && mustLead())
    leadsTo(use.value, value, at, what);
  else if (input.isCodeUse(birth.before, use) && output.nodeAt(value) != noNode &&
           (output[output.nodeAt(value)].flow == Flow::jump ||
            output.code.at(value).words == input.code.at(value).words) &&
           !input.functions[input[input.nodeAt(value)].function].isKernel)
    leadsTo(use.value, value, at, what);
  else if (value != use.value)
    findings.differs(Check::address, at, "{0} was {1:x} and is now {2:x}", what, use.value, value);
  else if (use.kind != Use::Kind::copy)
    checkDataInCode(use, at);
  return true;
}

void Addresses::checkDataInCode(const Use &use, NodePair at) {
  const Decoded &user = *input[at.input].instruction;
  uint64_t address = use.value + (use.kind == Use::Kind::memory ? user.immediate : 0);
  if (!input.code.contains(address))
    return;
  const mc::Operand *index = user.find(mc::Role::soffset), *result = user.find(mc::Role::sdst);
  if (user.format == mc::Format::smem && result && (!index || index->kind == mc::Kind::null)) {
    if (bytesAt(input, address, 4 * result->dwords) != bytesAt(output, address, 4 * result->dwords))
      findings.differs(Check::data, at, "it loads from the code at {0:x}, which changed", address);
    return;
  }
  // With an index, it reads either a table kept among the code or an array far from here.
  uint64_t end = address & ~uint64_t{3};
  if (input.code.at(end).flow == Flow::padding && input.code.at(end).words[0])
    return;
  while (input.code.contains(end) && nodeAround(input, end) == noNode &&
         !input.code.at(end).is("s_code_end"))
    end += 4;
  if (end > address &&
      bytesAt(input, address, end - address) != bytesAt(output, address, end - address))
    findings.undecided(Check::data, at, "it may load from the code at {0:x}, which changed",
                       address);
}

void Addresses::checkPlaces(const Alignment &alignment) {
  for (auto [before, after] : patchedCode) {
    NodePair at{nodeAround(input, before), nodeAround(output, after)};
    if (at.input == noNode)
      continue;
    if (!isAnchor(input[at.input]))
      findings.undecided(Check::address, at, "a relocation patches a replaced instruction");
    else if (alignment.counterpart[at.input] != noNode &&
             (alignment.counterpart[at.input] != at.output ||
              before - input[at.input].address != after - output[at.output].address))
      findings.differs(Check::address, at, "its relocation now patches another place");
  }
  for (NodeId fix : alignment.addressFixes)
    if (!output.holdsTracedAddress(fix, output.addressSteps.lookup(output[fix].address)))
      findings.differs(Check::address, {alignment.origin[fix], fix},
                       "{0} corrects an address, but some path brings another value to it",
                       findings.quote(output[fix]));
}

} // namespace restep::verify
