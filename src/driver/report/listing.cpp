#include "driver/report/listing.h"

#include "formats/dwarf/source_lines.h"

namespace restep::report {

Bytes codeAt(const object::CodeObject &object, uint64_t address) {
  const object::Section *section = object.sectionAt(address);
  return section && section->isCode() ? section->bytes.drop_front(address - section->address)
                                      : Bytes();
}

std::vector<driver::SiteText> describeSites(Bytes object, ArrayRef<rewrite::Site> sites) {
  std::optional<object::CodeObject> parsed =
      llvm::expectedToOptional(object::CodeObject::parse(object));
  mc::Decoder decoder;
  mc::Instruction instruction;
  std::optional<object::SourceLines> lines;
  if (parsed)
    lines.emplace(*parsed);
  std::vector<driver::SiteText> texts;
  for (const rewrite::Site &site : sites) {
    bool decoded = parsed && !site.mnemonic.empty() &&
                   decoder.decode(codeAt(*parsed, site.address), instruction);
    texts.push_back({decoded ? decoder.text(instruction) : site.mnemonic.str(),
                     lines && !site.mnemonic.empty() ? lines->at(site.address) : ""});
  }
  return texts;
}

} // namespace restep::report
