// Temporary files and child processes for tests. A failure throws, which fails the test.
#pragma once

#include "harness/paths.h"
#include "support/bytes.h"
#include "support/error.h"

#include <stdexcept>

namespace restep::testing {

inline void must(Error error) {
  if (error)
    throw std::runtime_error(takeFailure(std::move(error)).message());
}

template <typename T> T must(Expected<T> value) {
  must(value.takeError());
  return std::move(*value);
}

ByteVector readFile(const std::string &path);

/// A folder that is removed with this object.
class TempDir {
public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir &) = delete;
  TempDir &operator=(const TempDir &) = delete;

  std::string path(const std::string &name = "") const { return root + "/" + name; }
  /// Returns the file's path.
  std::string write(const std::string &name, Bytes contents) const;
  std::string write(const std::string &name, StringRef text) const;

private:
  std::string root;
};

struct Outcome {
  int status = 0; ///< Negative if the program could not start or was killed.
  std::string out, err;
};

/// Runs a program, found on PATH unless it has a slash, with `environment` ("NAME=value") added.
Outcome run(const std::vector<std::string> &command,
            const std::vector<std::string> &environment = {});
/// The standard output of a program that must succeed.
std::string outputOf(const std::vector<std::string> &command);
Outcome runRestep(std::vector<std::string> arguments);

} // namespace restep::testing
