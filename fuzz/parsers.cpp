// Targets for the file formats: code objects with their DWARF, metadata and containers.
#include "target.h"

#include "formats/containers/walk.h"
#include "formats/elf/notes.h"
#include "formats/elf/writer.h"
#include "formats/packages/container_image.h"
#include "formats/packages/wheel.h"
#include "support/json.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/MathExtras.h>

namespace restep::fuzz {
namespace {

using object::CodeObject;

void readArguments(const CodeObject &object) {
  for (const object::Kernel &kernel : object.kernels)
    if (kernel.metadata)
      accepted(object::argumentsOf(*kernel.metadata));
}

/// Opens a gap in the middle of each code section, and moves it all if the object is linked.
object::ObjectChanges moveCode(const CodeObject &object) {
  object::ObjectChanges changes;
  for (unsigned index : object.sectionsByAddress) {
    const object::Section &section = object.sections[index];
    if (!section.isCode())
      continue;
    changes.code.push_back({index});
    Image &image = object.relocatable ? changes.code.back().contents : changes.appended;
    uint64_t base = object.relocatable ? section.address : object::appendAddress(object);
    uint32_t half = section.size / 8 * 4, rest = section.size - half, gap = 256;
    uint64_t start = base + image.size();
    changes.addresses.runs.push_back({section.address, start, half, half, true});
    changes.addresses.runs.push_back({section.address + half, start + half, 0, gap});
    changes.addresses.runs.push_back(
        {section.address + half, start + half + gap, rest, rest, true});
    image.appendView(section.bytes.take_front(half));
    image.padTo(image.size() + gap);
    image.appendView(section.bytes.drop_front(half));
    image.padTo(llvm::alignTo(image.size(), 4));
  }
  for (auto [index, relocation] : llvm::enumerate(object.relocations))
    changes.relocations.push_back(
        {index, changes.addresses.start(relocation.address), relocation.addend});
  changes.kernels.assign(object.kernels.size(), {.vgprs = 300, .sgprs = 100, .scratchBytes = 4096});
  return changes;
}

/// Gives each kernel's first instructions a trampoline.
object::ObjectChanges addTrampolines(const CodeObject &object) {
  constexpr uint32_t size = 64;
  object::ObjectChanges changes;
  for (const object::Kernel &kernel : object.kernels) {
    uint64_t address = object::appendAddress(object) + changes.appended.size();
    changes.addresses.detours.push_back({kernel.entry, address, size, size, true});
    changes.addedSymbols.push_back({"trampoline", address, size});
    changes.appended.padTo(changes.appended.size() + size);
  }
  return changes;
}

void readAndWriteObject(Bytes input) {
  std::optional<CodeObject> object = accepted(CodeObject::parse(input));
  if (!object)
    return;
  readArguments(*object);
  for (auto change : {moveCode, addTrampolines}) {
    object::ObjectChanges changes = change(*object);
    std::vector<std::string> warnings;
    if (std::optional<Image> image = accepted(writeObject(*object, changes, true, warnings))) {
      ByteVector output = image->toBytes();
      CodeObject again = require(CodeObject::parse(output), "what is written can be read");
      require(again.kernels.size() == object->kernels.size(), "every kernel is kept");
    }
  }
}

void readNoteSection(Bytes input) {
  CodeObject object;
  object.sections = {{.type = llvm::ELF::SHT_NOTE, .size = input.size(), .bytes = input}};
  object.kernels = {{.name = "k"}};
  if (!llvm::errorToBool(object::readMetadata(object)))
    readArguments(object);
}

/// Lengthens every gfx1250 object, and looks for each again in the new container.
void rebuildContainer(Bytes input) {
  auto lengthen = [](const containers::FoundObject &found) -> Expected<std::optional<Image>> {
    if (!found.isGfx1250)
      return std::nullopt;
    Image longer(found.bytes.vec());
    longer.padTo(longer.size() + 4096);
    return longer;
  };
  std::optional<containers::Replaced> replaced =
      accepted(containers::replaceObjects(input, lengthen));
  if (!replaced || !replaced->output)
    return;
  auto compare = [](const containers::FoundObject &before, Bytes after) {
    require(after.take_front(before.bytes.size()) == before.bytes, "each object is in its place");
    return Error::success();
  };
  require(containers::forEachObjectPair(input, replaced->output->toBytes(), compare),
          "a rebuilt container can be read");
}

/// Takes the input for a wheel's RECORD, and for a document of an image whose one layer changes.
void updateListings(Bytes input) {
  require(packages::updateRecord(asText(input), {}) == asText(input), "other rows are kept");
  packages::updateRecord(asText(input), {{"a", packages::recordFieldsOf(input)}});

  const packages::ImageFile files[] = {
      {"index.json", input, packages::isImageDocument("index.json", input)},
      {"layer.tar", Bytes(), false, asBytes("new")}};
  packages::marksImage(input);
  packages::findMissingLayers(files, {});
  std::optional<packages::ImageUpdate> update = accepted(packages::updateImage(files));
  if (!update || update->documents.empty())
    return;
  require(parseJson(asText(update->documents[0])), "an updated document is JSON");
  packages::pairDigests(input, update->documents[0]);
}

Bytes seedOfListings(Bytes) {
  // The digest is that of no bytes.
  return asBytes(R"({"layers": [{"size": 0, "annotations": {"stargz": "a,\"b\""}, "digest":
      "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}]})");
}

constexpr Target targets[] = {
    {"object", readAndWriteObject, wholeObject},
    {"metadata", readNoteSection, [](Bytes file) { return sectionOf(file, ".note"); }},
    {"containers", rebuildContainer,
     [](Bytes file) {
       return wholeObject(file).empty() && !containers::isPackage(file) ? file : Bytes();
     }},
    {"packages", rebuildContainer,
     [](Bytes file) { return containers::isPackage(file) ? file : Bytes(); }},
    {"listings", updateListings, seedOfListings}};

} // namespace

ArrayRef<Target> parserTargets() { return targets; }

} // namespace restep::fuzz
