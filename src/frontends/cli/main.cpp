#include "frontends/cli/commands.h"

#include <malloc.h>

int main(int argc, char **argv) {
#ifdef __GLIBC__
  // What one function's analysis frees, the next needs. Giving it back only costs page faults.
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
#endif
  using namespace restep::cli;
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(makeCheckCommand());
  commands.push_back(makeRewriteCommand());
  commands.push_back(makeUndoCommand());
  commands.push_back(makeVerifyCommand());
  commands.push_back(makeDiffCommand());
  commands.push_back(makeCostCommand());
  commands.push_back(makeExecCommand());
  commands.push_back(makeDoctorCommand());
  commands.push_back(makeRunCommand());
  commands.push_back(makeSelftestCommand());
  commands.push_back(makeInspectCommand());
  commands.push_back(makeBuildCommand());
  commands.push_back(makeRulesCommand());
  return dispatch(argc, argv, commands);
}
