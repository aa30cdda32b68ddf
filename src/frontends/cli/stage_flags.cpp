#include "frontends/cli/stage_flags.h"

#include "checker/decode/decoder.h"
#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::cli {

void StageArguments::declare(Arguments &arguments) {
  std::vector<std::string> stages = rewrite::stageNames();
  arguments
      .option("--print-after", printAfter,
              "Print the functions after a stage: " + llvm::join(stages, ", "))
      .oneOf(stages)
      .valueName("STAGE");
  arguments.option("--print-only", printOnly, "Print only the functions whose names contain this")
      .valueName("TEXT");
  arguments.flag("--time-stages", timesStages, "Print the time that each stage takes");
}

rewrite::Observer StageArguments::observer() {
  whole = {};
  rewrite::Observer observer{.listsAfter = printAfter,
                             .onListing = [this](const auto &listing) { print(listing); }};
  if (timesStages)
    observer.onStage = [this](StringRef stage, StageTime time) {
      std::scoped_lock lock(mutex);
      times[stage].seconds += time.seconds;
      times[stage].serialSeconds += time.serialSeconds;
    };
  return observer;
}

void StageArguments::print(const rewrite::Listing &listing) {
  std::string name = displayName(listing.function);
  if (!StringRef(listing.function).contains(printOnly) && !StringRef(name).contains(printOnly))
    return;
  thread_local mc::Decoder decoder;
  std::string text = llvm::formatv("{0}, after {1}:\n", name, listing.stage);
  for (const rewrite::Listing::Line &line : listing.lines) {
    const Bytes code(reinterpret_cast<const uint8_t *>(line.words.data()), line.words.size() * 4);
    mc::Instruction instruction;
    for (size_t offset = 0; offset < code.size(); offset += instruction.size) {
      decoder.decode(code.drop_front(offset), instruction);
      std::string shown = decoder.text(instruction);
      if (!offset && !line.note.empty())
        shown = llvm::formatv("{0,-56} ; {1}", shown, line.note);
      text += line.isAdded && offset ? llvm::formatv("{0,10} + {1}\n", "", shown).str()
                                     : llvm::formatv("{0,10:x} {1} {2}\n", line.address + offset,
                                                     line.isAdded ? '+' : ' ', shown)
                                           .str();
    }
  }
  std::scoped_lock lock(mutex);
  llvm::errs() << text << '\n';
}

void StageArguments::printTimes() const {
  if (!timesStages)
    return;
  using enum report::Table::Align;
  report::Table table({{"STAGE"}, {"MS", right}, {"SHARE", right}, {"SERIAL MS", right}});
  StageTime staged, total = whole.elapsed();
  for (const auto &[name, time] : times)
    staged = {staged.seconds + time.seconds, staged.serialSeconds + time.serialSeconds};
  // Objects that run side by side take more time between them than has passed.
  total = {std::max(total.seconds, staged.seconds),
           std::max(total.serialSeconds, staged.serialSeconds)};
  auto addRow = [&](StringRef name, StageTime time) {
    table.addRow({name.str(), llvm::formatv("{0:f2}", time.seconds * 1000),
                  llvm::formatv("{0:f1}%", time.seconds / total.seconds * 100),
                  llvm::formatv("{0:f2}", time.serialSeconds * 1000)});
  };
  for (const auto &[name, time] : times)
    addRow(name, time);
  addRow("files and checks",
         {total.seconds - staged.seconds, total.serialSeconds - staged.serialSeconds});
  addRow("total", total);
  table.print(llvm::errs(), 2);
  llvm::errs() << llvm::formatv("  serial share: {0:f1}%\n",
                                total.serialSeconds / total.seconds * 100);
}

} // namespace restep::cli
