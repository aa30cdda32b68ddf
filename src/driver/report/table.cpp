#include "driver/report/table.h"

#include "support/text.h"

#include <llvm/Support/Unicode.h>

namespace restep::report {
namespace {

size_t widthOf(StringRef text) {
  int width = llvm::sys::unicode::columnWidthUTF8(text);
  return width < 0 ? text.size() : width;
}

} // namespace

void Table::addRow(std::vector<std::string> cells) {
  cells.resize(columns.size());
  for (std::string &cell : cells)
    cell = printable(cell);
  rows.push_back(std::move(cells));
}

void Table::print(llvm::raw_ostream &out, unsigned indent) const {
  std::vector<std::string> titles;
  std::vector<size_t> widths;
  for (const Column &column : columns) {
    titles.push_back(column.title);
    widths.push_back(widthOf(column.title));
  }
  for (const auto &row : rows)
    for (size_t index = 0; index < row.size(); ++index)
      widths[index] = std::max(widths[index], widthOf(row[index]));

  auto printRow = [&](const std::vector<std::string> &cells) {
    std::string line(indent, ' ');
    for (size_t index = 0; index < cells.size(); ++index) {
      std::string padding(widths[index] - widthOf(cells[index]), ' ');
      line += columns[index].align == Align::left ? cells[index] + padding : padding + cells[index];
      line += "  ";
    }
    out << StringRef(line).rtrim(' ') << '\n';
  };
  printRow(titles);
  for (const auto &row : rows)
    printRow(row);
}

std::string number(uint64_t value) {
  std::string text = std::to_string(value);
  for (size_t end = text.size(); end > 3; end -= 3)
    text.insert(end - 3, ",");
  return text;
}

std::string signedNumber(int64_t value) {
  if (value < 0)
    return "-" + number(-static_cast<uint64_t>(value));
  return (value ? "+" : "") + number(value);
}

std::string counted(uint64_t count, StringRef noun) {
  return number(count) + " " + noun.str() + (count == 1 ? "" : "s");
}

std::string shortened(StringRef text, size_t limit) {
  if (text.size() <= limit)
    return text.str();
  auto startOfCharacter = [&](size_t at) {
    while (at && (text[at] & 0xc0) == 0x80)
      --at;
    return at;
  };
  size_t tail = limit / 4, head = limit - tail - 3;
  return text.take_front(startOfCharacter(head)).str() + "..." +
         text.drop_front(startOfCharacter(text.size() - tail)).str();
}

} // namespace restep::report
