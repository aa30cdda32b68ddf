#include "frontends/cli/command.h"

#include "support/signals.h"
#include "support/text.h"

#include <CLI/CLI.hpp>
#include <llvm/ADT/StringExtras.h>

namespace restep::cli {
namespace {

Status runCommand(Command &command) {
  Failure failure{Status::badInput, "there is not enough memory"};
  try {
    Expected<Status> status = command.run();
    if (status)
      return *status;
    failure = takeFailure(status.takeError());
  } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): `failure` says so.
  }
  printFailure(failure);
  return failure.status;
}

/// LLVM would end the process over a write error that nobody has looked at.
Status closeStandardStreams() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  // Whoever closed the pipe, such as `head`, has seen enough.
  if (error && error != std::errc::broken_pipe)
    printFailure({Status::badInput, "standard output: cannot write: " + error.message()});
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return error ? Status::badInput : Status::ok;
}

// CLI11 reads a word such as [a,b] as a list, but here it is a file name. So such a word gets a NUL
// at its end, which no real argument has, and loses it again on its way to the command.
std::string protect(llvm::StringRef word) {
  return word.starts_with("[") && word.ends_with("]") ? word.str() + '\0' : word.str();
}
std::string unprotect(const std::string &word) { return word.substr(0, word.find('\0')); }

Status printUsageError(const CLI::App &app, const CLI::ParseError &error, llvm::StringRef first) {
  std::string cause = error.what(), help = "restep --help";
  if (!app.get_subcommands().empty())
    help = "restep " + app.get_subcommands()[0]->get_name() + " --help";
  else if (!first.starts_with("-"))
    cause = "there is no command '" + first.str() + "'";
  printFailure({Status::badInput, cause + "; see '" + help + "'"});
  return Status::badInput;
}

} // namespace

Argument &Argument::required() {
  option->required();
  return *this;
}

Argument &Argument::oneOf(const std::vector<std::string> &choices) {
  option->transform(CLI::IsMember(choices, CLI::ignore_case).description(""));
  option->type_name(llvm::join(choices, "|"));
  return *this;
}

Argument &Argument::valueName(const std::string &name) {
  option->type_name(name);
  return *this;
}

Argument &Argument::excludes(const Argument &other) {
  option->excludes(other.option);
  return *this;
}

Argument Arguments::flag(const std::string &names, bool &value, const std::string &help) {
  return Argument(app.add_flag(names, value, help));
}

Argument Arguments::option(const std::string &names, std::string &value, const std::string &help) {
  return Argument(app.add_option(names, value, help)->type_name(""));
}

Argument Arguments::option(const std::string &names, uint64_t &value, const std::string &help) {
  auto parse = [&value, names](const std::string &text) {
    if (llvm::StringRef(text).getAsInteger(0, value))
      throw CLI::ValidationError(names, "'" + text + "' is not a whole number");
  };
  return Argument(app.add_option_function<std::string>(names, parse, help)->type_name("N"));
}

Argument Arguments::option(const std::string &names, std::vector<std::string> &values,
                           const std::string &help) {
  CLI::callback_t keep = [&values](const CLI::results_t &results) {
    values = results;
    return true;
  };
  CLI::Option *option = app.add_option(names, std::move(keep), help)->take_all();
  if (!names.starts_with("-"))
    option->expected(0, -1)->allow_extra_args();
  return Argument(option);
}

void Arguments::verbatim(const std::string &name, std::vector<std::string> &values,
                         const std::string &help) {
  verbatimValues = &values;
  CLI::callback_t reject = [name](const CLI::results_t &) -> bool {
    throw CLI::ValidationError("write -- before " + name);
  };
  app.add_option(name, std::move(reject), help)->take_all()->expected(0, -1)->allow_extra_args();
}

int dispatch(int argc, char **argv, const std::vector<std::unique_ptr<Command>> &commands) {
  CLI::App app("Rewrites gfx1250 code compiled for B0 so that it is right on A0.", "restep");
  app.set_version_flag("--version", "restep " RESTEP_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example:\n"
             "  restep check /opt/rocm\n"
             "  restep rewrite /opt/rocm --in-place\n"
             "  restep rewrite --help\n\n"
             "Exit status: 0 success, 1 a finding, 2 bad usage or input, 3 refused or undecided");
  Command *chosen = nullptr;
  for (const auto &command : commands) {
    Command::Help help = command->help();
    CLI::App *subcommand = app.add_subcommand(help.name, help.summary);
    subcommand->footer("Example:\n  " + help.example);
    subcommand->callback([&] { chosen = command.get(); });
    Arguments arguments(*subcommand);
    command->declare(arguments);
    for (CLI::Option *option : subcommand->get_options())
      option->transform(unprotect);
    // These are another program's, so CLI11 is not shown them.
    if (arguments.verbatimValues && argc > 1 && argv[1] == help.name) {
      char **dashes = std::find(argv, argv + argc, llvm::StringRef("--"));
      arguments.verbatimValues->assign(std::min(dashes + 1, argv + argc), argv + argc);
      argc = static_cast<int>(dashes - argv);
    }
  }

  std::vector<std::string> lastFirst;
  for (int index = argc - 1; index > 0; --index)
    lastFirst.push_back(protect(argv[index]));
  try {
    app.parse(std::move(lastFirst));
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return static_cast<int>(printUsageError(app, error, argc > 1 ? argv[1] : ""));
  }
  if (!chosen) {
    llvm::errs() << app.help();
    return static_cast<int>(Status::badInput);
  }

  endCleanlyOnSignals();
  Status status = runCommand(*chosen);
  Status closed = closeStandardStreams();
  // `exec` ends with its program's status, which has no rank among ours.
  return static_cast<int>(closed == Status::ok ? status : worse(status, closed));
}

void printFailure(const Failure &failure) {
  llvm::errs() << "restep: " + printable(failure.forPeople()) + "\n";
}

void printWarning(llvm::StringRef text) {
  llvm::errs() << "restep: warning: " + printable(text) + "\n";
}

} // namespace restep::cli
