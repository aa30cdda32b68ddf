#include "driver/report/undo.h"

#include "driver/report/json.h"
#include "driver/report/table.h"
#include "support/text.h"

namespace restep::report {

using driver::UndoneFile;
using enum UndoneFile::Outcome;

void printUndo(llvm::raw_ostream &out, ArrayRef<UndoneFile> files) {
  auto count = [&](UndoneFile::Outcome outcome) {
    return std::ranges::count(files, outcome, &UndoneFile::outcome);
  };
  if (count(changed))
    out << "skipped (changed since restep rewrote it):\n";
  for (const UndoneFile &file : files)
    if (file.outcome == changed)
      out << "  " << printable(file.path) << '\n';
  out << counted(count(restored), "file") << " put back";
  for (auto [outcome, words] :
       {std::pair(original, " already original"), {changed, " skipped"}, {failed, " failed"}})
    if (count(outcome))
      out << ", " << number(count(outcome)) << words;
  out << ".\n";
}

void writeUndoJson(llvm::raw_ostream &out, ArrayRef<UndoneFile> files) {
  constexpr StringRef outcomes[] = {"restored", "original", "changed", "failed"};
  writeJsonDocument(out, "undo", [&](Json &json) {
    json.attribute("status", static_cast<int>(driver::statusOfUndo(files)));
    json.attributeArray("files", [&] {
      for (const UndoneFile &file : files)
        json.object([&] {
          json.attribute("path", jsonText(file.path));
          json.attribute("outcome", outcomes[static_cast<size_t>(file.outcome)]);
          json.attributeArray("failures", [&] {
            if (file.failure)
              writeFailure(json, *file.failure);
          });
        });
    });
  });
}

} // namespace restep::report
