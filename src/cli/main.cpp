#include "cli/commands.h"

int main(int argc, char **argv) {
  using namespace restep::cli;
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(makeCheckCommand());
  commands.push_back(makeRewriteCommand());
  commands.push_back(makeVerifyCommand());
  commands.push_back(makeDiffCommand());
  commands.push_back(makeExecCommand());
  commands.push_back(makeDoctorCommand());
  commands.push_back(makeRunCommand());
  commands.push_back(makeInspectCommand());
  commands.push_back(makeBuildCommand());
  commands.push_back(makeRulesCommand());
  return dispatch(argc, argv, commands);
}
