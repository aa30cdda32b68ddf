// Keeping originals and putting them back, and the note that says how an output was made.
#include "driver/fixture.h"

namespace restep::testing {
namespace {

using namespace ::testing;

class Undo : public CommandTest {
protected:
  void SetUp() override {
    write("tree/a.co", unsafeObject());
    write("tree/lib/b\xff\n.co", makeBundle(unsafeObject()));
    write("tree/safe.co", safeObject());
    expect(0, "ln tree/a.co tree/lib/twin && chmod 451 tree/a.co && "
              "touch -d '2020-01-02 03:04:05.678' tree/a.co && cp -a tree old");
  }

  std::string describe(const std::string &root) const {
    return expect(0, "cd " + root + " && find . -type f -printf '%p %m %n %T@\\n' | sort");
  }

  const std::string rewrite = "restep rewrite tree --in-place --keep-originals kept";
};

TEST_F(Undo, PutsBackBytesModesTimesAndHardLinks) {
  expect(0, rewrite + " && " + rewrite + " && restep check --strict tree && restep check .//kept");
  EXPECT_EQ(jsonAt(asText(read("kept/manifest.json")).str(), "version"), "1");
  EXPECT_EQ(expect(0, "cd / && restep undo \"$OLDPWD/kept\""), "3 files put back.\n");
  expect(0, "diff -r tree old");
  EXPECT_EQ(describe("tree"), describe("old"));
  EXPECT_EQ(expect(0, "restep undo kept"), "0 files put back, 3 already original.\n");
  expect(0, rewrite + " && restep undo kept && diff -r tree old");
}

TEST_F(Undo, SkipsWhatHasChangedAndTheSameRewriteWorksAfterAnUpgrade) {
  const ByteVector upgraded = assembleKernel("s_nop 1\n" + swapBody, swapShape);
  expect(0, rewrite + " && rm tree/a.co tree/lib/twin");
  write("tree/a.co", upgraded);
  EXPECT_THAT(expect(0, "restep undo kept"),
              AllOf(HasSubstr("/tree/a.co\n"), HasSubstr("/lib/twin\n"),
                    HasSubstr("1 file put back, 2 skipped")));
  EXPECT_EQ(read("tree/a.co"), upgraded);
  expect(0, rewrite + " && restep check tree");
  EXPECT_EQ(jsonAt(expect(0, "restep undo kept --json"), "files/0/outcome"), "\"restored\"");
  EXPECT_EQ(read("tree/a.co"), upgraded);
}

TEST_F(Undo, TrustsNothingThatIsDamaged) {
  EXPECT_THAT(shell("restep undo tree").err, HasSubstr("no manifest.json"));
  EXPECT_THAT(shell("restep rewrite tree --in-place --keep-originals tree/x/y").err,
              HasSubstr("inside the input"));
  expect(0, "diff -r tree old && " + rewrite +
                " && cp -a tree new && chmod u+w kept/originals/* "
                "&& for file in kept/originals/*; do echo >> $file; done");
  expect(2, "restep undo kept");
  expect(0, "sed -i 's/\"version\": 1/\"version\": 2/' kept/manifest.json");
  EXPECT_THAT(shell("restep undo kept").err, HasSubstr("version 2"));
  expect(2, rewrite);
  expect(0, "diff -r tree new");
}

TEST_F(Undo, AKillAtAnyPointLosesNoOriginal) {
  expect(0, "restep rewrite old -o new");
  const std::string reset = "rm -rf tree kept && cp -a old tree";
  size_t kills = 0;
  for (bool duringUndo : {false, true}) {
    for (std::string call : {"linkat", "link", "rename", "fsync"}) {
      for (int count = 1;; ++count) {
        SCOPED_TRACE(call + " " + std::to_string(count));
        expect(0, reset + (duringUndo ? " && " + rewrite : ""));
        if (shell("strace -o log -e inject=" + call + ":signal=KILL:when=" + std::to_string(count) +
                  " " + (duringUndo ? "restep undo kept" : rewrite + " -j 1") + "; exit $?")
                .status != 137)
          break;
        ++kills;
        expect(0, "(test ! -e kept/manifest.json || restep undo kept) && "
                  "diff -r -x '.restep-*.tmp' tree old && " +
                      rewrite + " && diff -r tree new");
      }
    }
  }
  EXPECT_GT(kills, 20u);
}

TEST_F(Undo, NewFilesReachTheDiskFirstAndTogether) {
  auto calls = [&](const std::string &command) {
    return expect(
        0, "strace -f -o log -e trace=fsync,syncfs,rename " + command +
               " > out && grep -oE '(sync|rename)(fs)?\\(' log | uniq -c | tr -s ' \\n' ' '");
  };
  EXPECT_EQ(calls("restep rewrite old/lib/b* --in-place"), " 1 sync( 1 rename( ");
  expect(0, "mkdir many && for n in {1..30}; do cp old/a.co many/$n; done");
  EXPECT_THAT(calls("restep rewrite many --in-place -j 1"), StartsWith(" 1 syncfs( "));
  expect(0, "test $(grep -c sync log) -lt 10");
}

TEST_F(Undo, NoBackupIsRewrittenOrFailsACheck) {
  expect(0, "restep rewrite tree --in-place --backup .1 && cp -r tree moved && " + rewrite +
                " && restep rewrite moved --in-place && restep rewrite . --in-place --exclude old "
                "&& restep rewrite tree -o copy && restep check --strict tree copy kept tree/*");
  for (std::string name : {"tree/a.co.1", "moved/a.co.1", "copy/a.co.1"})
    EXPECT_EQ(read(name), unsafeObject()) << name;
  EXPECT_THAT(expect(0, "restep check tree"), HasSubstr("3 backups"));
  expect(3, "restep rewrite tree/a.co.1 --in-place");

  // What only has a backup's name or bytes, or is reached by a link, may be loaded.
  expect(3, "ln -s a.co.1 tree/link && restep check --strict tree");
  expect(1, "cp old/a.co moved/a.co.2 && restep check moved");
  expect(1, "cp -f old/lib/b* copy/a.co.1 && restep check copy");
}

TEST_F(Undo, ABackupFromBeforeTheListIsKnownByTheFileBesideIt) {
  expect(0, "mkdir early && cp old/a.co early/a.co.orig && restep rewrite old/a.co -o noted && " +
                llvmTool("llvm-objcopy") + " -R .note.restep noted early/a.co");
  expect(0, "restep check early && restep rewrite early --in-place && "
            "cp -f old/a.co early/a.co && restep rewrite early --in-place");
  EXPECT_EQ(read("early/a.co.orig"), unsafeObject());
  expect(1, "cp old/a.co tree/a.co.orig && restep check tree --exclude a.co --exclude lib");
}

using Provenance = Undo;

TEST_F(Provenance, CheckShowsHowAnOutputWasMade) {
  std::string report = expect(0, "restep rewrite old/a.co -o out --layout preserve --json");
  EXPECT_EQ(jsonAt(report, "files/0/sha256"),
            expect(0, "printf '\"%s\"' $(sha256sum < old/a.co | cut -c-64)"));
  EXPECT_EQ(jsonAt(report, "files/0/output_sha256"),
            expect(0, "printf '\"%s\"' $(sha256sum < out | cut -c-64)"));
  std::string version = expect(0, "restep --version | cut -d' ' -f2 | tr -d '\\n'");
  EXPECT_EQ(jsonAt(report, "restep_version"), '"' + version + '"');
  EXPECT_THAT(expect(0, "restep check out"),
              ContainsRegex("by restep " + version +
                            " with rule set [0-9]+ and --layout preserve.*xxh128:[0-9a-f]{32}"));
  EXPECT_THAT(expect(0, llvmTool("llvm-readelf") + " -nl out 2>&1"),
              AllOf(ContainsRegex("restep +0x"), Not(HasSubstr("warning")),
                    ContainsRegex("None [^\n]*\\.note\\.restep")));
}

TEST_F(Provenance, CheckNamesWhatCorrectedRulesMade) {
  expect(0,
         "restep rewrite tree --in-place && sed -i 's/\"rule_set\":./\"rule_set\":1/' tree/a.co");
  EXPECT_THAT(expect(0, "restep check tree"),
              AllOf(HasSubstr("tree/a.co: made with rules that have since been corrected"),
                    Not(HasSubstr("twin: made")), Not(HasSubstr("Safe on A0"))));
  EXPECT_EQ(jsonAt(expect(0, "restep check tree --json"), "files/0/verdict"), "\"outdated\"");
}

TEST_F(Provenance, RelocatableObjectsStillLinkAndTheirNotesAddUp) {
  for (std::string name : {"first", "second", "third"}) {
    KernelShape shape = swapShape;
    shape.name = name;
    write(name, assembleObject(kernelSource(swapBody, shape) + metadataSource({shape})));
  }
  expect(0, "restep rewrite first --in-place && restep rewrite second --in-place");
  write("linked", link({read("first"), read("second"), read("third")}));
  std::string report =
      expect(0, "restep rewrite linked -o out --verify >&2 && restep check out --json");
  EXPECT_NE(jsonAt(report, "files/0/objects/0/provenance/2"), "missing");
  EXPECT_EQ(jsonAt(report, "files/0/objects/0/provenance/3"), "missing");
}

} // namespace
} // namespace restep::testing
