
#include "frontends/cli/commands.h"
#include "rewriter/errata/list.h"

namespace restep::cli {
namespace {

class RulesCommand : public Command {
  Help help() const override {
    return {"rules", "List the rules, or explain one", "restep rules\n  restep rules ds-2addr"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("NAME", name, "The rule to explain");
  }

  Expected<Status> run() override { return name.empty() ? list() : explain(); }

  Expected<Status> explain() const {
    std::optional<rules::Rule> rule = rules::ruleNamed(StringRef(name).trim());
    if (!rule)
      return badInput("there is no rule '{0}'; 'restep rules' lists them", name);
    const rules::RuleInfo &info = rules::infoOf(*rule);
    llvm::outs() << llvm::formatv("{0}\nDefault: {1}. If unfixed: {2}.\n",
                                  rules::explanationOf(*rule), nameOf(info.mode),
                                  nameOf(info.consequence));
    return Status::ok;
  }

  static Status list() {
    constexpr const char *row = "{0,-18} {1,-8} {2,-13} {3,-42} {4}\n";
    llvm::outs() << llvm::formatv(row, "RULE", "DEFAULT", "IF UNFIXED", "TRIGGER", "ACTION");
    for (const rules::RuleInfo &info : rules::allRules())
      llvm::outs() << llvm::formatv(row, info.name, nameOf(info.mode), nameOf(info.consequence),
                                    info.trigger, info.action);
    return Status::ok;
  }

  std::string name;
};

} // namespace

std::unique_ptr<Command> makeRulesCommand() { return std::make_unique<RulesCommand>(); }

} // namespace restep::cli
