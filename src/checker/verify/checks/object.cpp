// What must hold outside the code: the loader's rules, and that no datum changed.
//
// A rule of the loader that the input already breaks is not held against the output.
#include "checker/verify/comparison.h"

#include "formats/elf/notes.h"
#include "formats/elf/provenance.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/BinaryFormat/MsgPackReader.h>

#include <set>

namespace restep::verify {
namespace {

using namespace llvm::ELF;
using object::CodeObject;
using object::Section;
using object::Segment;

/// The loader allocates up to the end of the segment that is listed last.
uint64_t loadedSize(const CodeObject &object) {
  for (const Segment &segment : llvm::reverse(object.segments))
    if (segment.type == PT_LOAD)
      return segment.address + segment.memorySize;
  return 0;
}

/// The loader is not told the file's size, but takes the end of whatever starts last.
uint64_t inferredSize(const CodeObject &object) {
  auto header = load<Elf64_Ehdr>(object.file.data());
  std::pair<uint64_t, uint64_t> last = {header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)};
  for (const Section &section : object.sections)
    last = std::max(last, {section.offset, section.bytes.size()});
  return last.first + last.second;
}

bool hasSegmentFor(const CodeObject &object, const Section &section, uint32_t type,
                   uint32_t flags) {
  return llvm::any_of(object.segments, [&](const Segment &segment) {
    return segment.type == type && (segment.flags & flags) == flags &&
           fitsWithin(section.offset - segment.offset, section.size, segment.fileSize);
  });
}

std::set<std::string> brokenLoaderRules(const Program &program) {
  const CodeObject &object = program.object;
  std::set<std::string> broken;
  auto require = [&](bool holds, const llvm::Twine &otherwise) {
    if (!holds)
      broken.insert(otherwise.str());
  };
  for (const object::Kernel &kernel : object.kernels) {
    require(kernel.entry % 256 == 0, "the entry of " + kernel.name + " is not 256-byte aligned");
    require(object.relocatable ||
                kernel.entry + kernel.descriptor.prefetchBytes() <= loadedSize(object),
            "the instruction prefetch of " + kernel.name + " runs past the loaded image");
  }
  if (object.relocatable)
    return broken;

  auto header = load<Elf64_Ehdr>(object.file.data());
  uint64_t fileSize = inferredSize(object), end = 0;
  require(header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) <= fileSize,
          "the program headers lie past the size that the loader infers");
  for (const Segment &segment : object.segments) {
    if (segment.type != PT_LOAD)
      continue;
    require(end ? segment.address >= end : segment.address == 0,
            "the segments are not listed in order of address, starting at 0");
    require(!segment.fileSize || segment.offset + segment.fileSize <= fileSize,
            "a segment lies past the size that the loader infers");
    end = segment.address + segment.memorySize;
  }
  for (const Section &section : object.sections) {
    if (!section.size || !section.isAllocated())
      continue;
    require(!section.isCode() || hasSegmentFor(object, section, PT_LOAD, PF_X),
            "no executable segment holds " + section.name);
    require(section.type != SHT_NOTE || hasSegmentFor(object, section, PT_NOTE, 0),
            "no PT_NOTE describes " + section.name);
  }
  constexpr uint64_t fetchAhead = 256;
  Pos at = program.code.size();
  while ((at = program.walk.starts.previous(0, at)) != noPos &&
         program.code[at].flow >= Flow::padding) {
  }
  uint64_t last = at == noPos ? 0 : program.code.addressOf(at) + 4 * program.code[at]->words;
  require(!last || last + fetchAhead <= loadedSize(object),
          "fewer than 256 bytes are loaded after the last instruction");
  return broken;
}

bool sameValue(const llvm::msgpack::Object &first, const llvm::msgpack::Object &second) {
  using enum llvm::msgpack::Type;
  if (first.Kind != second.Kind)
    return false;
  switch (first.Kind) {
  case Int:
  case UInt: return first.UInt == second.UInt;
  case Boolean: return first.Bool == second.Bool;
  case Float: return std::bit_cast<uint64_t>(first.Float) == std::bit_cast<uint64_t>(second.Float);
  case String:
  case Binary: return first.Raw == second.Raw;
  case Array:
  case Map: return first.Length == second.Length;
  case Extension: return first.Extension.Bytes == second.Extension.Bytes;
  default: return true;
  }
}

/// The key before the first value that differs, other than those that a rewrite sets.
std::optional<std::string> metadataDifference(Bytes before, Bytes after) {
  static constexpr StringRef settable[] = {".vgpr_count", ".sgpr_count",
                                           ".private_segment_fixed_size", ".gfx1250_revision"};
  llvm::msgpack::Reader first(asText(before)), second(asText(after));
  StringRef key;
  for (bool mayDiffer = false;;) {
    llvm::msgpack::Object was, is;
    bool more = llvm::expectedToOptional(first.read(was)).value_or(false);
    if (more != llvm::expectedToOptional(second.read(is)).value_or(false) ||
        (more && !mayDiffer && !sameValue(was, is)))
      return key.str();
    if (!more)
      return std::nullopt;
    bool isText = was.Kind == llvm::msgpack::Type::String;
    key = isText ? was.Raw : key;
    mayDiffer = isText && llvm::is_contained(settable, key);
  }
}

/// The note in which a rewrite names itself changes no result.
bool namesRestep(const object::Note &note) {
  return asText(note.header).contains_insensitive("restep");
}

/// Whether no kernel can read the section, so that it may change or go: it is not loaded, or it is
/// an unwind table that holds no variable.
bool isForDebuggers(const CodeObject &object, const Section &section) {
  if (!section.isUnwindTable())
    return !section.isAllocated();
  auto isVariableInIt = [&](const object::Symbol &symbol) {
    return symbol.type == STT_OBJECT && symbol.section == object.indexOf(section);
  };
  return llvm::none_of(object.symbols, isVariableInIt) &&
         llvm::none_of(object.dynamicSymbols, isVariableInIt);
}

class ObjectChecker {
public:
  explicit ObjectChecker(Comparison &comparison)
      : input(comparison.input), output(comparison.output), before(input.object),
        after(output.object), findings(comparison.findings), options(comparison.options) {}

  void run() {
    if (std::tie(before.relocatable, before.osAbi, before.abiVersion, before.flags) !=
        std::tie(after.relocatable, after.osAbi, after.abiVersion, after.flags))
      findings.differs(Check::loader, {}, "the ELF header names another type, ABI or processor");
    std::set<std::string> excused = brokenLoaderRules(input);
    for (const std::string &rule : brokenLoaderRules(output))
      if (!excused.contains(rule))
        findings.differs(Check::loader, {}, "{0}", rule);

    for (auto [section, match] : llvm::zip(before.sections, matchSections(before, after))) {
      if (match)
        compareSection(section, *match);
      else if (!isForDebuggers(before, section))
        findings.differs(Check::data, {}, "section {0} is missing", section.name);
    }
    for (Bytes tag : after.revisionTags)
      if (!asText(tag).ends_with("A0") && !options.skippedRules.has(Rule::revisionTag))
        findings.differs(Check::trigger, {}, "revision-tag: .gfx1250_revision does not say A0");
  }

private:
  void compareSection(const Section &was, const Section &is) {
    if (was.type != is.type || (was.isAllocated() && was.flags != is.flags))
      findings.differs(Check::data, {}, "section {0} has another type or other flags", was.name);
    else if (was.name == object::provenanceSection && !was.isAllocated())
      return; // Each rewrite adds to it.
    else if (was.type == SHT_NOTE)
      compareNotes(was, is);
    else if (was.type == SHT_DYNAMIC)
      compareDynamicTags(was, is);
    else if (!isForDebuggers(before, was) && !was.isCode() && was.type != SHT_DYNSYM &&
             was.type != SHT_RELA)
      compareData(was, is);
  }

  void compareNotes(const Section &was, const Section &is) {
    auto first = llvm::expectedToOptional(object::readNotes(was));
    auto second = llvm::expectedToOptional(object::readNotes(is));
    if (was.bytes == is.bytes)
      return;
    for (auto *notes : {&first, &second})
      if (*notes)
        std::erase_if(**notes, namesRestep);
    if (!first || !second || first->size() != second->size())
      return void(findings.differs(Check::data, {}, "{0} holds other notes", was.name));
    for (auto [old, now] : llvm::zip(*first, *second)) {
      if (!old.isMetadata || !now.isMetadata) {
        if (old.header != now.header || old.contents != now.contents)
          findings.differs(Check::data, {}, "a note in {0} changed", was.name);
      } else if (std::optional<std::string> key = metadataDifference(old.contents, now.contents)) {
        findings.differs(Check::data, {}, "the metadata changed after \"{0}\"", *key);
      }
    }
  }

  /// A tag keeps its value, or names the new place of the section that it named.
  void compareDynamicTags(const Section &was, const Section &is) {
    bool same = was.bytes.size() == is.bytes.size();
    for (size_t at = 0; same && at + sizeof(Elf64_Dyn) <= was.bytes.size();
         at += sizeof(Elf64_Dyn)) {
      auto old = load<Elf64_Dyn>(&was.bytes[at]), now = load<Elf64_Dyn>(&is.bytes[at]);
      const Section *named = before.sectionAt(old.d_un.d_ptr),
                    *renamed = after.sectionAt(now.d_un.d_ptr);
      same = old.d_tag == now.d_tag &&
             (old.d_un.d_val == now.d_un.d_val ||
              (named && renamed &&
               (named->isCode()
                    ? renamed->isCode()
                    : named->name == renamed->name && renamed->address == now.d_un.d_ptr)));
    }
    if (!same)
      findings.differs(Check::data, {}, "the tags in {0} changed", was.name);
  }

  /// The section's bytes, without those that are compared by their meaning.
  ByteVector plainBytes(const Section &section) const {
    ByteVector bytes = section.bytes.vec();
    auto clear = [&](uint64_t address, unsigned size, uint64_t mask = ~uint64_t{0}) {
      for (unsigned index = 0; index < size; ++index)
        if (uint64_t at = address + index - section.address; at < bytes.size())
          bytes[at] &= ~(mask >> 8 * index);
    };
    for (const object::Kernel &kernel : before.kernels) {
      using object::Descriptor;
      constexpr uint32_t prefetchSize = 0xFF0, vgprGranules = 0x3F, scratchEnable = 1;
      clear(entryFieldOf(kernel), 8);
      clear(kernel.descriptorAddress + offsetof(Descriptor, scratchBytes), 4);
      clear(kernel.descriptorAddress + offsetof(Descriptor, rsrc3), 4, prefetchSize);
      clear(kernel.descriptorAddress + offsetof(Descriptor, rsrc1), 4, vgprGranules);
      clear(kernel.descriptorAddress + offsetof(Descriptor, rsrc2), 4, scratchEnable);
    }
    for (const object::Relocation &relocation : before.relocations)
      clear(relocation.address, object::patchedBytes(relocation.type));
    return bytes;
  }

  void compareData(const Section &was, const Section &is) {
    if (was.address != is.address || was.size != is.size)
      return void(
          findings.differs(Check::data, {}, "section {0} moved or changed its size", was.name));
    if (was.bytes == is.bytes)
      return;
    ByteVector old = plainBytes(was), now = plainBytes(is);
    if (auto difference = std::ranges::mismatch(old, now).in1; difference != old.end())
      findings.differs(Check::data, {}, "the byte at offset {0:x} of {1} changed",
                       difference - old.begin(), was.name);
  }

  const Program &input, &output;
  const CodeObject &before, &after;
  Findings &findings;
  const Options &options;
};

} // namespace

bool saysWhichRestep(const CodeObject &object) {
  return llvm::any_of(object.sections, [](const Section &section) {
    auto notes = section.type == SHT_NOTE ? llvm::expectedToOptional(object::readNotes(section))
                                          : std::nullopt;
    return notes && llvm::any_of(*notes, namesRestep);
  });
}

void checkObject(Comparison &comparison) { ObjectChecker(comparison).run(); }

} // namespace restep::verify
