#include "formats/elf/provenance.h"

#include "formats/elf/notes.h"
#include "formats/elf/write/steps.h"
#include "support/json.h"
#include "support/version.h"

#include <llvm/Object/ELF.h>
#include <llvm/Support/xxhash.h>

namespace restep::object {
namespace {

using namespace llvm::ELF;

constexpr char owner[8] = "restep";
constexpr uint32_t ownerSize = sizeof "restep", noteAlign = 4;
/// Tools print the low types as what they mean for other owners.
constexpr uint32_t noteType = 0x1250;

/// It tells inputs apart, and is no proof against forgery. SHA-256 would take a good part of the
/// time of a whole rewrite.
std::string hashOf(Bytes input) {
  llvm::XXH128_hash_t hash = llvm::xxh3_128bits(input);
  return llvm::formatv("xxh128:{0:x-16}{1:x-16}", hash.high64, hash.low64);
}

ByteVector noteFor(const Provenance &provenance) {
  std::string text =
      llvm::formatv("{0}", llvm::json::Value(llvm::json::Object{{"version", provenance.version},
                                                                {"rule_set", provenance.ruleSet},
                                                                {"options", provenance.options},
                                                                {"input", provenance.inputHash}}));
  ByteVector note(sizeof(Elf64_Nhdr) + sizeof owner);
  store(note.data(), Elf64_Nhdr{ownerSize, static_cast<uint32_t>(text.size()), noteType});
  store(&note[sizeof(Elf64_Nhdr)], owner);
  llvm::append_range(note, text);
  note.resize(llvm::alignTo(note.size(), noteAlign));
  return note;
}

void readSection(Bytes bytes, std::vector<Provenance> &found) {
  auto notes = llvm::expectedToOptional(readNotes({.bytes = bytes}));
  for (const Note &note : notes.value_or(std::vector<Note>())) {
    auto value = llvm::expectedToOptional(parseJson(asText(note.contents)));
    if (const llvm::json::Object *fields = value ? value->getAsObject() : nullptr)
      found.push_back({fields->getString("version").value_or("").str(),
                       static_cast<unsigned>(fields->getInteger("rule_set").value_or(0)),
                       fields->getString("options").value_or("").str(),
                       fields->getString("input").value_or("").str()});
  }
}

} // namespace

std::vector<Provenance> readProvenance(Bytes object) {
  auto elf = llvm::expectedToOptional(llvm::object::ELF64LEFile::create(asText(object)));
  auto sections = elf ? llvm::expectedToOptional(elf->sections()) : std::nullopt;
  if (!sections)
    return {};
  std::vector<Provenance> found;
  bool hasNewCode = false;
  for (const auto &section : *sections) {
    StringRef name = llvm::expectedToOptional(elf->getSectionName(section)).value_or("");
    hasNewCode |= name == ".text.restep";
    if (name == provenanceSection)
      readSection(llvm::expectedToOptional(elf->getSectionContents(section)).value_or(Bytes()),
                  found);
  }
  // That is the only trace of the release that wrote no note, and not every output has it.
  if (found.empty() && hasNewCode)
    found.push_back({.version = "0.1.0", .ruleSet = 1});
  return found;
}

void addProvenance(Draft &draft, StringRef options) {
  const CodeObject &object = draft.object;
  ByteVector notes;
  // What an earlier run got wrong is still in the code, so that run stays on record.
  if (std::vector<Provenance> past = readProvenance(object.file);
      past.size() == 1 && past[0].inputHash.empty())
    notes = noteFor(past[0]);
  llvm::append_range(notes,
                     noteFor({version(), currentRuleSet, options.str(), hashOf(object.file)}));
  auto earlier = llvm::find_if(object.sections, [](const Section &section) {
    return section.name == provenanceSection && section.type == SHT_NOTE && !section.isAllocated();
  });
  if (earlier != object.sections.end())
    draft.append(object.indexOf(*earlier), std::move(notes));
  else
    draft.add(provenanceSection, {.sh_type = SHT_NOTE, .sh_addralign = noteAlign},
              Image(std::move(notes)));
}

} // namespace restep::object
