// `restep selftest`, on the emulator and through the stand-in runtime.
#include "fixture.h"

#include "driver/device/selftest/selftest.h"

#include <llvm/Support/JSON.h>

namespace restep::testing {
namespace {

using namespace ::testing;
namespace selftest = device::selftest;

struct Selftest : OnStandIn {
  void runWith(Words arguments, const Words &environment = {}) {
    arguments.insert(arguments.begin(), {"selftest", "--json", "--repeat", "3"});
    outcome = restep(arguments, environment);
    report = *must(llvm::json::parse(outcome.out)).getAsObject();
  }
  /// What became of one form of each probe of a kind.
  Words resultsOf(StringRef kind, StringRef form) const {
    Words results;
    for (const llvm::json::Value &value : *report.getArray("probes"))
      if (const llvm::json::Object &probe = *value.getAsObject(); probe.getString("kind") == kind)
        results.push_back(probe.getObject(form)->getString("result")->str());
    return results;
  }

  Outcome outcome;
  llvm::json::Object report;
};

TEST(Probes, CoverEveryRuleWithASiteOfIt) {
  std::vector<selftest::Probe> probes = selftest::allProbes();
  rules::RuleSet covered;
  for (const selftest::Probe &probe : probes) {
    if (!probe.rule)
      continue;
    rewrite::Options options{.cautious = true};
    options.rules.set(*probe.rule);
    rewrite::Findings found = must(rewrite::checkObject(probe.object(), options));
    // Two rules keep their instruction, and so have no sites.
    if (found.counts[static_cast<size_t>(*probe.rule)] || probe.rule == rules::Rule::barrierState ||
        probe.rule == rules::Rule::wmmaScale16)
      covered.set(*probe.rule);
  }
  for (size_t index = 0; index < rules::ruleCount; ++index)
    EXPECT_TRUE(covered.has(static_cast<rules::Rule>(index))) << rules::ruleNames[index].str();
}

TEST_F(Selftest, OriginalsFailAsA0AndPassAsB0) {
  runWith({"--emulate", "a0"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(report.getString("ran_on"), "emulator");
  EXPECT_EQ(report.getString("behaves_as"), "a0");
  EXPECT_THAT(resultsOf("erratum", "original"), AllOf(SizeIs(Gt(20)), Each("faulted")));
  for (const char *form : {"lean", "cautious"})
    EXPECT_THAT(resultsOf("erratum", form),
                AllOf(Each(AnyOf("passed", "refused")), Contains("refused").Times(2)));

  for (const char *reading : {"magnitude", "clamp"}) {
    runWith({"--emulate", "b0", "--e5m3", reading});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(report.getString("behaves_as"), "b0");
    for (const char *kind : {"erratum", "precaution", "question"})
      EXPECT_THAT(resultsOf(kind, "original"), Each("passed"));
  }
}

TEST_F(Selftest, NeverWordsAnEmulationAsAResultOnHardware) {
  Outcome shown = restep({"selftest", "--emulate", "a0", "E5M3-pack"});
  EXPECT_THAT(shown.out, AllOf(HasSubstr("says nothing of any GPU"), Not(HasSubstr("board")),
                               HasSubstr("The emulator behaves as A0"), Not(HasSubstr("wmma"))));
  EXPECT_THAT(restep({"selftest", "nonesuch"}), endsWith(2, "no probe or rule named"));
}

/// Rewrites as usual, and then flips bits in each word that matches the pattern.
selftest::Report withBrokenReplacement(const std::string &rule, uint32_t mask, uint32_t pattern,
                                       uint32_t flipped) {
  selftest::Settings settings{.emulated = emulator::Stepping::a0, .only = {rule}};
  ByteVector broken;
  settings.rewriter = [&](Bytes object, const rewrite::Options &options) {
    rewrite::Rewritten rewritten = must(rewrite::rewriteObject(object, options));
    broken = rewritten.output->toBytes();
    for (size_t at = 0; at + 4 <= broken.size(); at += 4)
      if (auto word = load<uint32_t>(&broken[at]); (word & mask) == pattern)
        store(&broken[at], word ^ flipped);
    rewritten.output = Image::viewOf(broken);
    return rewritten;
  };
  return must(selftest::runSelftest(settings));
}

TEST_F(Selftest, CatchesABrokenReplacement) {
  // The halves of a split ds_load_2addr_b64 read 4 bytes too far.
  selftest::Report found = withBrokenReplacement("ds-2addr", 0xFFFF'0000, 0xD9D8'0000, 4);
  EXPECT_EQ(found.status(), Status::finding);
  std::string text;
  llvm::raw_string_ostream out(text);
  selftest::printReport(out, found);
  EXPECT_THAT(text, AllOf(ContainsRegex("ds-2addr-load +faulted +wrong +wrong +present +FAILS"),
                          ContainsRegex("ds-2addr-store +faulted +passed +passed +present +holds"),
                          HasSubstr("ds-2addr-load, lean: wave 0, lane 0, result 2: got 0x")));

  // Every v_nop becomes an s_nop, which fills no slot.
  constexpr uint32_t vectorNop = 0x7E00'0000, scalarNop = 0xBF80'0000;
  EXPECT_EQ(withBrokenReplacement("wmma-spacing", ~0u, vectorNop, vectorNop ^ scalarNop).status(),
            Status::finding);
}

TEST_F(Selftest, RunsRiskyOriginalsOnABoardOnlyWhenAsked) {
  runWith({});
  EXPECT_THAT(outcome, FieldsAre(0, _, ""));
  EXPECT_EQ(report.getString("ran_on"), "device");
  EXPECT_EQ(report.getString("behaves_as"), "a0");
  EXPECT_EQ(report.getObject("board")->getInteger("revision"), 0);
  EXPECT_THAT(resultsOf("erratum", "original"),
              AllOf(Each(AnyOf("faulted", "skipped")), Contains("skipped")));

  runWith({"--risky"}, {"STAND_IN_REVISION=1"});
  EXPECT_THAT(outcome, endsWith(0, "running tensor-mask, which can hang"));
  EXPECT_EQ(report.getString("behaves_as"), "b0");
  EXPECT_THAT(resultsOf("erratum", "original"), Each("passed"));
}

TEST_F(Selftest, GoesByBehaviourAndNotByTheRevision) {
  EXPECT_THAT(restep({"selftest", "e5m3-sr"}, {"STAND_IN_STEPPING=b0"}).out,
              HasSubstr("behaves as B0, although it reports revision 0; set RESTEP_STEPPING=b0"));
  EXPECT_THAT(restep({"selftest", "e5m3-sr"}, {"STAND_IN_REVISION=1", "STAND_IN_STEPPING=a0"}).out,
              HasSubstr("behaves as A0, although it reports revision 1"));
  EXPECT_THAT(restep({"selftest"}, {"STAND_IN_GPU=gfx942"}), endsWith(3, "lists gfx942"));
}

TEST_F(Selftest, OutlivesARuntimeThatAbortsAndKeepsTheHookAway) {
  Outcome shown = restep({"exec", "--", program, "selftest", "e5m3-sr"}, {"STAND_IN_ABORTS=1"});
  EXPECT_THAT(shown, endsWith(0, "RESTEP_HOOK turns it off"));
  EXPECT_THAT(shown.out, ContainsRegex("e5m3-sr-subnormal +faulted +passed +passed"));
}

} // namespace
} // namespace restep::testing
