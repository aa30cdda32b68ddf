// Where the members of a tar or cpio archive lie. libarchive reads the headers, and copies nothing.
#pragma once

#include "formats/packages/packages.h"

namespace restep::packages {

struct Member {
  std::string name;
  std::string hardLinkTo; ///< Empty unless it is a second name for an earlier member.
  Bytes headers;          ///< With any that only extend the last.
  Bytes data;             ///< Empty for all but a regular file that is stored in one piece.
  bool isSparse = false;
};

struct MemberList {
  std::vector<Member> members;
  Bytes rest; ///< What follows the mark that ends the archive.
};

enum class Dialect { tar, cpio };
Expected<MemberList> listMembers(Bytes file, Dialect dialect);

/// Adds each member that has data as an entry.
Error addMembers(Container &archive, const MemberList &list);

} // namespace restep::packages
