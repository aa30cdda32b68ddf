// What every format has in common: a list of entries, and a way to put new ones back.
//
// A format only reads and writes its own tables. Unpacking, limits, overlap checks, threads and
// the search of whatever lies between entries are done once, in walk.cpp.
#pragma once

#include "formats/containers/codec.h"
#include "formats/containers/walk.h"

#include <map>

namespace restep::containers {

class Container;
using Opened = Expected<std::unique_ptr<Container>>;

/// What a container says that an entry is for. Its bytes have the last word.
enum class Claim { none, gfx1250, otherTarget };
/// Reads a name such as "hipv4-amdgcn-amd-amdhsa--gfx1250:xnack+" or "gfx942".
Claim claimOf(StringRef target);

struct Entry {
  /// The stored size stands in for one that is not stated.
  uint64_t plainSize() const {
    return codec == Codec::none || !statesSize ? stored.size() : unpackedSize;
  }
  uint64_t newStoredSize() const { return replacement ? replacement->size() : stored.size(); }
  /// The replacement if there is one, and otherwise the old bytes. Call it once.
  Image takeStored();

  std::string name; ///< Empty for a layer that is not worth naming.
  Bytes stored;     ///< Within the container's bytes.
  Claim claim = Claim::none;
  Codec codec = Codec::none;
  uint64_t unpackedSize = 0; ///< Follows the replacement.
  bool statesSize = true;    ///< If not, `unpackedSize` starts as 0.
  bool embedded = false;
  bool isFile = false; ///< Its name is a path, at which it would be installed.
  /// It holds the hashes of other entries, as a wheel's RECORD does.
  bool isListing = false;
  /// Set where the contents have no magic of their own.
  std::function<Opened(Bytes)> open;
  std::optional<Image> replacement; ///< Packed, if `codec` says so.
};

/// New plain bytes for entries that are listings, by index.
using Listings = std::map<size_t, ByteVector>;

/// As it stands, a file of no known format.
class Container {
public:
  explicit Container(Bytes file) : file(file) {}
  virtual ~Container() = default;

  /// Tests an entry's plain bytes against the hash that the container has for them.
  virtual Error checkPlain(const Entry &, Bytes) const { return Error::success(); }
  /// Sees the plain bytes of the replacement of a packed entry, or of any in a package. Several
  /// threads may call it at once.
  virtual void notePlain(const Entry &, Bytes) {}
  /// The listings that the replacements have made stale.
  virtual Expected<Listings> updateListings() { return Listings(); }
  /// Valid after `updateListings`.
  virtual std::string newNameOf(const Entry &entry) const { return entry.name; }
  /// The file with the replacements in it.
  virtual Expected<Image> rebuild();

  /// Adds the `size` bytes at `offset`, if they are within the file and the limits.
  Error addEntry(StringRef name, uint64_t offset, uint64_t size, Claim claim = Claim::none);
  uint64_t offsetOf(const Entry &entry) const { return entry.stored.data() - file.data(); }
  size_t indexOf(const Entry &entry) const { return &entry - entries.data(); }
  /// Says why some of the file, or its part `name`, was not looked into.
  void addUnexamined(StringRef reason, StringRef name = "") {
    inventory.unexamined.push_back({name.str(), reason.str()});
  }

  Bytes file;
  bool recognised = true;
  /// It is for an installer or a database to unpack, and may be far larger than memory.
  bool isPackage = false;
  bool hasListings = false;
  bool renamesEntries = false; ///< Some are named after their hashes.
  std::string whyReadOnly;     ///< Empty if it can be rebuilt.
  std::vector<Entry> entries;
  /// The bytes of the embedded entries, in order. A rebuild must keep them whole.
  std::vector<Bytes> embedded;
  /// Something starts as GPU code does, and is cut short or damaged.
  bool hasFragments = false;
  /// Places that a rebuild may part, so that nothing embedded can lie across one.
  std::vector<const uint8_t *> boundaries;
  /// Remains of GPU code that nothing can reach.
  Bytes dead;
  Inventory inventory; ///< With locations that start here.
  /// Numbers that say how the entries are used. A rewritten copy has the same ones.
  std::vector<uint64_t> wiring;
};

template <typename Format> Opened readContainer(Bytes file) {
  auto container = std::make_unique<Format>(file);
  TRY(container->read());
  return container;
}

/// Fails if a table says that it has more entries than the limit, or than `room` bytes can hold.
Error checkCount(uint64_t count, uint64_t bytesEach, uint64_t room);

/// The indices of `entries`, in the order in which they are stored.
std::vector<size_t> storageOrder(ArrayRef<Entry> entries);

struct Repacked {
  Image image;                   ///< From `start` on.
  std::vector<uint64_t> offsets; ///< Of each entry, counted from the start of the region.
};

/// Lays out again the part of `region` from `start` on, which holds `entries`. They keep their
/// order, and the alignment that they all had, up to `maxAlignment`.
Repacked repack(Bytes region, uint64_t start, llvm::MutableArrayRef<Entry> entries,
                uint64_t maxAlignment);

template <typename T> void appendValue(ByteVector &bytes, const T &value) {
  bytes.resize(bytes.size() + sizeof value);
  store(&bytes[bytes.size() - sizeof value], value);
}

} // namespace restep::containers
