#include "checker/verify/graph/code.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/xxhash.h>

#include <map>

namespace restep::verify {
namespace {

constexpr size_t lookahead = 512;

using namespace llvm::ELF;

/// What the linker has yet to place gets an address made from its name, far from any section.
uint64_t linkedAddress(const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  if (!symbol)
    return relocation.addend;
  bool got = usesGot(relocation);
  if (!got && symbol->section != SHN_UNDEF && symbol->section != SHN_COMMON)
    return symbol->address + relocation.addend;
  uint64_t slot = (llvm::xxh3_64bits(symbol->name) >> 24 << 1 | got) << 16;
  return (uint64_t{1} << 60) + slot + relocation.addend;
}

void apply(const object::Relocation &relocation, uint8_t *place) {
  uint64_t distance = linkedAddress(relocation) - relocation.address;
  switch (relocation.type) {
  case R_AMDGPU_REL16: return store<uint16_t>(place, (distance - 4) / 4);
  case R_AMDGPU_REL64: return store<uint64_t>(place, distance);
  case R_AMDGPU_REL32_HI:
  case R_AMDGPU_GOTPCREL32_HI: return store<uint32_t>(place, distance >> 32);
  default: return store<uint32_t>(place, distance);
  }
}

} // namespace

std::vector<const object::Section *> matchSections(const object::CodeObject &from,
                                                   const object::CodeObject &to) {
  std::multimap<StringRef, const object::Section *> unmatched;
  for (const object::Section &section : to.sections)
    unmatched.emplace(section.name, &section);
  std::vector<const object::Section *> matches;
  for (const object::Section &section : from.sections) {
    auto found = unmatched.lower_bound(section.name);
    bool isFound = found != unmatched.end() && found->first == section.name;
    matches.push_back(isFound ? unmatched.extract(found).mapped() : nullptr);
  }
  return matches;
}

void adoptAddresses(object::CodeObject &output, const object::CodeObject &input) {
  const std::vector<const object::Section *> originals = matchSections(output, input);
  auto shift = [&](const object::Section *section) -> uint64_t {
    constexpr uint64_t addedSections = uint64_t{1} << 56;
    if (!section->isAllocated())
      return 0;
    const object::Section *original = originals[section - output.sections.data()];
    return original ? original->address - section->address : addedSections;
  };
  for (object::Symbol &symbol : output.symbols)
    if (symbol.section < output.sections.size())
      symbol.address += shift(&output.sections[symbol.section]);
  for (object::Relocation &relocation : output.relocations)
    relocation.address += shift(output.sectionAt(relocation.address));
  for (object::Kernel &kernel : output.kernels) {
    kernel.entry += shift(output.sectionAt(kernel.entry));
    kernel.descriptorAddress += shift(output.sectionAt(kernel.descriptorAddress));
  }
  for (object::Section &section : output.sections)
    section.address += shift(&section);
  std::ranges::sort(output.sectionsByAddress, {},
                    [&](unsigned index) { return output.sections[index].address; });
}

bool usesGot(const object::Relocation &relocation) {
  uint32_t type = relocation.type;
  return type == R_AMDGPU_GOTPCREL || type == R_AMDGPU_GOTPCREL32_LO ||
         type == R_AMDGPU_GOTPCREL32_HI;
}

bool isPcRelative(const object::Relocation &relocation) {
  uint32_t type = relocation.type;
  return usesGot(relocation) || type == R_AMDGPU_REL16 || type == R_AMDGPU_REL32 ||
         type == R_AMDGPU_REL32_LO || type == R_AMDGPU_REL32_HI || type == R_AMDGPU_REL64;
}

std::optional<uint64_t> targetOf(const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  if (relocation.type == R_AMDGPU_RELATIVE64)
    return relocation.addend;
  if (!symbol || symbol->section == SHN_UNDEF || symbol->section >= SHN_LORESERVE)
    return std::nullopt;
  return symbol->address + (usesGot(relocation) ? 0 : relocation.addend);
}

bool describesFrame(const object::CodeObject &object, const object::Relocation &relocation) {
  if (!object.relocatable || !isPcRelative(relocation))
    return false;
  const object::Section *home = object.sectionAt(relocation.address);
  return home && home->isUnwindTable();
}

bool isInOffsetTable(const object::CodeObject &object, const object::Relocation &relocation) {
  if (!object.relocatable || !isPcRelative(relocation) || usesGot(relocation) ||
      !targetOf(relocation))
    return false;
  const object::Section *home = object.sectionAt(relocation.address);
  return home && !home->isCode() && !home->isUnwindTable() &&
         object.sections[relocation.symbol->section].isCode();
}

bool isEntrySymbol(const object::Symbol &symbol) {
  return symbol.section != SHN_UNDEF && symbol.section < SHN_LORESERVE &&
         (symbol.type == STT_FUNC || (symbol.type == STT_NOTYPE && symbol.binding != STB_LOCAL));
}

Code::Code(const object::CodeObject &object, DecodeCache &cache, Pos rememberedWords)
    : object(object), cache(cache) {
  for (unsigned index : object.sectionsByAddress) {
    const object::Section &section = object.sections[index];
    if (!section.isCode())
      continue;
    if (!parts.empty() && parts.back().address + 4 * (parts.back().words - 1) == section.address)
      --parts.back().words, --wordCount;
    Bytes bytes =
        object.relocatable ? Bytes(linked.emplace_back(section.bytes.vec())) : section.bytes;
    parts.push_back({section.address, bytes, wordCount, static_cast<Pos>((bytes.size() + 7) / 4)});
    wordCount += parts.back().words;
  }
  recent = parts.data();
  forms = ZeroedArray<uint16_t>(std::min(wordCount, rememberedWords));
  if (!object.relocatable)
    return;
  for (const object::Relocation &relocation : object.relocations)
    if (const Part *part = partAt(relocation.address); part && isPcRelative(relocation))
      apply(relocation, &linked[part - parts.data()][relocation.address - part->address]);
}

const Code::Part *Code::partAt(uint64_t address) const {
  auto after = std::ranges::upper_bound(parts, address, {}, &Part::address);
  if (after == parts.begin() || address - after[-1].address >= after[-1].bytes.size())
    return nullptr;
  return &after[-1];
}

const Code::Part &Code::seek(Pos at) const {
  return *(recent = &std::ranges::upper_bound(parts, at, {}, &Part::first)[-1]);
}

const Form &Code::findForm(Pos at) const {
  const Bytes bytes = bytesFrom(at);
  __builtin_prefetch(bytes.data() + std::min(bytes.size(), lookahead));
  const uint16_t number = cache.glanceAt(bytes).number;
  if (at < forms.size())
    forms[at] = number;
  return number ? cache.formNumbered(number) : cache.formAt(bytes);
}

Pos Code::passPlain(Pos at, Bitmap &starts, Bitmap &bankSwitches) const {
  // A window at a time, whose marks stay in registers.
  constexpr size_t window = 64 - std::tuple_size_v<mc::Words>;
  for (bool isOver = false; !isOver;) {
    const Bytes bytes = bytesFrom(at);
    const size_t words = std::clamp<size_t>(bytes.size() / 4, 1, window);
    const uint64_t known = starts.from(at);
    uint64_t found = 0, switches = 0;
    Pos offset = 0;
    while (offset < words) {
      __builtin_prefetch(bytes.data() + std::min(bytes.size(), 4 * offset + lookahead));
      const Decoded decoded = cache.glanceAt(bytes.drop_front(4 * offset));
      if (at + offset < forms.size())
        forms[at + offset] = decoded.number;
      const uint64_t bit = uint64_t{1} << offset;
      found |= bit;
      switches |= decoded.switchesBanks ? bit : 0;
      isOver = decoded.isNotable || known & bit << decoded.words;
      if (isOver)
        break;
      offset += decoded.words;
    }
    starts.add(at, found);
    bankSwitches.add(at, switches);
    at += offset;
  }
  return at;
}

void Code::shareForms(Pos at, const Code &other, Pos from, Pos words) {
  // What starts in the last few may go on past them.
  constexpr Pos longest = std::tuple_size_v<mc::Words>;
  if (words >= longest && at + words <= forms.size())
    std::copy_n(&other.forms[from], words - longest + 1, &forms[at]);
}

Pos Code::find(uint64_t address) const {
  const Part *part = partAt(address);
  if (!part || (address - part->address) % 4)
    return noPos;
  return part->first + (address - part->address) / 4;
}

uint64_t Code::addressOf(Pos at) const {
  const Part &part = partOf(at);
  return part.address + uint64_t{at - part.first} * 4;
}

uint64_t Code::targetAddressOf(const Node &node) const {
  if (node->isGetPc)
    return farJumpAt(node)->target;
  uint64_t next = addressOf(node.at) + 4 * node->words;
  if (node->format != mc::Format::sop1)
    return next + 4 * int64_t{static_cast<int16_t>(node.words[0])};
  mc::Operand distance = node.operand(mc::Role::src0);
  bool narrow = distance.number == mc::code::literal;
  return next + (narrow ? static_cast<int32_t>(distance.value) : distance.value);
}

void Code::findTarget(Node &node) const {
  if (!node->isGetPc) {
    node.target = find(targetAddressOf(node));
  } else if (std::optional<FarJump> jump = farJumpAt(node)) {
    node.flow = jump->calls ? Flow::call : Flow::jump;
    node.target = find(jump->target);
    if (jump->calls)
      node.next = jump->parts.back() + 1;
  }
}

std::optional<Code::FarJump> Code::farJumpAt(const Node &getPc) const {
  // A longer chain is read as separate instructions, whose jump is then an indirect one.
  constexpr size_t longestChain = 4096;
  unsigned pair = getPc.resultPair();
  FarJump jump{addressOf(getPc.at) + 4, false, {getPc.at}};
  bool isInOnePiece = true;
  for (Pos at = getPc.at + 1; at != noPos && jump.parts.size() < longestChain;) {
    Instruction part = instructionAt(at);
    jump.parts.push_back(at);
    if (part->flow == Flow::indirectJump || part->flow == Flow::indirectCall) {
      jump.calls = part->flow == Flow::indirectCall;
      bool fits = jump.calls ? isInOnePiece && part.resultPair() == pair : part->is("s_set_pc_i64");
      return fits && part.sourcePair() == pair ? std::optional(jump) : std::nullopt;
    }
    if (std::optional<uint64_t> added = part.addedTo(pair))
      jump.target += *added;
    else if (!part->is("s_branch") && !part->is("s_nop") && !part->is("s_delay_alu"))
      break;
    isInOnePiece &= part->flow == Flow::next;
    at = part->flow == Flow::jump ? find(targetAddressOf({part, at})) : at + part->words;
  }
  return std::nullopt;
}

llvm::SmallVector<Pos, 4> Code::partsOf(const Node &node) const {
  return node.isFar() ? farJumpAt(node)->parts : llvm::SmallVector<Pos, 4>{node.at};
}

} // namespace restep::verify
