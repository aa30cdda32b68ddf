
#include "frontends/cli/commands.h"
#include "rewriter/errata/list.h"

namespace restep::cli {
namespace {

class RulesCommand : public Command {
  Help help() const override { return {"rules", "List the rules", "restep rules"}; }
  void declare(Arguments &) override {}

  Expected<Status> run() override {
    constexpr const char *row = "{0,-18} {1,-8} {2,-13} {3,-42} {4}\n";
    llvm::outs() << llvm::formatv(row, "RULE", "DEFAULT", "IF UNFIXED", "TRIGGER", "ACTION");
    for (const rules::RuleInfo &info : rules::allRules())
      llvm::outs() << llvm::formatv(row, info.name, nameOf(info.mode), nameOf(info.consequence),
                                    info.trigger, info.action);
    return Status::ok;
  }
};

} // namespace

std::unique_ptr<Command> makeRulesCommand() { return std::make_unique<RulesCommand>(); }

} // namespace restep::cli
