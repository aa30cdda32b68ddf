// A file with some of its ranges replaced. The rest is never copied until it is written.
#pragma once

#include "support/image.h"

#include <map>

namespace restep::containers {

/// All offsets are those of the old file.
class Editor {
public:
  /// No edit may touch the ranges in `kept`, which are in order and apart.
  /// If `isStreamed`, the pages of `file` are released as the result is written.
  Editor(Bytes file, std::vector<Bytes> kept, bool isStreamed = false)
      : file(file), kept(std::move(kept)), isStreamed(isStreamed) {}

  /// A second edit at the same offset takes the place of the first.
  void replace(uint64_t offset, uint64_t oldSize, Image contents);
  void overwrite(uint64_t offset, Bytes bytes) {
    replace(offset, bytes.size(), Image(bytes.vec()));
  }
  template <typename T> void put(uint64_t offset, const T &value) {
    overwrite(offset, {reinterpret_cast<const uint8_t *>(&value), sizeof value});
  }
  void zero(uint64_t offset, uint64_t size);

  /// Where the byte at `offset` will be, given the edits so far that end at or before it.
  uint64_t newOffset(uint64_t offset) const;

  /// The edited bytes of a range, whose edits are then forgotten. Fails if any overlap.
  Expected<Image> extract(uint64_t begin, uint64_t end);
  Expected<Image> finish() { return extract(0, file.size()); }

private:
  struct Edit {
    uint64_t oldSize = 0;
    Image contents;
  };

  bool touchesKept(uint64_t offset, uint64_t size) const;

  Bytes file;
  std::vector<Bytes> kept;
  bool isStreamed;
  std::map<uint64_t, Edit> edits;
  /// By old end, how much each edit that changes size adds, and with all before it.
  std::map<uint64_t, int64_t> growth;
  mutable std::map<uint64_t, int64_t> shifts;
};

} // namespace restep::containers
