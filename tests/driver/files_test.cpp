// check, rewrite, verify and diff on single files.
#include "driver/fixture.h"
#include "harness/emulate.h"
#include "harness/tools.h"

#include <numeric>

namespace restep::testing {
namespace {

using namespace ::testing;

class Files : public CommandTest {
protected:
  void SetUp() override { write("in.co", unsafeObject()); }

  /// Wraps the object, rewrites that, and returns the object that other tools unpack.
  ByteVector roundTrip(const ContainerKind &kind, Bytes object) {
    write("in", kind.make(object));
    expect(1, "restep check in");
    expect(0, "restep rewrite in -o out && restep check out && restep verify in out && "
              "restep rewrite out -o again && cmp out again");
    return kind.unpack(read("out")).back();
  }

  /// The start of a script that may use 1 GiB. Empty under a sanitizer, which needs more.
  std::string memoryCap() const {
    const std::string cap = "ulimit -v 1048576; ";
    return shell(cap + "restep --version").status == 0 ? cap : "";
  }

  /// The script ends with exit 2 and one line, and leaves the folder as it was.
  void expectBadInput(const std::string &script, const std::string &cause) {
    const std::string snapshot = "find . -type f | sort | xargs md5sum";
    std::string before = expect(0, snapshot);
    Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("restep: "), HasSubstr(cause))) << script;
    EXPECT_EQ(StringRef(outcome.err).count('\n'), 1u) << outcome.err;
    EXPECT_EQ(expect(0, snapshot), before) << script;
  }
};

/// The object swaps each lane's two words on both steppings.
void expectSwaps(Bytes object) {
  std::vector<uint32_t> words(64), swapped;
  std::iota(words.begin(), words.end(), 100);
  for (size_t index = 0; index < words.size(); ++index)
    swapped.push_back(words[index ^ 1]);
  for (emulator::Stepping stepping : {emulator::Stepping::a0, emulator::Stepping::b0}) {
    Emulation result = emulate(object, {bytesOf(words)}, {.machine = {stepping}});
    EXPECT_EQ(result.error(), "");
    EXPECT_EQ(valuesOf<uint32_t>(result.buffers[0]), swapped);
  }
}

TEST_F(Files, EveryHelpHasAnExample) {
  for (std::string command : {"", "check", "rewrite", "verify", "diff", "exec", "doctor", "run",
                              "inspect", "build", "rules"})
    EXPECT_THAT(expect(0, "restep " + command + " --help"),
                ContainsRegex("Example:\n.*restep " + command));
}

TEST_F(Files, CheckRewriteCheck) {
  EXPECT_THAT(expect(1, "restep check in.co"), AllOf(ContainsRegex("ds-2addr +2 +wrong result"),
                                                     ContainsRegex("clause +1 +precau")));
  EXPECT_THAT(expect(1, "restep check in.co --sites"), ContainsRegex("0x10 +clause +s_clause 0x1"));
  EXPECT_THAT(expect(0, "restep rewrite in.co -o out.co --verify"),
              AllOf(HasSubstr("fixed 3 sites"), HasSubstr("verified"),
                    ContainsRegex("k +\\+[0-9]+ +\\+[0-9]+ .* clause 1, ds-2addr 2")));
  EXPECT_THAT(expect(0, "restep check out.co"), HasSubstr("safe on A0"));
  EXPECT_THAT(expect(0, "restep verify in.co out.co"), HasSubstr("no difference found"));
  EXPECT_THAT(expect(1, "restep verify in.co in.co"), HasSubstr("differs"));
  expectSwaps(read("out.co"));
}

TEST_F(Files, EveryContainerGoesThroughAllCommands) {
  for (const ContainerKind &kind : containerKinds()) {
    SCOPED_TRACE(kind.name);
    expectSwaps(roundTrip(kind, unsafeObject()));
  }
}

TEST_F(Files, EveryContainerHoldsACompiledObjectWithDebugInformation) {
  write("in.co", compileOpenCl(asText(readFile(sourcePath("examples/blur.cl"))).str(), {"-g"}));
  expect(0, "restep rewrite in.co -o bare.co && ! cmp in.co bare.co");
  const ByteVector object = read("in.co"), bare = read("bare.co");
  for (const ContainerKind &kind : containerKinds())
    EXPECT_TRUE(roundTrip(kind, object) == bare) << kind.name;
}

TEST_F(Files, ARelocatableObjectIsRewrittenThenLinkedThenRun) {
  // The call, and the data behind it, are reached only through relocations.
  std::string caller = kernelSource(R"(
    s_clause 0
    ds_load_2addr_b32 v[4:5], v1 offset0:1 offset1:2
    s_wait_dscnt 0
    s_get_pc_i64 s[4:5]
    s_add_co_u32 s4, s4, swap@rel32@lo+4
    s_add_co_ci_u32 s5, s5, swap@rel32@hi+12
    s_swap_pc_i64 s[30:31], s[4:5])",
                                    swapShape);
  std::string callee = ".section .text.swap,\"ax\"\n.type swap,@function\nswap:" + swapBody +
                       "s_set_pc_i64 s[30:31]\n.size swap, . - swap\n";
  caller.insert(caller.find("s_clause"), "v_mov_b32 v1, 0\n");
  write("in.o", assembleObject(caller + callee + metadataSource({swapShape})));
  expect(0, "restep rewrite in.o -o out.o && restep verify in.o out.o");
  write("linked.co", link({read("out.o")}));
  expect(0, "restep check linked.co");
  expectSwaps(read("linked.co"));
}

TEST_F(Files, WhatNeedsNoFixIsCopied) {
  write("safe", safeObject());
  write("other", otherGpuObject());
  EXPECT_THAT(expect(0, "restep rewrite safe -o out && cmp safe out"),
              HasSubstr("copied unchanged"));
  EXPECT_THAT(expect(0, "restep rewrite other -o out && cmp other out"), HasSubstr("another GPU"));
}

TEST_F(Files, PipesOddPathsAndFeatures) {
  write("un répertoire/sans suffixe", makeBundle(unsafeObject(), {}, "gfx1250:xnack+"));
  expect(0, "restep rewrite un*/sans* -o 'été 2' && restep check 'été 2' && "
            "cat un*/sans* | restep rewrite - -o - | cmp - 'été 2' && restep check - < 'été 2'");
  expect(0, "restep rewrite in.co -o '[in.co]' && restep check '[in.co]'");
  expect(0, "restep rewrite in.co -o /dev/null && test -c /dev/null");
}

TEST_F(Files, InPlaceFollowsALinkThatWasNamed) {
  expect(0, "chmod 751 in.co && ln -s in.co link && restep rewrite link --in-place --backup .b0 && "
            "test -L link && restep check in.co && test $(stat -c %a in.co) = 751");
  EXPECT_EQ(read("in.co.b0"), unsafeObject());
  write("in.co", makeBundle(unsafeObject()));
  expectBadInput("restep rewrite in.co --in-place --backup .b0", "a different backup");
}

TEST_F(Files, ARefusalNamesThePlaceAndWritesNothing) {
  write("bundle", makeBundle(refusedObject()));
  Outcome outcome = shell("restep rewrite bundle -o out --address-map map");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, ContainsRegex("^restep: bundle: hipv4.*gfx1250: k\\+0x0: "
                                         "s_barrier_signal_isfirst.*: rule barrier-isfirst: "));
  EXPECT_EQ(expect(0, "ls -A"), "bundle\nin.co\n");
}

TEST_F(Files, CheckNeverVouchesForWhatItDidNotSee) {
  expect(0, "(printf '7z\\xbc\\xaf\\x27\\x1c'; gzip < in.co) > in.co.7z && (echo prefix; cat "
            "in.co) > embedded");
  EXPECT_THAT(shell("restep check in.co.7z").err, HasSubstr("not examined"));
  expect(3, "restep check in.co.7z");
  EXPECT_THAT(expect(1, "restep check embedded"), HasSubstr("offset 0x7: embedded"));
  expect(3, "restep rewrite embedded -o out");
}

TEST_F(Files, BadInputGivesOneLine) {
  expect(
      0,
      "head -c 900 in.co > cut && echo hello > text && : > empty && mkdir dir && echo old > out");
  expectBadInput("restep rewrite cut -o out", "cut: ");
  expectBadInput("restep rewrite text -o out", "text: not an ELF file");
  expectBadInput("restep rewrite empty --in-place", "the file is empty");
  expectBadInput("restep rewrite missing -o out", "missing: cannot read");
  expectBadInput("restep rewrite in.co -o dir", "it is a directory");
  expectBadInput("restep rewrite in.co -o no/such/out", "cannot write");
  expectBadInput("restep rewrite dir -o out", "not a directory");
  expectBadInput("restep rewrite dir -o dir/copy", "inside the input");
  expectBadInput("restep rewrite in.co", "--in-place");
  expectBadInput("restep rewrite in.co -o out --enable nonsense", "'restep rules' lists them");
  expectBadInput("restep rewrite in.co -o out --address-map in.co", "a file of its own");
  expectBadInput("restep rewrite in.co -o new --address-map dir/../new", "a file of its own");
  expectBadInput("restep rewrite in.co -o - --address-map /dev/stdout", "a file of its own");
  expectBadInput("restep inspect - < text", "standard input: not a code object");
  expectBadInput("restep rewrite in.co -o out --address-map no/map", "cannot write");
  expectBadInput("restep chek in.co", "there is no command 'chek'");
  expectBadInput("restep check text", "not an ELF file");
  expectBadInput("restep verify dir in.co", "it is a directory");
  expectBadInput("restep diff in.co in.co --kernel nonsense", "no kernel 'nonsense'");
}

TEST_F(Files, SizesThatLieAreRefusedWithLittleMemory) {
  ByteVector bundle = makeBundle(unsafeObject(), {"-compress"});
  bundle.resize(4 << 20);
  for (uint64_t claimed : {uint64_t{3} << 30, uint64_t{1} << 60}) {
    store(&bundle[16], claimed);
    write("bundle", bundle);
    expectBadInput(memoryCap() + "restep rewrite bundle -o out", "unpack");
  }
}

TEST_F(Files, AFullDiskOrAClosedPipeLeavesNothing) {
  expectBadInput("ulimit -f 1; restep rewrite in.co --in-place", "File too large");
  expectBadInput("restep rewrite in.co -o - > /dev/full", "No space left");
  expectBadInput("restep check in.co > /dev/full", "No space left");
  expectBadInput("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; restep rewrite in.co -o - >&4",
                 "Broken pipe");
}

TEST_F(Files, RunWritesEveryBufferOrNone) {
  write("in.co", assembleKernel(swapBody, {.ldsBytes = 512, .buffers = 2}));
  expect(0, "seq 1000 | head -c 256 > data");
  expectBadInput("restep run in.co k inout:data out:no/such/file:4", "cannot write");
  expect(0, "cp data old && restep run in.co k inout:data out:file:4 && ! cmp data old");
}

TEST_F(Files, AnInputThatShrinksEndsCleanly) {
  // A full pipe holds the writer up, while the input is still mapped.
  write("large.co", assembleKernel(swapBody + ".fill 400000, 4, 0xbf800000", swapShape));
  Outcome outcome = shell("mkfifo pipe; restep rewrite large.co -o pipe --no-verify & exec < pipe; "
                          "head -c 1 > first; : > large.co; cat > rest; wait $!");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, StartsWith("restep: large.co: the file changed while it was read"));
}

TEST_F(Files, JsonReportsAndTheAddressMap) {
  std::string check = expect(1, "restep check in.co --sites --json");
  EXPECT_EQ(jsonAt(check, "format"), R"("restep-check")");
  EXPECT_EQ(jsonAt(check, "sites_by_rule"), R"({"clause":1,"ds-2addr":2})");
  EXPECT_EQ(jsonAt(check, "files/0/verdict"), R"("needs-rewrite")");
  EXPECT_EQ(jsonAt(check, "files/0/objects/0/sites/0/instruction"), R"("s_clause 0x1")");

  std::string rewrite = expect(0, "restep rewrite in.co -o out.co --address-map map --json");
  EXPECT_EQ(jsonAt(rewrite, "files/0/outcome"), R"("rewritten")");
  EXPECT_EQ(jsonAt(rewrite, "files/0/objects/0/functions/0/waves"), R"({"after":16,"before":16})");
  EXPECT_EQ(jsonAt(expect(0, "restep verify in.co out.co --json"), "files/0/verdict"), R"("same")");
  EXPECT_EQ(jsonAt(expect(2, "restep check missing --json"), "files/0/verdict"), R"("bad-input")");

  std::string map = asText(read("map")).str();
  EXPECT_EQ(jsonAt(map, "version"), "1");
  EXPECT_EQ(jsonAt(map, "files/0/objects/0/ranges/0/old"),
            jsonAt(check, "files/0/objects/0/functions/0/address"));
}

TEST_F(Files, NamesAreDemangledForPeopleAndAreOnlyEverText) {
  auto writeNamed = [&](const std::string &name) {
    KernelShape shape = swapShape;
    shape.name = std::string(name.size(), 'Q');
    std::string bytes = asText(assembleKernel(swapBody, shape)).str();
    for (size_t at = 0; (at = bytes.find(shape.name, at)) != std::string::npos; at += name.size())
      bytes.replace(at, name.size(), name);
    write("in.co", asBytes(bytes));
  };
  const std::string forPeople = "restep check in.co --sites; restep rewrite in.co -o out.co; "
                                "restep verify in.co in.co; restep diff in.co out.co";
  const std::string name = "files/0/objects/0/functions/0/name";

  writeNamed("_ZN4blas4swapEPf");
  EXPECT_THAT(expect(0, forPeople), AllOf(HasSubstr("blas::swap(float*)"), Not(HasSubstr("_ZN"))));
  EXPECT_THAT(expect(0, "restep inspect in.co"), HasSubstr("blas::swap(float*)"));
  EXPECT_THAT(expect(0, "restep diff in.co out.co --kernel swap"), HasSubstr("3 changes"));
  EXPECT_EQ(jsonAt(expect(1, "restep check in.co --json"), name), R"("_ZN4blas4swapEPf")");

  writeNamed("../\033[2J\"\n\xff");
  EXPECT_THAT(expect(0, forPeople),
              AllOf(HasSubstr(R"(\x1b[2J"\x0a\xff)"), Not(HasSubstr("\033"))));
  EXPECT_EQ(jsonAt(expect(1, "restep check in.co --json"), name),
            "\"../\\u001b[2J\\\"\\n\xef\xbf\xbd\"");
}

TEST_F(Files, DiffShowsChangesButNotMovedCode) {
  write("in.co", assembleKernel(".file 1 \"swap.cl\"\n.loc 1 42\ntop:" + swapBody +
                                    "s_nop 1\n s_nop 2\n s_nop 3\n s_cbranch_scc1 top",
                                swapShape, R"(
    .section .debug_abbrev
    .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0, 0
    .section .debug_info
    .long 24
    .short 4
    .long 0
    .byte 8, 1
    .long 0
    .quad k
    .long 256
    .text)"));
  std::string diff = expect(0, "restep rewrite in.co -o out.co >&2 && restep diff in.co out.co");
  EXPECT_THAT(diff, ContainsRegex("@@ \\+0x[0-9a-f]+ ds-2addr at swap.cl:42"));
  EXPECT_THAT(diff, ContainsRegex("\n- +[0-9a-f]+ +ds_load_2addr_b32"));
  EXPECT_THAT(diff, ContainsRegex("\n\\+ +[0-9a-f]+ +ds_load_b32"));
  EXPECT_THAT(diff, ContainsRegex("\n  +[0-9a-f]+ +global_load_b32 v1"));
  EXPECT_THAT(diff, AllOf(Not(HasSubstr("s_cbranch")), Not(HasSubstr("\033"))));
  EXPECT_THAT(expect(0, "restep diff in.co out.co --rule clause"),
              AllOf(HasSubstr("1 change in"), Not(HasSubstr("ds_load_b32"))));

  const std::string onTerminal = "TERM=xterm script -qec 'restep diff in.co out.co' /dev/null";
  EXPECT_THAT(expect(0, "NO_COLOR= " + onTerminal), HasSubstr("\033[31m-"));
  EXPECT_THAT(expect(0, "NO_COLOR=1 " + onTerminal), Not(HasSubstr("\033")));
}

TEST_F(Files, DiffFindsSourceLinesInCompressedAndSplitDwarf) {
  const std::string source = "kernel void k(global int *p) {\n"
                             "  local int shared[64];\n"
                             "  shared[p[0]] = 1;\n"
                             "  p[1] = shared[p[2]] + shared[p[2] + 2];\n"
                             "}";
  for (const char *version : {"-gdwarf-4", "-gdwarf-5"}) {
    for (const char *form : {"-gz=zlib", "-gsplit-dwarf=single"}) {
      SCOPED_TRACE(std::string(version) + form);
      write("in.co", compileOpenCl(source, {"-O2", version, form}));
      EXPECT_THAT(expect(0, "restep rewrite in.co -o out.co && restep diff in.co out.co"),
                  ContainsRegex("ds-2addr at [a-z]+.cl:4\n"));
    }
  }
}

TEST_F(Files, DwarfThatLiesIsKeptFromLlvm) {
  // The unit's line table hides within a sound one, and has 2^60 directories of no size.
  const std::string sections = R"(
    .section .debug_line
    .long .Lend - . - 4
    .short 4
    .long 20
    .byte 1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0
    .byte 0, .Lend - .Lhidden + 1, 0x80
  .Lhidden:
    .long .Lend - . - 4
    .short 5, 8
    .long .Lend - . - 4
    .byte 1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 1, 1, 0x19
    .uleb128 1 << 60
  .Lend:
    .section .debug_abbrev
    .byte 1, 0x11, 1, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0, 2, 0x0b, 1, 0, 0, 0
    .section .debug_info
    .long .Lunit_end - . - 4
    .short 4
    .long 0
    .byte 8, 1
    .long .Lhidden
    .quad k
    .long 256
  )";
  for (int nesting : {1, 1'000'000}) {
    SCOPED_TRACE(nesting);
    write("in.co", assembleKernel(swapBody, swapShape,
                                  llvm::formatv("{0}.fill {1}, 1, 2\n.Lunit_end:\n.text\n",
                                                sections, nesting)));
    expect(0, memoryCap() + "restep rewrite in.co -o out.co --layout preserve");
    EXPECT_THAT(expect(0, memoryCap() + "restep diff in.co out.co"), HasSubstr("3 changes"));
  }
}

TEST_F(Files, DiffWarnsOfAnOutputThatIsNotTheInputRewritten) {
  write("other.co", assembleKernel("v_mov_b32 v0, 0", {.name = "other"}));
  EXPECT_THAT(shell("restep diff in.co other.co").err, HasSubstr("found a difference"));
  // One change has a rule, and the other has none.
  write("a.co", assembleKernel("s_clause 0\n s_load_b32 s2, s[0:1], 0\n s_mov_b32 exec_lo, 0"));
  write("b.co", assembleKernel("s_nop 0\n s_load_b32 s2, s[0:1], 0\n s_mov_b32 exec_lo, 1"));
  EXPECT_THAT(shell("restep diff a.co b.co").err, HasSubstr("found a difference"));
  EXPECT_EQ(shell("restep diff in.co in.co").err, "");
  EXPECT_THAT(shell("restep diff in.co in.co --html page").err, HasSubstr("found a difference"));
  EXPECT_EQ(shell("restep rewrite in.co -o out.co && restep diff in.co out.co --html page").err,
            "");
}

TEST_F(Files, ThePageWorksInChromium) {
  SKIP_WITHOUT("chromium");
  constexpr int kernelCount = 5000;
  std::string source;
  std::vector<KernelShape> shapes(kernelCount);
  for (int index = 0; index < kernelCount; ++index) {
    shapes[index].name = index ? "kernel" + std::to_string(index) : std::string(48, 'Q');
    source += kernelSource(index == 1234 ? "1:" + swapBody + "s_cbranch_scc0 1b"
                                         : "s_clause 0\n s_load_b32 s2, s[0:1], 0",
                           shapes[index]);
  }
  std::string bytes = asText(assemble(source + metadataSource(shapes))).str();
  std::string markup = "</script><img src=x onerror=window.ran=1><!--\"'&";
  for (size_t at = 0; (at = bytes.find(shapes[0].name, at)) != std::string::npos;)
    bytes.replace(at, markup.size(), markup);
  write("in.co", asBytes(bytes));
  expect(0,
         "restep rewrite in.co -o out.co --cautious && restep diff in.co out.co --html page.html");
  expect(0, "python3 '" + sourcePath("tests/driver/page_test.py") + "' page.html");
}

} // namespace
} // namespace restep::testing
