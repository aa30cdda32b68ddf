// check, rewrite and verify on directories.
#include "driver/fixture.h"

#include <sys/xattr.h>

namespace restep::testing {
namespace {

using namespace ::testing;

class Trees : public CommandTest {
protected:
  void SetUp() override {
    write("tree/lib/a.co", unsafeObject());
    write("tree/lib/deep/b", makeBundle(unsafeObject(), {"-compress"}));
    write("tree/lib/safe.co", safeObject());
    write("tree/share/notes.txt", asBytes("hello"));
    write("outside/c.co", unsafeObject());
    expect(0, "cd tree && chmod 2750 lib/deep && chmod 455 lib/a.co && ln lib/a.co share/twin && "
              "ln -s lib/a.co inner && ln -s ../outside outer && ln -s nowhere broken && "
              "mkfifo pipe && touch -d 2020-01-01 share/notes.txt");
    // Only root can give a file away, and only some file systems have extended attributes.
    shell("chown 1234:5678 tree/lib/a.co");
    setxattr(folder.path("tree/lib/deep/b").c_str(), "user.origin", "wheel", 5, 0);
    attribute = attributeOf("tree/lib/deep/b");
  }

  std::string describe(const std::string &root) const {
    return expect(0, "cd " + root + " && find . -printf '%p %y %m %U:%G %n %l\\n' | sort");
  }

  std::string attributeOf(const std::string &name) const {
    std::string value(16, '\0');
    getxattr(folder.path(name).c_str(), "user.origin", value.data(), value.size());
    return value;
  }

  std::string attribute;
};

TEST_F(Trees, CheckTellsWrongResultsFromPrecautions) {
  expect(0, "echo hsqs > tree/share/image");
  EXPECT_THAT(expect(1, "restep check tree"),
              AllOf(ContainsRegex("WRONG RESULT +HANG +FAULT +PRECAUTION"),
                    ContainsRegex("needs rewrite +2 +- +- +1 +tree/lib/deep/b"),
                    ContainsRegex("safe +- +- +- +- +tree/lib/safe.co"),
                    HasSubstr("tree/share/image"), HasSubstr("tree/outer"),
                    HasSubstr("Not safe on A0")));
  EXPECT_THAT(expect(0, "restep check tree --exclude deep/ --exclude '*/a.co' --exclude twin"),
              AllOf(HasSubstr("in what was examined"), Not(HasSubstr("Safe on A0"))));
}

TEST_F(Trees, InPlaceKeepsEverythingButTheCode) {
  const std::string untouched = "stat -c '%i %y' tree/lib/safe.co tree/share/notes.txt";
  std::string before = describe("tree"), identities = expect(0, untouched);
  EXPECT_THAT(expect(0, "restep rewrite tree --in-place && restep check tree"),
              HasSubstr("2 rewritten and verified without the solver, 1 already safe"));
  EXPECT_EQ(describe("tree"), before);
  EXPECT_EQ(expect(0, untouched), identities);
  EXPECT_EQ(attributeOf("tree/lib/deep/b"), attribute);
  EXPECT_EQ(read("outside/c.co"), unsafeObject());
  expect(0, "test tree/lib/a.co -ef tree/share/twin");
}

TEST_F(Trees, ACopyIsCompleteAndCanBeMadeAgain) {
  for (const char *jobs : {"1", "4"}) {
    expect(0, std::string("restep rewrite tree -o copy --verify --jobs ") + jobs);
    EXPECT_EQ(describe("copy"), describe("tree"));
  }
  EXPECT_EQ(attributeOf("copy/lib/deep/b"), attribute);
  EXPECT_EQ(read("tree/lib/a.co"), unsafeObject());
  expect(0, "restep check copy && restep verify tree copy && ! test copy/share/notes.txt -nt "
            "tree/share/notes.txt && restep diff tree copy | grep '6 changes in 2 functions'");
  EXPECT_THAT(expect(1, "rm copy/lib/deep/b && restep verify tree copy"),
              HasSubstr("there is no file copy/lib/deep/b"));
}

TEST_F(Trees, ADestinationThatWasThereKeepsItsMode) {
  EXPECT_EQ(expect(0, "mkdir -m 1777 shared && mkdir -m 700 private && chmod 755 tree && "
                      "for to in shared private new; do restep rewrite tree -o $to > log; done && "
                      "stat -c %a shared private new"),
            "1777\n700\n755\n");
}

TEST_F(Trees, VerifyFollowsEveryNameOfAHardLink) {
  expect(0, "restep rewrite tree -o copy && rm copy/share/twin");
  EXPECT_THAT(expect(1, "restep verify tree copy"), HasSubstr("there is no file copy/share/twin"));
  EXPECT_THAT(expect(1, "cp tree/lib/a.co copy/share/twin && restep verify tree copy"),
              HasSubstr("tree/share/twin: differs"));
}

TEST_F(Trees, ALinkFromTheCopyBackToTheInputGetsAWarning) {
  Outcome outcome = shell("ln -s \"$PWD/tree/lib/a.co\" tree/absolute && ln -s ../tree/lib tree/up "
                          "&& restep rewrite tree -o copy");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("tree/absolute: in the copy, this link still leads"),
                                 HasSubstr("tree/up: "), Not(HasSubstr("tree/inner")),
                                 Not(HasSubstr("tree/broken")), Not(HasSubstr("tree/outer"))));
}

TEST_F(Trees, ALinkInTheDestinationIsNotWrittenThrough) {
  expect(2, "mkdir copy && ln -s ../outside copy/lib && restep rewrite tree -o copy");
  EXPECT_EQ(expect(0, "ls outside"), "c.co\n");
}

TEST_F(Trees, ExcludedFilesKeepTheirBytes) {
  expect(0,
         "restep rewrite tree -o copy --exclude lib/deep && cmp {tree,copy}/lib/deep/b && "
         "restep rewrite tree --in-place --exclude tree/lib/deep && cmp {tree,copy}/lib/deep/b && "
         "restep check tree/lib/a.co copy/lib/a.co");
}

TEST_F(Trees, BackupsSurviveASecondRun) {
  const std::string command = "restep rewrite tree --in-place --backup .orig";
  EXPECT_EQ(shell(command + " && " + command).err, "");
  EXPECT_EQ(read("tree/lib/a.co.orig"), unsafeObject());
  EXPECT_EQ(expect(0, "find tree -name '*.orig' | sort"),
            "tree/lib/a.co.orig\ntree/lib/deep/b.orig\ntree/share/twin.orig\n");
}

TEST_F(Trees, AFileThatOnlyLooksLikeABackupIsReported) {
  write("tree/libx.so.1", unsafeObject());
  expect(0, "ln -s libx.so.1 tree/libx.so && restep rewrite tree --in-place --backup .1");
  EXPECT_THAT(expect(0, "restep rewrite tree --in-place --backup .1"),
              AllOf(ContainsRegex("no file's backup[^\n]*\n  tree/libx.so.1\n"),
                    ContainsRegex("restep kept[^\n]*\n  tree/lib/a.co.1\n")));
}

TEST_F(Trees, AHardLinkFromOutsideGetsAWarning) {
  Outcome outcome = shell("ln tree/lib/a.co outside/link && restep rewrite tree --in-place");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("warning: tree/lib/a.co: 1 other hard link"));
  EXPECT_EQ(read("outside/link"), unsafeObject());
}

TEST_F(Trees, OneBadFileSetsTheStatusAndStopsNoOther) {
  write("tree/0-refused", refusedObject());
  expect(3, "restep rewrite tree -o copy");
  expect(0, "restep check copy && test ! -e copy/0-refused");
  write("tree/0-cut", Bytes(unsafeObject()).take_front(900));
  EXPECT_THAT(expect(2, "restep rewrite tree --in-place"), HasSubstr("2 failed"));
  expect(0, "restep check tree --exclude '0-*'");
  EXPECT_EQ(read("tree/0-refused"), refusedObject());
}

TEST_F(Trees, AfterAKillEachFileIsOldOrNewAndASecondRunFinishes) {
  write("old", assembleKernel(".rept 2000\n" + swapBody + "\n.endr", swapShape));
  expect(0, "restep rewrite old -o new && mkdir many");
  for (std::string signal : {"INT", "KILL"}) {
    SCOPED_TRACE(signal);
    // The signal comes once the first file is done. Job control keeps SIGINT from being ignored.
    shell(
        "for n in {10..49}; do cp old many/$n; done; set -m; restep rewrite many --in-place -j 2 & "
        "while cmp -s old many/10 && kill -0 $!; do :; done; kill -" +
        signal + " $!; wait $!");
    expect(0, "for file in many/*; do cmp -s old $file || cmp new $file || exit 1; done");
    if (signal == "INT")
      expect(0, "test $(ls -A many | wc -l) = 40");
    expect(
        0,
        "sh -c 'touch many/.restep-$$-1f.tmp' && restep rewrite many --in-place && "
        "test $(ls -A many | wc -l) = 40 && for file in many/*; do cmp new $file || exit 1; done");
  }
}

TEST_F(Trees, ProgressShowsOnlyOnATerminal) {
  EXPECT_THAT(expect(1, "TERM=xterm script -qec 'restep check tree' /dev/null"),
              ContainsRegex("\\[[#.]+\\] +[0-9]+% +1 of 4 files"));
  EXPECT_EQ(shell("restep check tree").err, "");
}

} // namespace
} // namespace restep::testing
