#include "driver/report/kernels.h"
#include "driver/report/summary.h"
#include "formats/containers/walk.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/shared_flags.h"
#include "support/input_file.h"

namespace restep::cli {
namespace {

class InspectCommand : public Command {
  Help help() const override {
    return {"inspect", "List each kernel's registers, LDS, scratch and occupancy",
            "restep inspect kernels.hsaco --headers"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("FILE", path, "A code object for any AMD GPU, or a container").required();
    arguments.flag("--headers", headers, "Decode each kernel's header, field by field");
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    TRY_ASSIGN(InputFile file, InputFile::open(path));
    std::vector<inspect::ObjectSummary> objects;
    Expected<containers::Inventory> inventory =
        containers::forEachObject(file.bytes(), [&](const containers::FoundObject &found) -> Error {
          TRY_ASSIGN(objects.emplace_back(), inspect::summarise(found.bytes));
          objects.back().location = found.location;
          return Error::success();
        });
    std::string name = displayPath(path);
    TRY(within(name, inventory.takeError()));
    TRY(file.checkUnchanged());
    if (!inventory->recognised)
      return within(name, badInput("not a code object, nor a container that restep knows"));

    for (const containers::Unexamined &part : inventory->unexamined)
      printWarning(report::placeOf(name, part.location) + ": not examined: " + part.reason);
    if (json)
      report::writeKernelsJson(llvm::outs(), path, objects, headers);
    else
      report::printKernels(llvm::outs(), name, objects, headers);
    return Status::ok;
  }

  std::string path;
  bool headers = false, json = false;
};

} // namespace

std::unique_ptr<Command> makeInspectCommand() { return std::make_unique<InspectCommand>(); }

} // namespace restep::cli
