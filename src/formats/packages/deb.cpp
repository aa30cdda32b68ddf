// Debian packages: an `ar` archive of `debian-binary`, `control.tar` and `data.tar`, the last two
// compressed or not. `control.tar` has the MD5 of every file in `data.tar`.
#include "formats/containers/archive.h"
#include "formats/packages/digest.h"
#include "formats/packages/members.h"
#include "support/spool.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Path.h>

namespace restep::packages {
namespace {

using llvm::sys::path::remove_leading_dotslash;

Error unpackInto(Spool &spool, Bytes stored) {
  return forEachPlainChunk(stored, [&](Bytes plain) { return spool.append(plain); });
}

/// The MD5 of each file in a tar archive, by its path as `md5sums` has it.
Expected<llvm::StringMap<std::string>> hashFiles(Bytes stored) {
  Spool tar;
  TRY(unpackInto(tar, stored));
  TRY_ASSIGN(MemberList list, listMembers(tar.bytes(), Dialect::tar));
  llvm::StringMap<std::string> hashes;
  for (const Member &member : list.members) {
    std::string hash = member.hardLinkTo.empty()
                           ? md5Of(member.data)
                           : hashes.lookup(remove_leading_dotslash(member.hardLinkTo));
    hashes[remove_leading_dotslash(member.name)] = std::move(hash);
    releasePages(member.data);
  }
  return hashes;
}

class Deb : public containers::Archive {
public:
  using Archive::Archive;

  Error read() { // NOLINT(bugprone-derived-method-shadowing-base-method)
    TRY(Archive::read());
    for (auto [index, entry] : llvm::enumerate(entries)) {
      StringRef name = entry.name;
      if (name.starts_with("_gpg"))
        whyReadOnly = installThenRewrite("a signed package");
      if (name.starts_with("data.tar") && !data)
        data = index;
      if (name.starts_with("control.tar") && !control) {
        control = index;
        expectStream(entry);
        entry.isListing = hasListings = true;
      }
    }
    if (!data || !control)
      return badInput("the Debian package lacks control.tar or data.tar: is it cut short?");
    return Error::success();
  }

  Expected<Listings> updateListings() override {
    if (!entries[*data].replacement)
      return Listings();
    Spool old;
    TRY(unpackInto(old, entries[*control].stored));
    TRY_ASSIGN(std::unique_ptr<Container> tar, openTar(old.bytes()));
    auto sums = llvm::find_if(tar->entries, [](const Entry &entry) {
      return remove_leading_dotslash(entry.name) == "md5sums";
    });
    if (sums == tar->entries.end())
      return Listings();
    TRY_ASSIGN(std::string text, updateSums(asText(sums->stored)));
    sums->replacement.emplace(asBytes(text).vec());
    TRY_ASSIGN(Image updated, tar->rebuild());
    return Listings{{*control, updated.toBytes()}};
  }

private:
  /// Each line is a hash, two spaces and a path.
  Expected<std::string> updateSums(StringRef sums) const {
    constexpr size_t hashLength = 32;
    TRY_ASSIGN(auto before, hashFiles(entries[*data].stored));
    TRY_ASSIGN(std::shared_ptr<Spool> replacement, Spool::of(*entries[*data].replacement));
    TRY_ASSIGN(auto after, hashFiles(replacement->bytes()));
    std::string updated = sums.str();
    for (StringRef line : llvm::split(sums, '\n')) {
      StringRef path = remove_leading_dotslash(line.substr(hashLength + 2).rtrim('\r')).ltrim('/');
      if (std::string hash = after.lookup(path);
          !hash.empty() && hash != before.lookup(path) && line.size() > hashLength)
        updated.replace(line.data() - sums.data(), hashLength, hash);
    }
    return updated;
  }

  std::optional<size_t> control, data;
};

} // namespace

Opened openDeb(Bytes file) { return containers::readContainer<Deb>(file); }

} // namespace restep::packages
