// The forms in which GPU code is shipped and cached, each in the file of its name.
#pragma once

#include "formats/containers/container.h"

namespace restep::packages {

using containers::Claim;
using containers::Codec;
using containers::Container;
using containers::Entry;
using containers::Listings;
using containers::Opened;

using Opener = Opened (*)(Bytes file);
/// By the file's magic. Null if it is no package.
Opener openerFor(Bytes file);

Opened openZip(Bytes file);
Opened openTar(Bytes file);
Opened openDeb(Bytes file);
Opened openRpm(Bytes file);
Opened openCpio(Bytes file);
Opened openDatabase(Bytes file);

bool startsAsTar(Bytes file);
/// Whether the last bytes are those of a ZIP file, as in one that unpacks itself.
bool endsAsZip(Bytes file);

/// For an archive that breaks off before it has any whole or compressed member. Python's own tests
/// have such files, and they should not fail every tree and image that has Python.
Opened openStub(Bytes file, StringRef what);

/// Adds a member of an archive of files.
Error addFile(Container &archive, StringRef path, Bytes stored);
/// Fails for a name that would be unpacked outside the archive's folder.
Error checkMemberName(StringRef path);
/// Marks the entry as packed, if its bytes start as a compressed stream does.
void expectStream(Entry &entry);
/// Hands over the plain bytes of a compressed stream, or any other bytes as they are.
Error forEachPlainChunk(Bytes bytes, containers::ByteSink sink);

/// For Container::whyReadOnly. `what` is a noun with its article.
std::string installThenRewrite(StringRef what);

} // namespace restep::packages
