// What `check` and `rewrite` say about the parts of a tree that they did not see.
#include "driver/fixture.h"

namespace restep::testing {
namespace {

using namespace ::testing;

class Gate : public CommandTest {
protected:
  void SetUp() override {
    write("tree/safe.co", safeObject());
    write("store/pkg/lib/k.co", unsafeObject());
  }
};

TEST_F(Gate, SafeIsSaidOnlyOfAWholeTree) {
  EXPECT_THAT(expect(0, "restep check --strict tree"), HasSubstr("Safe on A0"));
  EXPECT_EQ(jsonAt(expect(0, "restep check tree --json"), "verdict"), "\"safe\"");

  struct Case {
    std::string setUp, flags, count, text;
    int strictStatus;
  };
  for (const Case &test : std::vector<Case>{
           {"cp -r store/pkg tree/x", "--exclude x", "excluded", "1 excluded path", 0},
           {"ln -s ../store tree/x", "", "links", "1 link not followed", 3},
           {"echo hsqs > tree/x", "", "unopened", "1 part that could not be opened", 3}}) {
    SCOPED_TRACE(test.setUp);
    expect(0, "rm -rf tree/x && " + test.setUp);
    EXPECT_THAT(expect(0, "restep check tree " + test.flags),
                AllOf(HasSubstr(test.text), HasSubstr("tree/x"), Not(HasSubstr("Safe"))));
    std::string json = expect(0, "restep check tree --json " + test.flags);
    EXPECT_EQ(jsonAt(json, "verdict"), "\"not-examined\"");
    EXPECT_EQ(jsonAt(json, "left_out/" + test.count), "1");
    EXPECT_THAT(expect(0, "restep diff tree tree --html - " + test.flags), HasSubstr(test.text));
    for (std::string command : {"check tree", "verify tree tree", "rewrite tree --in-place"})
      EXPECT_EQ(
          jsonAt(expect(test.strictStatus, "restep " + command + " --strict --json " + test.flags),
                 "status"),
          std::to_string(test.strictStatus));
  }
}

TEST_F(Gate, StrictWantsToFindCode) {
  write("none/other.co", otherGpuObject());
  expect(0, "restep check none && restep check none/other.co");
  EXPECT_THAT(shell("restep check --strict none").err, HasSubstr("no gfx1250 code was found"));
  expect(3, "restep check --strict none");
  expect(3, "restep rewrite --strict none/other.co -o out");
  expect(0, "test ! -e out");
}

TEST_F(Gate, ALinkToAnotherNamedTreeIsNoBlindSpot) {
  expect(0, "ln -s ../store/pkg tree/x && restep rewrite store --in-place && "
            "restep check --strict tree store");
}

TEST_F(Gate, FollowingLinksCoversAnEnvironmentMadeOfThem) {
  expect(0, "ln -s ../store/pkg/lib/k.co tree/a && ln -s \"$PWD/store/pkg\" tree/b && "
            "ln -s ../store/pkg/lib tree/c && ln -s ../../tree store/pkg/loop && "
            "ln -s \"$PWD/store/pkg/lib/k.co\" store/pkg/absolute");
  EXPECT_THAT(expect(1, "restep check tree --follow-links"), HasSubstr("has to fix 1 file"));

  expect(0, "restep rewrite tree -o copy --follow-links --strict && restep check --strict copy && "
            "restep verify tree copy --follow-links --strict && "
            "for name in a b/lib/k.co c/k.co b/absolute b/loop/a; do "
            "test copy/$name -ef copy/a || exit 1; done");
  EXPECT_EQ(read("store/pkg/lib/k.co"), unsafeObject());

  expect(0, "restep rewrite tree --in-place --follow-links --keep-originals kept && "
            "test -L tree/a -a -L tree/b && cmp store/pkg/lib/k.co copy/a && restep undo kept");
  EXPECT_EQ(read("store/pkg/lib/k.co"), unsafeObject());
}

TEST_F(Gate, AnOldCopyKeepsNothingStale) {
  write("tree/gone/deep/k.co", unsafeObject());
  write("tree/lib.co", unsafeObject());
  write("tree/turns", unsafeObject());
  expect(0, "ln -s lib.co tree/link && restep rewrite tree -o copy && "
            "rm -r tree/gone tree/link tree/turns && mkdir tree/turns");
  if (shell("python3 -c 'import os; os.setxattr(\"copy\", \"user.test\", b\"\")'").status)
    GTEST_SKIP() << "the file system has no extended attributes";
  write("tree/lib.co", refusedObject());
  expect(3, "restep rewrite tree -o copy");
  EXPECT_EQ(expect(0, "find copy | sort"), "copy\ncopy/safe.co\ncopy/turns\n");
}

TEST_F(Gate, ACopyLosesWhatIsTheUsersOnlyWhenAsked) {
  write("tree/edited", asBytes("text"));
  expect(0, "restep rewrite tree -o copy && rm tree/edited && echo more >> copy/edited && "
            "mkdir copy/mine && echo text > copy/mine/notes");
  EXPECT_THAT(expect(0, "restep rewrite tree -o copy && cat copy/edited copy/mine/notes"),
              AllOf(HasSubstr("--delete"), HasSubstr("copy/mine"), HasSubstr("copy/edited")));
  expect(3, "restep rewrite tree -o copy --strict");
  expect(0, "restep rewrite tree -o copy --delete --strict && diff -r tree copy");
  expect(0, "mkdir copy/in && mv tree copy/in && restep rewrite copy/in/tree -o copy --delete && "
            "cmp copy/in/tree/safe.co copy/safe.co");
}

} // namespace
} // namespace restep::testing
