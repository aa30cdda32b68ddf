// Running restep on a machine whose ROCr is the stand-in.
#pragma once

#include "harness/emulate.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>

namespace restep::testing {

using Words = std::vector<std::string>;

inline auto endsWith(int status, const std::string &message) {
  using namespace ::testing;
  return AllOf(Field(&Outcome::status, status), Field(&Outcome::err, HasSubstr(message)));
}

inline void PrintTo(const Outcome &outcome, std::ostream *out) { // NOLINT: GoogleTest's name.
  *out << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

struct OnStandIn : ::testing::Test {
  Outcome restep(Words arguments, Words environment = {}) const {
    arguments.insert(arguments.begin(), program);
    environment.insert(environment.begin(),
                       {"LD_LIBRARY_PATH=" + buildPath("tests/stand_in"), "RESTEP_CACHE=off"});
    return run(arguments, environment);
  }

  TempDir folder;
  const std::string program = buildPath("bin/restep");
};

} // namespace restep::testing
