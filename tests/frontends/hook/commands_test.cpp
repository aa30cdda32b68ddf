// `restep exec` and `restep doctor`, as a user runs them.

#include "harness/samples.h"

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/JSON.h>

namespace restep::testing {
namespace {

using namespace ::testing;
using Words = std::vector<std::string>;

struct Command : Test {
  Outcome restep(Words arguments, Words environment = {}) {
    arguments.insert(arguments.begin(), program);
    environment.insert(environment.begin(), "RESTEP_CACHE_DIR=" + folder.path("cache"));
    return run(arguments, environment);
  }
  /// The values of `field` in the report, each line of which must be JSON.
  Words reported(StringRef field) {
    Words values;
    ByteVector report = readFile(folder.path("report"));
    for (StringRef line : llvm::split(asText(report).rtrim(), '\n'))
      if (llvm::json::Value event = must(llvm::json::parse(line)); event.getAsObject()->get(field))
        values.push_back(event.getAsObject()->getString(field)->str());
    return values;
  }

  TempDir folder;
  std::string program = buildPath("bin/restep");
  const std::string application = buildPath("tests/bin/hsa_application");
};
using Exec = Command;

TEST_F(Exec, RewritesOnceForManyThreadsAndBoards) {
  Outcome outcome =
      restep({"exec", "--require-hook", "--report", folder.path("report"), "--", application, "8",
              folder.write("a", sampleToRewrite()), folder.write("b", sampleAlreadySafe())});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "69\n0\n");
  EXPECT_EQ(outcome.err, "restep: 1 object rewritten, 1 already safe (18 loads in 1 process)\n");
  EXPECT_THAT(reported("source"), Contains("rewriter").Times(2));
}

TEST_F(Exec, ReportsEveryChildAsItHappensAndSharesTheCache) {
  folder.write("a", sampleToRewrite());
  std::string script =
      R"(cd "$1"; for n in 1 2 3; do "$0" 2 a & done; wait; "$0" 0 a; grep -c '"load"' report)";
  Outcome outcome = restep({"exec", "--report", folder.path("report"), "--", "sh", "-c", script,
                            application, folder.path()},
                           {"RESTEP_CACHE=always"});
  EXPECT_EQ(outcome.out, "69\n69\n69\n69\n10\n");
  EXPECT_EQ(outcome.err, "restep: 1 object rewritten (10 loads in 4 processes)\n");
  EXPECT_EQ(reported("source").back(), "cache");
}

TEST_F(Exec, ReportsIntoANamedPipe) {
  folder.write("a", sampleToRewrite());
  std::string script = R"(cd "$2"; mkfifo pipe; cat pipe >report &
                          "$0" exec --report pipe -- "$1" 0 a; wait)";
  EXPECT_EQ(
      run({"sh", "-c", script, program, application, folder.path()}, {"RESTEP_CACHE=off"}).out,
      "69\n");
  EXPECT_THAT(reported("event"), ElementsAre("start", "load"));
}

TEST_F(Exec, AProgramOutlivesFilesThatTheHookCannotWrite) {
  folder.write("a", sampleToRewrite());
  // `cat` keeps the program's own output clear of the limit on file size.
  auto outputAfter = [&](const std::string &preparation) {
    std::string script = R"(cd "$1"; ()" + preparation + R"(; "$0" 0 a) 2>&1 | cat)";
    return restep({"exec", "--", "sh", "-c", script, application, folder.path()}).out;
  };
  auto warnsAndRuns = AllOf(HasSubstr("warning: cannot write"), EndsWith("69\n"));
  EXPECT_THAT(outputAfter("mkfifo unread; export RESTEP_REPORT=unread"), warnsAndRuns);
  EXPECT_THAT(
      outputAfter(
          "unset RESTEP_TEST_FILES; export RESTEP_REPORT=report RESTEP_CACHE=always; ulimit -f 0"),
      warnsAndRuns);
  // Standard error becomes a pipe whose only reader has gone.
  EXPECT_EQ(outputAfter("mkfifo left; exec 3<>left 2>left 3<&-; export HSA_HOTSWAP_VERBOSE=1"),
            "69\n");
}

TEST_F(Exec, CountsARefusalAndPassesOnTheFailure) {
  Outcome outcome = restep({"exec", "--", application, "0", folder.write("a", sampleToRefuse())});
  EXPECT_EQ(outcome.status, 9);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("barrier-isfirst"), HasSubstr("0 objects rewritten, 1 refused")));
}

TEST_F(Exec, SaysWhenTheHookNeverRan) {
  Outcome outcome = restep({"exec", "--", "true"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("the hook never ran"));
  EXPECT_EQ(restep({"exec", "--require-hook", "--", "true"}).status, 1);
  EXPECT_EQ(restep({"exec", "--require-hook", "--", application, "0"}).status, 1);
  EXPECT_EQ(restep({"exec", "--require-hook", "--", "sh", "-c", "exit 42"}).status, 42);
  EXPECT_THAT(restep({"exec", "--", application, "0"}, {"HSA_HOTSWAP_DISABLE=1"}).err,
              HasSubstr("HSA_HOTSWAP_DISABLE"));
}

TEST_F(Exec, StrictFailsOnEveryGapThatItCanSee) {
  folder.write("a", sampleToRewrite());
  folder.write("safe", sampleAlreadySafe());
  folder.write("refused", sampleToRefuse());
  auto after = [&](const std::string &script, const char *flag = "--strict") {
    return restep({"exec", flag, "--", "sh", "-c", R"(cd "$1"; "$0" 0 a; )" + script + "; true",
                   application, folder.path()});
  };
  EXPECT_THAT(after("true"), FieldsAre(0, _, HasSubstr("cannot be seen")));
  const std::pair<const char *, const char *> gaps[] = {
      {R"("$0" 0 refused)", "hsa_application had a load refused: k+0x0"},
      {R"(RESTEP_STEPPING=b0 "$0" 0 safe)", "unexamined code on an A0: RESTEP_STEPPING overrides"},
      {R"(HSA_HOTSWAP_DISABLE=1 "$0" 0 safe)", "ran without the hook: HSA_HOTSWAP_DISABLE"},
      {R"(RESTEP_HOOK=off "$0" 0 safe)", "ran without the hook: RESTEP_HOOK"}};
  for (auto [script, message] : gaps)
    EXPECT_THAT(after(script), FieldsAre(1, _, HasSubstr(message)));
  EXPECT_EQ(after(gaps[0].first, "--require-hook").status, 0);
  EXPECT_EQ(restep({"exec", "--strict", "--", "true"}).status, 1);
  EXPECT_EQ(restep({"exec", "--strict", "--", "sh", "-c", "exit 42"}).status, 42);
}

TEST_F(Exec, ReportsWhereAndOnWhatEachObjectWasLoaded) {
  std::string object = folder.write("a", sampleToRewrite());
  restep({"exec", "--report", folder.path("report"), "--", application, "0", object},
         {"RESTEP_STEPPING=a0"});
  EXPECT_THAT(reported("sha256"), ElementsAre(outputOf({"sha256sum", object}).substr(0, 64)));
  EXPECT_THAT(reported("host"), Each(StringRef(outputOf({"uname", "-n"})).rtrim().str()));
  EXPECT_EQ("restep " + reported("restep_version").at(1) + "\n", restep({"--version"}).out);
  EXPECT_THAT(asText(readFile(folder.path("report"))).str(),
              AllOf(HasSubstr(R"("overrides":{"RESTEP_STEPPING":"a0"})"),
                    HasSubstr(R"("board":{"processor":"gfx1250","node":0,"revision":0,)")));
}

TEST_F(Exec, TurnsOffOnlyTheOtherTranslator) {
  EXPECT_EQ(restep({"exec", "--only-restep", "--strict", "--", application, "0",
                    folder.write("a", sampleToRewrite())},
                   {"HSA_TOOLS_LIB=/absent/libhsa-hotswap.so"})
                .out,
            "69\n");
}

TEST_F(Exec, LeavesArgumentsAndOtherToolsAlone) {
  EXPECT_EQ(restep({"exec", "--", "printf", "%s|", "[1,2]", "--help", "", "--", "++", "rules"}).out,
            "[1,2]|--help||--|++|rules|");
  EXPECT_THAT(
      restep({"exec", "--", "printenv", "HSA_TOOLS_LIB"}, {"HSA_TOOLS_LIB=libprofiler.so"}).out,
      EndsWith("librestep_hook.so libprofiler.so\n"));
}

TEST_F(Exec, PassesSignalsBothWays) {
  std::string trapping = R"(trap 'kill $!; exit 7' TERM; sleep 60 & kill -TERM $PPID; wait)";
  EXPECT_EQ(restep({"exec", "--", "sh", "-c", trapping}).status, 7);
  Outcome killed = restep({"exec", "--", "sh", "-c", "kill -KILL $$"});
  EXPECT_LT(killed.status, 0);
  EXPECT_THAT(killed.err, HasSubstr("the hook never ran"));
}

TEST_F(Exec, NamesWhatKeepsItFromStarting) {
  auto fails = [](int status, const char *text) {
    return AllOf(Field(&Outcome::status, status), Field(&Outcome::err, HasSubstr(text)));
  };
  EXPECT_THAT(restep({"exec"}), fails(2, "no program"));
  EXPECT_THAT(restep({"exec", "true"}), fails(2, "write --"));
  std::string script = R"("$0" exec -- "$1"; echo $?)"; // The harness hides these two statuses.
  EXPECT_THAT(run({"sh", "-c", script, program, folder.path("absent")}),
              FieldsAre(0, "127\n", HasSubstr("absent: cannot run")));
  EXPECT_EQ(run({"sh", "-c", script, program, folder.write("text", "")}).out, "126\n");
  EXPECT_THAT(restep({"exec", "--report", folder.path("no/r"), "--", "true"}),
              fails(2, "cannot write"));
  EXPECT_THAT(restep({"exec", "--", "true"}, {"RESTEP_LAYOUT=tidy"}), fails(2, "RESTEP_LAYOUT"));
}

#ifdef THREAD_SANITIZED_APPLICATION
TEST_F(Exec, TheHookHasNoDataRace) {
  Words command = {THREAD_SANITIZED_APPLICATION, "8"};
  for (unsigned bias = 0; bias < 3; ++bias)
    command.insert(command.end(), 4, folder.write(std::to_string(bias), sampleToRewrite(bias)));
  for (std::string memo : {"0", "1M"}) {
    Outcome outcome =
        run(command, {std::string("HSA_TOOLS_LIB=") + THREAD_SANITIZED_HOOK, "RESTEP_CACHE=always",
                      "RESTEP_CACHE_DIR=" + folder.path(memo + "cache"), "RESTEP_CACHE_BYTES=20K",
                      "RESTEP_REPORT=" + folder.path("report"),
                      "HSA_HOTSWAP_TRANSLATION_MEMO_BYTES=" + memo});
    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(outcome.out, EndsWith("71\n"));
  }
}
#endif

struct Doctor : Command {
  void addNode(const std::string &node, uint64_t version, uint64_t revision) {
    std::string path = "class/kfd/kfd/topology/nodes/" + node;
    must(llvm::errorCodeToError(llvm::sys::fs::create_directories(folder.path(path))));
    folder.write(path + "/properties",
                 llvm::formatv("simd_count 4\ngfx_target_version {0}\ncapability {1}\n", version,
                               revision << 22 | 0x2c20a280)
                     .str());
  }
  /// `rocr` is the text that the runtime's library holds.
  Outcome doctor(StringRef rocr, const Words &environment = {}, Words launcher = {}) {
    llvm::append_values(launcher, "doctor", "--sysfs", folder.path(), "--rocr",
                        folder.write("libhsa-runtime64.so.1", rocr));
    return restep(launcher, environment);
  }

  const std::string byName = "libhsa_hotswap_rocjitsu.so";
  const std::string hook = buildPath("lib/librestep_hook.so");
};

TEST_F(Doctor, ShowsEachGpuAndItsStepping) {
  EXPECT_THAT(doctor("").out, HasSubstr("none that the amdgpu driver lists"));
  addNode("0", 0, 0);
  addNode("2", 90010, 0);
  addNode("10", 120500, 1);
  Outcome outcome = doctor("");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ContainsRegex("GPUs +node 2: gfx90a\n +node 10: gfx1250, stepping B0"));
  EXPECT_EQ(doctor("", {"RESTEP_STEPPING=a0"}).status, 1);
  EXPECT_EQ(restep({"doctor", "--sysfs", folder.path("misspelt")}).status, 2);
}

TEST_F(Doctor, TellsWhichHookAnA0WouldGet) {
  addNode("1", 120500, 0);
  auto says = [](int status, const char *text) {
    return AllOf(Field(&Outcome::status, status), Field(&Outcome::out, HasSubstr(text)));
  };
  EXPECT_THAT(doctor(""), says(1, "ROCr would load none"));
  EXPECT_THAT(doctor("", {"HSA_TOOLS_LIB=" + hook}), says(0, "(in HSA_TOOLS_LIB): restep's"));
  EXPECT_THAT(doctor("HSA_TOOLS_DISABLE_REGISTER", {"HSA_TOOLS_LIB=" + hook}), says(1, "profiler"));
  EXPECT_THAT(doctor("amd_comgr_hotswap_rewrite"), says(1, "opened as Comgr"));

  EXPECT_THAT(doctor(byName), says(1, "hsa_init fails"));
  EXPECT_THAT(doctor(byName, {}, {"exec", "--", program}), says(0, "(opened by name): restep's"));
  folder.write(byName, "another hook");
  EXPECT_THAT(doctor(byName), says(1, "(opened by name): not restep's"));
  folder.write(byName, readFile(hook));
  EXPECT_THAT(doctor(byName), says(0, "stepping A0"));
  EXPECT_THAT(doctor(byName, {"HSA_HOTSWAP_DISABLE=1"}),
              says(1, "HSA_HOTSWAP_DISABLE=1 turns the hook off"));
  EXPECT_THAT(doctor(byName, {"RESTEP_E5M3=\x1b[2J"}), says(1, "every gfx1250 load will fail"));
}

TEST_F(Doctor, KnowsWhenRocrHasToBeAsked) {
  addNode("1", 120500, 0);
  folder.write(byName, readFile(hook));
  std::string optIn = byName + " HSA_HOTSWAP_ENABLE";
  EXPECT_THAT(doctor(optIn), FieldsAre(1, HasSubstr("only with HSA_HOTSWAP_ENABLE=1"), _));
  EXPECT_EQ(doctor(optIn, {"HSA_HOTSWAP_ENABLE=1"}).status, 0);
  std::string both = optIn + " amd_comgr_hotswap_rewrite HSA_HOTSWAP_DISABLE";
  EXPECT_THAT(doctor(both), FieldsAre(1, HasSubstr("only with HSA_HOTSWAP_ENABLE=2"), _));
  EXPECT_EQ(doctor(both, {"HSA_HOTSWAP_ENABLE=1"}).status, 1);
  EXPECT_EQ(doctor(both, {"HSA_HOTSWAP_ENABLE=2"}).status, 0);
}

TEST_F(Doctor, DoesNotCallTheComgrRouteCovered) {
  addNode("1", 120500, 0);
  folder.write("libamd_comgr.so.3", "RESTEP_COMGR_LIBRARY");
  EXPECT_THAT(doctor("amd_comgr_hotswap_rewrite"), FieldsAre(1, HasSubstr("runs the original"), _));
  EXPECT_EQ(doctor("amd_comgr_hotswap_rewrite", {}, {"exec", "--", program}).status, 0);
}

TEST_F(Doctor, WarnsOfASecondTranslation) {
  addNode("1", 120500, 0);
  folder.write(byName, "another hook");
  auto warns = HasSubstr("will run again");
  EXPECT_THAT(doctor(byName), FieldsAre(1, warns, _));
  EXPECT_THAT(doctor(byName, {}, {"exec", "--", program}), FieldsAre(0, warns, _));
  EXPECT_THAT(doctor(byName, {}, {"exec", "--only-restep", "--", program}),
              FieldsAre(0, Not(warns), _));

  Outcome outcome = restep({"doctor", "--json", "--sysfs", folder.path(), "--rocr",
                            folder.path("libhsa-runtime64.so.1")},
                           {"RESTEP_\xff=\x1b\""});
  llvm::json::Object report = *must(llvm::json::parse(outcome.out)).getAsObject();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(report.getString("verdict"), "uncovered");
  EXPECT_EQ(report.getArray("warnings")->size(), 1);
  EXPECT_EQ(report.getArray("gpus")->front().getAsObject()->getString("stepping"), "a0");
  EXPECT_EQ(report.getArray("hooks")->front().getAsObject()->getString("kind"), "foreign");
}

} // namespace
} // namespace restep::testing
