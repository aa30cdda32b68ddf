// SQLite databases of compiled kernels: MIOpen's `.kdb` and `.ukdb`, and rocFFT's cache.
//
// SQLite scatters a large value over pages, so the file's own bytes cannot be searched. The blobs
// are copied out, end to end, and those stand for the file. A blob of a known table is an entry.
// Any other is only searched, since nothing says what else depends on it.
#include "formats/packages/digest.h"
#include "formats/packages/packages.h"
#include "support/input_file.h"
#include "support/limits.h"
#include "support/signals.h"
#include "support/spool.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/xxhash.h>

#include <sqlite3.h>

namespace restep::packages {
namespace {

struct KnownTable {
  StringRef name;
  /// Gives the row's ID, a name, the code, and the MD5 and size of the code once unpacked. The code
  /// is under bzip2 unless that size is 0.
  const char *select;
  /// Takes the same values, by number.
  const char *update;
};

constexpr KnownTable knownTables[] = {
    {"kern_db",
     "SELECT rowid, kernel_name || ' ' || rowid, kernel_blob, kernel_hash, uncompressed_size, "
     "kernel_args FROM kern_db ORDER BY rowid",
     "UPDATE kern_db SET kernel_blob = ?3, kernel_hash = ?4, uncompressed_size = ?5 "
     "WHERE rowid = ?1"},
    {"cache_v1",
     "SELECT rowid, kernel_name || ' ' || arch, code, NULL, 0, hip_version || hex(generator_sum) "
     "FROM cache_v1 ORDER BY rowid",
     "UPDATE cache_v1 SET code = ?3 WHERE rowid = ?1"},
};

/// The columns of KnownTable::select. `key` is the rest of what a library looks a kernel up by.
enum Column { rowId, name, code, hash, plainSize, key };

/// Two bytes of the header are 2 in a database that keeps a write-ahead log, and otherwise 1. Only
/// the second kind can be opened without other files beside it.
constexpr size_t journalModeOffset = 18;
constexpr std::array<uint8_t, 2> withoutLog = {1, 1};

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

class Connection {
public:
  /// The schema is a stranger's, so none of its triggers or views is run.
  Error open(const char *path) {
    sqlite3 *opened = nullptr;
    int status = sqlite3_open_v2(path, &opened, SQLITE_OPEN_READWRITE, nullptr);
    handle.reset(opened);
    TRY(check(status));
    for (int option : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW,
                       SQLITE_DBCONFIG_TRUSTED_SCHEMA})
      sqlite3_db_config(opened, option, 0, nullptr);
    return Error::success();
  }

  Error check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_DONE)
      return Error::success();
    return badInput("SQLite: {0}", sqlite3_errmsg(handle.get()));
  }

  Error execute(const char *sql) const {
    return check(sqlite3_exec(handle.get(), sql, nullptr, nullptr, nullptr));
  }

  /// Null on failure.
  Statement prepare(const std::string &sql) const {
    sqlite3_stmt *statement = nullptr;
    sqlite3_prepare_v2(handle.get(), sql.c_str(), -1, &statement, nullptr);
    return {statement, sqlite3_finalize};
  }

  Error forEachRow(const Statement &query, llvm::function_ref<Error(sqlite3_stmt *)> visit) const {
    int status = query ? sqlite3_step(query.get()) : SQLITE_ERROR;
    for (; status == SQLITE_ROW; status = sqlite3_step(query.get()))
      TRY(visit(query.get()));
    return check(status);
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle{nullptr, sqlite3_close};
};

Bytes bytesAt(sqlite3_stmt *row, int column) {
  const auto *data = static_cast<const uint8_t *>(sqlite3_column_blob(row, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(row, column))};
}

class Database : public Container {
public:
  explicit Database(Bytes file) : Container(file), original(file) {}

  Error read() {
    constexpr size_t smallestPage = 512;
    if (original.size() < smallestPage)
      return badInput("the SQLite database is cut short");
    Spool copy;
    Bytes readable = original;
    if (journalMode() != Bytes(withoutLog)) {
      TRY(copyWithoutLog([&](Bytes bytes) { return copy.append(bytes); }));
      readable = copy.bytes();
    }
    Connection connection;
    TRY(connection.open(":memory:"));
    auto size = static_cast<sqlite3_int64>(readable.size());
    TRY(connection.check(sqlite3_deserialize(connection.handle.get(), "main",
                                             const_cast<uint8_t *>(readable.data()), size, size,
                                             SQLITE_DESERIALIZE_READONLY)));
    sqlite3_limit(connection.handle.get(), SQLITE_LIMIT_LENGTH,
                  static_cast<int>(std::min<sqlite3_int64>(2 * size, INT_MAX)));
    // The search takes what lies at offset 0 for the container's own header.
    TRY(blobs.append(ByteVector(8)));
    TRY(connection.forEachRow(
        connection.prepare("SELECT name, printf('SELECT * FROM \"%w\"', name) FROM sqlite_schema "
                           "WHERE type = 'table' AND rootpage ORDER BY name"),
        [&](sqlite3_stmt *table) {
          Error error = readTable(connection, asText(bytesAt(table, 0)), asText(bytesAt(table, 1)));
          releasePages(readable);
          return error;
        }));

    file = blobs.bytes();
    for (const Row &row : rows) {
      TRY(addEntry(row.name, row.offset, row.size));
      entries.back().codec = row.plainSize ? Codec::bzip2 : Codec::none;
      entries.back().unpackedSize = row.plainSize;
    }
    return Error::success();
  }

  Error checkPlain(const Entry &entry, Bytes plain) const override {
    const std::string &stated = rows[indexOf(entry)].hash;
    if (!stated.empty() && stated != md5Of(plain))
      return badInput("it is damaged: its MD5 is not the one in its row");
    return Error::success();
  }

  void notePlain(const Entry &entry, Bytes plain) override {
    rows[indexOf(entry)].hash = md5Of(plain);
  }

  /// SQLite cannot hold more than 2 GiB in memory, so the copy is a file.
  Expected<Image> rebuild() override {
    FileDescriptor copy;
    TRY_ASSIGN(std::string path, createTemporaryFile(copy));
    SignalWatch watch(SignalWatch::Kind::temporary, path);
    llvm::scope_exit remove([&] { unlink(path.c_str()); });
    TRY(copyWithoutLog([&](Bytes bytes) { return writeToTemporaryFile(copy, bytes); }));
    TRY(updateRows(path));
    if (!writeAll(copy.number, journalMode(), journalModeOffset))
      return systemError(path, "write");
    TRY_ASSIGN(InputFile result, InputFile::open(path, 1, [](Bytes) { return true; }));
    return streamedImage(result.bytes().size(), [result] { return result.bytes().data(); });
  }

private:
  struct Row {
    const KnownTable *table = nullptr;
    int64_t id = 0;
    std::string name, hash;
    uint64_t offset = 0, size = 0, plainSize = 0;
  };

  Bytes journalMode() const { return original.slice(journalModeOffset, withoutLog.size()); }

  Error copyWithoutLog(containers::ByteSink sink) const {
    TRY(sink(original.take_front(journalModeOffset)));
    TRY(sink(withoutLog));
    return forEachChunk(original.drop_front(journalModeOffset + withoutLog.size()), sink);
  }

  /// Returns where the blob is.
  Expected<uint64_t> addBlob(Bytes blob) {
    // A column can compute its values, and pages can form a loop.
    uint64_t offset = blobs.bytes().size();
    if (offset + blob.size() > 2 * original.size())
      return badInput("the SQLite database yields more data than it holds");
    TRY(blobs.append(blob));
    return offset;
  }

  Error readTable(const Connection &connection, StringRef tableName, StringRef selectAll) {
    for (const KnownTable &table : knownTables)
      if (Statement query = connection.prepare(table.name == tableName ? table.select : ""))
        return connection.forEachRow(query, [&](sqlite3_stmt *row) { return addRow(table, row); });
    Statement query = connection.prepare(selectAll.str());
    if (!query) {
      addUnexamined("a table that only its own program can read", tableName);
      return Error::success();
    }
    uint64_t count = 0;
    return connection.forEachRow(query, [&](sqlite3_stmt *row) -> Error {
      if (++count > original.size())
        return badInput("the SQLite database yields more rows than it holds");
      for (int column = 0; column < sqlite3_column_count(row); ++column)
        if (sqlite3_column_type(row, column) == SQLITE_BLOB)
          TRY(addOtherBlob(tableName, bytesAt(row, column)));
      return Error::success();
    });
  }

  Error addOtherBlob(StringRef tableName, Bytes blob) {
    auto &known = inventory.unexamined;
    if ((known.empty() || known.back().location != tableName) && openerFor(blob))
      addUnexamined("compressed data in a table of unknown use", tableName);
    return addBlob(blob).takeError();
  }

  Error addRow(const KnownTable &table, sqlite3_stmt *values) {
    TRY(containers::checkCount(rows.size() + 1, 0, 0));
    Bytes blob = bytesAt(values, code);
    TRY_ASSIGN(uint64_t offset, addBlob(blob));
    rows.push_back({&table, sqlite3_column_int64(values, rowId),
                    asText(bytesAt(values, name)).take_front(limits::entryNameBytes).str(),
                    asText(bytesAt(values, hash)).take_front(64).lower(), offset, blob.size(),
                    static_cast<uint64_t>(sqlite3_column_int64(values, plainSize))});
    wiring.push_back(llvm::xxh3_64bits(bytesAt(values, key)));
    return Error::success();
  }

  Error updateRows(const std::string &path) const {
    Connection connection;
    TRY(connection.open(path.c_str()));
    // A failure discards the copy, so it needs no journal. Freed pages must not keep B0 code.
    TRY(connection.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
                           "PRAGMA secure_delete = ON; BEGIN"));
    for (auto [row, entry] : llvm::zip(rows, entries)) {
      if (!entry.replacement)
        continue;
      ByteVector blob = entry.replacement->toBytes();
      Statement update = connection.prepare(row.table->update);
      sqlite3_bind_int64(update.get(), 1 + rowId, row.id);
      TRY(connection.check(
          sqlite3_bind_blob64(update.get(), 1 + code, blob.data(), blob.size(), nullptr)));
      // A table without these two has no such parameters.
      sqlite3_bind_text(update.get(), 1 + hash, row.hash.c_str(), -1, nullptr);
      sqlite3_bind_int64(update.get(), 1 + plainSize,
                         row.plainSize ? static_cast<int64_t>(entry.unpackedSize) : 0);
      TRY(connection.check(sqlite3_step(update.get())));
    }
    return connection.execute("COMMIT");
  }

  Bytes original;
  Spool blobs;
  std::vector<Row> rows; ///< One for each entry.
};

} // namespace

Opened openDatabase(Bytes file) { return containers::readContainer<Database>(file); }

} // namespace restep::packages
