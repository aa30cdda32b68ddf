// The subcommands, each defined in the file of its name.
#pragma once

#include "frontends/cli/command.h"

namespace restep::cli {

std::unique_ptr<Command> makeBuildCommand();
std::unique_ptr<Command> makeCheckCommand();
std::unique_ptr<Command> makeCostCommand();
std::unique_ptr<Command> makeDiffCommand();
std::unique_ptr<Command> makeDoctorCommand();
std::unique_ptr<Command> makeExecCommand();
std::unique_ptr<Command> makeInspectCommand();
std::unique_ptr<Command> makeRewriteCommand();
std::unique_ptr<Command> makeRulesCommand();
std::unique_ptr<Command> makeRunCommand();
std::unique_ptr<Command> makeSelftestCommand();
std::unique_ptr<Command> makeUndoCommand();
std::unique_ptr<Command> makeVerifyCommand();

} // namespace restep::cli
