#include "driver/files/undo.h"

#include "driver/report/undo.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/shared_flags.h"

namespace restep::cli {
namespace {

class UndoCommand : public Command {
  Help help() const override {
    return {"undo", "Put back the originals that 'rewrite --keep-originals' stored",
            "restep undo /var/backups/rocm"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("DIR", folder, "The folder that --keep-originals named").required();
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    TRY_ASSIGN(std::vector<driver::UndoneFile> files, driver::undo(folder));
    for (const driver::UndoneFile &file : files)
      if (file.failure)
        printFailure(*file.failure);
    (json ? report::writeUndoJson : report::printUndo)(llvm::outs(), files);
    return driver::statusOfUndo(files);
  }

  std::string folder;
  bool json = false;
};

} // namespace

std::unique_ptr<Command> makeUndoCommand() { return std::make_unique<UndoCommand>(); }

} // namespace restep::cli
