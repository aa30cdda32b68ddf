// How a subcommand declares its arguments.
//
// CLI11 does the parsing, but takes many seconds to compile, so only command.cpp includes it.
#pragma once

#include "support/error.h"

#include <functional>
#include <memory>
#include <vector>

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
class Option;
} // namespace CLI

namespace restep::cli {

class Argument {
public:
  explicit Argument(CLI::Option *option) : option(option) {}
  Argument &required();
  /// Accepts only these values, in any letter case, and stores them as spelled here.
  Argument &oneOf(const std::vector<std::string> &choices);
  /// What the help text calls the value.
  Argument &valueName(const std::string &name);
  Argument &excludes(const Argument &other);

private:
  CLI::Option *option;
};

/// A name without dashes declares a positional argument.
class Arguments {
public:
  explicit Arguments(CLI::App &app) : app(app) {}
  Argument flag(const std::string &names, bool &value, const std::string &help);
  Argument option(const std::string &names, std::string &value, const std::string &help);
  Argument option(const std::string &names, uint64_t &value, const std::string &help);
  /// A named option takes one value each time that it is given; a positional one takes the rest.
  Argument option(const std::string &names, std::vector<std::string> &values,
                  const std::string &help);
  /// Takes all that follows `--`, untouched.
  void verbatim(const std::string &name, std::vector<std::string> &values, const std::string &help);

  std::vector<std::string> *verbatimValues = nullptr;

private:
  CLI::App &app;
};

class Command {
public:
  struct Help {
    std::string name, summary, example;
  };

  virtual ~Command() = default;
  virtual Help help() const = 0;
  virtual void declare(Arguments &arguments) = 0;
  /// An error is printed as one line, and its status becomes the exit status.
  virtual Expected<Status> run() = 0;
};

/// Runs the command that `argv` names, and returns the exit status.
int dispatch(int argc, char **argv, const std::vector<std::unique_ptr<Command>> &commands);

/// Prints one line on standard error, with any text from an input made harmless.
void printFailure(const Failure &failure);
void printWarning(llvm::StringRef text);

} // namespace restep::cli
