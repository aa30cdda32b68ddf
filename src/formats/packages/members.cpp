#include "formats/packages/members.h"

#include "support/file_mapping.h"

#include <archive.h>
#include <archive_entry.h>

namespace restep::packages {
namespace {

std::string textOr(const char *text, const char *otherwise) {
  return text ? text : otherwise ? otherwise : "";
}

class Reader {
public:
  Reader(Bytes file, Dialect dialect) : file(file), dialect(dialect) {}

  Expected<MemberList> read() {
    if (!reader)
      throw std::bad_alloc();
    (dialect == Dialect::tar ? archive_read_support_format_tar
                             : archive_read_support_format_cpio)(reader.get());
    if (archive_read_open_memory(reader.get(), file.data(), file.size()) != ARCHIVE_OK)
      return damaged();
    MemberList list;
    // Some image builders stop right after the last member's data, with no padding and no mark.
    for (const uint8_t *released = file.begin(), *end = nullptr; end != file.end();) {
      archive_entry *entry = nullptr;
      int status = archive_read_next_header(reader.get(), &entry);
      if (status == ARCHIVE_EOF) {
        list.rest = file.drop_front(position());
        break;
      }
      // It warns of a name that it cannot convert, and leaves its bytes.
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return damaged();
      TRY(containers::checkCount(list.members.size() + 1, 0, 0));
      Member &member = list.members.emplace_back();
      TRY(readMember(entry, member));
      releasePagesBehind(released, member.headers.end());
      end = dialect == Dialect::tar ? member.data.end() : nullptr;
    }
    return list;
  }

private:
  uint64_t position() const {
    return std::min<uint64_t>(archive_filter_bytes(reader.get(), 0), file.size());
  }

  Error damaged() const {
    return badInput("the {0} archive is damaged or cut short: {1}",
                    dialect == Dialect::tar ? "tar" : "cpio",
                    textOr(archive_error_string(reader.get()), "a header cannot be read"));
  }

  Error readMember(archive_entry *entry, Member &member) const {
    member.name = textOr(archive_entry_pathname(entry), archive_entry_pathname_utf8(entry));
    member.hardLinkTo = textOr(archive_entry_hardlink(entry), archive_entry_hardlink_utf8(entry));
    TRY(checkMemberName(member.name));
    uint64_t start = archive_read_header_position(reader.get());
    uint64_t size = archive_entry_size(entry);
    member.headers = file.take_front(position()).drop_front(std::min(start, position()));
    member.isSparse = archive_entry_sparse_count(entry) > 0;
    if (!size || member.isSparse || archive_entry_filetype(entry) != AE_IFREG)
      return Error::success();
    if (!fitsWithin(position(), size, file.size()))
      return badInput("its member '{0}' is cut short", member.name);
    // libarchive points into the file. A sparse member that is all hole has no such block.
    const void *block = nullptr;
    size_t length = 0;
    la_int64_t offset = 0;
    Bytes data = file.slice(position(), size);
    if (archive_read_data_block(reader.get(), &block, &length, &offset) < ARCHIVE_WARN)
      return damaged();
    member.isSparse = block != data.data() || length != size;
    if (!member.isSparse)
      member.data = data;
    return Error::success();
  }

  Bytes file;
  Dialect dialect;
  std::unique_ptr<archive, decltype(&archive_read_free)> reader{archive_read_new(),
                                                                archive_read_free};
};

} // namespace

Expected<MemberList> listMembers(Bytes file, Dialect dialect) {
  return Reader(file, dialect).read();
}

Error addMembers(Container &archive, const MemberList &list) {
  for (const Member &member : list.members) {
    if (member.isSparse)
      archive.addUnexamined("a sparse file; unpack it first", member.name);
    if (!member.data.empty())
      TRY(addFile(archive, member.name, member.data));
  }
  if (!allZero(list.rest))
    archive.addUnexamined("data after the end of an archive");
  return Error::success();
}

} // namespace restep::packages
