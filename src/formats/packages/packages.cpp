#include "formats/packages/packages.h"

#include "support/file_mapping.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::packages {
namespace {

/// One file under gzip or its like.
class Stream : public Container {
public:
  using Container::Container;

  Error read() {
    recognised = false; // That depends on what it holds.
    expectStream(entries.emplace_back("", file));
    return Error::success();
  }

  Expected<Image> rebuild() override { return entries.front().takeStored(); }
};

} // namespace

Opener openerFor(Bytes file) {
  StringRef text = asText(file);
  // A tar file starts with a name, which could pass for any magic.
  if (startsAsTar(file))
    return openTar;
  if (text.starts_with("PK\x03\x04"))
    return openZip;
  if (text.starts_with("!<arch>\ndebian-binary"))
    return openDeb;
  if (text.starts_with("\xed\xab\xee\xdb"))
    return openRpm;
  if ((text.starts_with("070701") || text.starts_with("070702") || text.starts_with("07070X")) &&
      text.take_front(4096).contains('\0'))
    return openCpio;
  if (text.starts_with(StringRef("SQLite format 3\0", 16)))
    return openDatabase;
  return containers::codecOf(file) == Codec::none ? nullptr : containers::readContainer<Stream>;
}

Opened openStub(Bytes file, StringRef what) {
  auto stub = std::make_unique<Container>(file);
  stub->addUnexamined((what + " that is damaged or cut short").str());
  stub->inventory.unexamined.back().status = Status::badInput;
  return stub;
}

Error checkMemberName(StringRef path) {
  if (llvm::is_contained(llvm::split(path, '/'), ".."))
    return badInput("the name of its member '{0}' leads out of the archive", path);
  return Error::success();
}

Error addFile(Container &archive, StringRef path, Bytes stored) {
  TRY(archive.addEntry(path, stored.data() - archive.file.data(), stored.size()));
  archive.entries.back().isFile = true;
  return Error::success();
}

void expectStream(Entry &entry) {
  entry.codec = containers::codecOf(entry.stored);
  entry.statesSize = false;
}

Error forEachPlainChunk(Bytes bytes, containers::ByteSink sink) {
  Codec codec = startsAsTar(bytes) ? Codec::none : containers::codecOf(bytes);
  return codec == Codec::none ? forEachChunk(bytes, sink)
                              : containers::unpackStream(codec, bytes, sink).takeError();
}

std::string installThenRewrite(StringRef what) {
  return what.str() + " cannot be rewritten; install it, and rewrite what it installs";
}

} // namespace restep::packages
