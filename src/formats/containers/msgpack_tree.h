// A MessagePack value that can be changed and written back in its own order.
//
// LLVM's Document sorts maps, and ends the process on a key that is not a scalar.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <llvm/BinaryFormat/MsgPackReader.h>

namespace restep::containers {

struct MsgPackNode {
  /// The result refers to `bytes`.
  static Expected<MsgPackNode> read(Bytes bytes);
  ByteVector write() const;

  /// Null unless this is a map with that key.
  MsgPackNode *find(StringRef key);
  /// The key and value of each pair of a map; nothing for other kinds.
  std::vector<std::pair<StringRef, MsgPackNode *>> pairs();
  /// Empty unless this is a string.
  StringRef text() const;
  Expected<uint64_t> number(StringRef key);
  /// Does nothing if the key is absent.
  void setNumber(StringRef key, uint64_t number);

  llvm::msgpack::Object value;
  std::vector<MsgPackNode> children; ///< In a map, keys and values take turns.
  bool isFollowedByData = false;     ///< Of a root: more than zeros comes after it.
};

} // namespace restep::containers
