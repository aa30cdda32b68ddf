// Packages are made and read by their own tools, and rewritten by the real command.
#pragma once

#include "driver/fixture.h"

namespace restep::testing {

/// Its folder has `b0.co`, `a0.co` as a rewrite of that gives it, and `other.co` for another GPU.
class PackageTest : public CommandTest {
protected:
  void SetUp() override {
    static const ByteVector other = otherGpuObject();
    write("b0.co", unsafeObject());
    write("other.co", other);
    sh("restep rewrite b0.co -o a0.co");
  }

  /// Runs a script that stops at its first failure. `forms` runs forms.py.
  std::string sh(const std::string &script, int status = 0) const {
    return expect(status, "set -eo pipefail; forms() { ${RESTEP_PYTHON:-/usr/bin/python3} '" +
                              sourcePath("tests/formats/packages/forms.py") + "' \"$@\"; }\n" +
                              script);
  }

  /// What must hold of every form that can be rewritten.
  void rewriteWell(const std::string &input, const std::string &output) const {
    SCOPED_TRACE(input);
    // What a test writes becomes a first input of the fuzzer.
    if (std::filesystem::is_regular_file(folder.path(input)))
      write("seed", read(input));
    expect(1, "restep check " + input);
    expect(1, "restep verify " + input + " " + input);
    sh("in=" + input + " out=" + output + R"(
       restep rewrite $in -o $out --jobs 3
       restep check --strict $out
       restep verify --strict $in $out
       rm -rf again twice
       restep rewrite $in -o again --jobs 1 && diff -r $out again
       restep rewrite $out -o twice && diff -r $out twice)");
  }

  /// It ends with `status` under a cap of 1 GiB, says `cause`, and changes nothing.
  void expectRejected(int status, const std::string &input, const std::string &cause) const {
    SCOPED_TRACE(input);
    sh("rm -rf before; cp -a " + input + " before");
    Outcome outcome = shell(memoryCap + "restep rewrite --in-place -j 2 " + input);
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(cause));
    sh("diff -r before " + input);
  }

private:
  // A sanitizer reserves far more addresses than that.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  const std::string memoryCap;
#else
  const std::string memoryCap = "ulimit -v 1048576; ";
#endif
};

} // namespace restep::testing
