// The check that every rewrite makes of its output, and the flags that look into a rewrite.
#include "driver/checked/checked.h"
#include "driver/fixture.h"
#include "harness/samples.h"
#include "rewriter/policy.h"

namespace restep::testing {
namespace {

using namespace ::testing;

/// Its ds-2addr does nothing of what the site did.
class BrokenPolicy : public rewrite::Policy {
public:
  BrokenPolicy() {
    broken.replace = [](edit::Replacement &site) {
      site.emit(isa::make(isa::Op::v_nop));
      return Error(Error::success());
    };
  }
  const errata::Erratum &erratumFor(rules::Rule rule) const override {
    return rule == rules::Rule::ds2addr ? broken : errata::of(rule);
  }

private:
  errata::Erratum broken = errata::ds2addr;
};

TEST(Checked, AWrongOutputIsHeldBackUnlessTheCheckIsOff) {
  BrokenPolicy policy;
  Expected<driver::Checked> checked = driver::rewriteChecked(unsafeObject(), {.policy = &policy});
  ASSERT_FALSE(checked);
  Failure failure = takeFailure(checked.takeError());
  EXPECT_EQ(failure.status, Status::finding);
  EXPECT_THAT(failure.message(), HasSubstr("the verifier found a difference"));
  EXPECT_TRUE(must(driver::rewriteChecked(unsafeObject(), {.policy = &policy}, false)).output);
}

class Rewrite : public CommandTest {
protected:
  void SetUp() override { write("in.co", unsafeObject()); }

  std::string levelOf(const std::string &flags) const {
    return jsonAt(expect(0, "restep rewrite in.co -o out.co --json " + flags),
                  "files/0/verification");
  }
};

TEST_F(Rewrite, SaysWhichLevelPassed) {
  EXPECT_EQ(levelOf(""), R"("without-solver")");
  EXPECT_EQ(levelOf("--verify"), R"("full")");
  EXPECT_EQ(levelOf("--no-verify"), R"("none")");
  EXPECT_THAT(expect(0, "restep rewrite in.co -o out.co --no-verify"), Not(HasSubstr("verified")));
}

TEST_F(Rewrite, WritesAnUndecidedOutputOnlyWithAWarning) {
  // The call may lead anywhere, and what seems to be data holds a site.
  write("in.co", assembleKernel(R"(s_swap_pc_i64 s[30:31], s[0:1]
    ds_load_2addr_b32 v[2:3], v0 offset1:5)",
                                {}, ".long 0xffffffff, 0xd8dc0500, 0, 0xffffffff"));
  EXPECT_EQ(levelOf(""), R"("undecided")");
  EXPECT_THAT(expect(0, "restep rewrite in.co -o out.co 2>&1"), HasSubstr("is not verified"));
  expect(3, "restep rewrite in.co -o strict.co --verify");
  expect(1, "test -e strict.co");
}

// From version 23 on, clang gives every function an entry in .eh_frame.
TEST_F(Rewrite, IsNotHeldBackByAnUnwindTable) {
  // A distance of 64 words between two rows takes a byte more than one of 63. Nine such bytes
  // exceed an entry's padding.
  for (unsigned words : {10, 63}) {
    std::string body = ".set fillers, " + std::to_string(words - 2) + R"(
      .cfi_startproc
      .cfi_def_cfa 64, 0
      .rept 9
        ds_load_2addr_b32 v[2:3], v0 offset0:2 offset1:1
        .fill fillers, 4, 0xbf800000
        .cfi_adjust_cfa_offset 16
      .endr
      s_wait_dscnt 0
      .cfi_endproc)";
    // The table comes first, so that other sections get new numbers when it is dropped.
    std::string source = ".section .eh_frame,\"a\"\n" + kernelSource(body, swapShape) +
                         ".data\n .quad k\n" + metadataSource({swapShape});
    for (const ByteVector &input : {assemble(source, {"--eh-frame-hdr"}), assembleObject(source)}) {
      write("in.co", input);
      EXPECT_EQ(levelOf("--verify --layout preserve"), R"("full")");
      std::string said =
          expect(0, "restep rewrite in.co -o out.co --verify --layout relocate 2>&1");
      EXPECT_EQ(StringRef(said).contains("dropped .eh_frame"), words == 63) << said;
    }
  }
}

TEST_F(Rewrite, IsHeldBackIfAVariableInAnUnwindTableWouldChange) {
  write("in.co", assembleKernel(swapBody, swapShape, R"(
    .section .eh_frame,"a"
    .type secret,@object
    secret: .long 8, 0, 7)"));
  EXPECT_THAT(expect(1, "restep rewrite in.co -o out.co --layout relocate 2>&1"),
              HasSubstr("of .eh_frame changed"));
}

TEST_F(Rewrite, PrintsAFunctionAfterAStageAndTimesEach) {
  const std::string command = "restep rewrite in.co -o out.co 2>&1 >/dev/null ";
  EXPECT_THAT(expect(0, command + "--print-after find-sites"),
              AllOf(HasSubstr("k, after find-sites:"), ContainsRegex("ds_load_2addr.*; ds-2addr"),
                    Not(HasSubstr(" + "))));
  EXPECT_THAT(expect(0, command + "--print-after replace"),
              AllOf(HasSubstr("+ ds_load_b32"), Not(HasSubstr("ds_load_2addr_b32 v"))));
  EXPECT_EQ(expect(0, command + "--print-after replace --print-only other"), "");
  expect(2, command + "--print-after nothing");
  EXPECT_THAT(expect(0, command + "--time-stages"),
              AllOf(ContainsRegex("scan +[0-9.]+ +[0-9.]+%"), ContainsRegex("verify +[0-9.]+"),
                    HasSubstr("serial share")));
}

TEST_F(Rewrite, TakesCodeForTheGenericTargetAlsoInABundle) {
  const std::string wmma = "v_wmma_f16_16x16x128_fp8_fp8 v[4:7], v[8:23], v[24:39], v[4:7]";
  const ByteVector generic = relabelled(assembleKernel(wmma, {.vgprs = 64}), 0x5b);
  // The bundler does not know this target, so it gets a name of the same length.
  std::string bundle = asText(makeBundle(generic, {}, "gfx1250:sramecc+")).str();
  bundle.replace(bundle.find("-gfx1250:sramecc+"), 17, "--gfx12-5-generic");
  write("bundle", asBytes(bundle));
  write("in.co", generic);
  for (std::string name : {"bundle", "in.co"}) {
    expect(1, "restep check " + name);
    expect(0, "restep rewrite " + name + " -o out --verify && restep check out");
  }
  EXPECT_EQ(read("out").at(48), 0x5b);
  // What converts the new WMMA's result keeps the distance that gfx1251 needs.
  const std::string code = disassemble(relabelled(read("out"), 0x49));
  EXPECT_EQ(StringRef(code).split("v_wmma_scale").second.split("\tv_minimum").first.count("\tv_"),
            16U);
}

} // namespace
} // namespace restep::testing
