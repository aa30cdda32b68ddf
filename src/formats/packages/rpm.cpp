// RPM packages. Their headers hash every file and the whole, and are signed, so they are only read.
//
//   a lead of 96 bytes | the signature header, padded to 8 | the header | compressed cpio
#include "formats/packages/members.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>

namespace restep::packages {
namespace {

/// Its tags of 16 bytes each follow, and then their data.
struct Header {
  std::array<char, 8> magic;
  llvm::support::ubig32_t tagCount, dataSize;
};

class Rpm : public Container {
public:
  using Container::Container;

  Error read() {
    constexpr uint64_t leadSize = 96;
    whyReadOnly = installThenRewrite("an RPM package");
    TRY_ASSIGN(uint64_t signatureEnd, endOfHeaderAt(leadSize));
    TRY_ASSIGN(uint64_t payload, endOfHeaderAt(llvm::alignTo(signatureEnd, 8)));
    TRY(addEntry("", payload, file.size() - payload));
    Entry &entry = entries.back();
    expectStream(entry);
    if (entry.stored.empty())
      return cutShort();
    if (entry.codec == Codec::none && !openerFor(entry.stored))
      addUnexamined("an RPM package that is compressed in an unknown way; install it first");
    return Error::success();
  }

private:
  static Error cutShort() { return badInput("the RPM package is damaged or cut short"); }

  Expected<uint64_t> endOfHeaderAt(uint64_t offset) const {
    if (!fitsWithin(offset, sizeof(Header), file.size()) ||
        !asText(file).substr(offset).starts_with("\x8e\xad\xe8"))
      return cutShort();
    auto header = load<Header>(&file[offset]);
    uint64_t end = offset + sizeof header + uint64_t{16} * header.tagCount + header.dataSize;
    if (end > file.size())
      return cutShort();
    return end;
  }
};

class Cpio : public Container {
public:
  using Container::Container;

  Error read() {
    whyReadOnly = "a cpio archive cannot be rewritten; unpack it, and rewrite its files";
    // RPM's own variant, whose sizes are in the package's header.
    if (asText(file).starts_with("07070X")) {
      addUnexamined("RPM's form of cpio for large files; install the package first");
      return Error::success();
    }
    TRY_ASSIGN(MemberList list, listMembers(file, Dialect::cpio));
    return addMembers(*this, list);
  }
};

} // namespace

Opened openRpm(Bytes file) { return containers::readContainer<Rpm>(file); }
Opened openCpio(Bytes file) { return containers::readContainer<Cpio>(file); }

} // namespace restep::packages
