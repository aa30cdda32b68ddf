// Columns of text for a terminal, and the words that go in them.
#pragma once

#include "support/bytes.h"

#include <llvm/Support/raw_ostream.h>

namespace restep::report {

class Table {
public:
  enum class Align { left, right };
  struct Column {
    std::string title;
    Align align = Align::left;
  };

  explicit Table(std::vector<Column> columns) : columns(std::move(columns)) {}
  /// Cells may hold text from an input: they are escaped here.
  void addRow(std::vector<std::string> cells);
  bool empty() const { return rows.empty(); }
  void print(llvm::raw_ostream &out, unsigned indent = 0) const;

private:
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
};

/// "12,345".
std::string number(uint64_t value);
/// "+12,345", "-3" or "0".
std::string signedNumber(int64_t value);
/// "1 kernel" or "2,000 kernels".
std::string counted(uint64_t count, StringRef noun);
/// Printable `text` with its middle cut out if it has more than `limit` bytes.
std::string shortened(StringRef text, size_t limit);

} // namespace restep::report
