// The hook, loaded into this process by the stand-in runtime.

#include "frontends/hook/cache.h"
#include "frontends/hook/journal.h"
#include "frontends/hook/memo.h"
#include "frontends/hook/stand_in/rocr.h"
#include "harness/samples.h"

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>

#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

namespace restep::testing {
namespace {

using namespace ::testing;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

const ByteVector &b0Code() {
  static const ByteVector object = sampleToRewrite();
  return object;
}

constexpr uint32_t lastLaneResult = 2 * 31 + 7;
constexpr hsa_agent_t firstAgent = {1};

class Hook : public Test {
protected:
  void SetUp() override {
    set("RESTEP_CACHE_DIR", folder.path("cache"));
    set("RESTEP_CACHE", "off");
    set("RESTEP_REPORT", folder.path("report"));
    internal::CaptureStderr();
  }
  void TearDown() override {
    std::fputs(HasFailure() ? messages().c_str() : "", stderr);
    internal::GetCapturedStderr();
    for (const char *name : variables)
      unsetenv(name);
  }

  void set(const char *name, const std::string &value) {
    setenv(variables.emplace_back(name), value.c_str(), /*replace=*/1);
  }
  void start(std::vector<FakeAgent> agents = {a0Agent}) {
    rocr.emplace(std::move(agents));
    ASSERT_TRUE(rocr->loadTool(library));
    executable = rocr->newExecutable();
  }
  hsa_status_t load(Bytes object, hsa_agent_t agent = firstAgent) {
    executable = rocr->newExecutable();
    return rocr->load(executable, agent, object);
  }
  hsa_status_t load(hsa_code_object_reader_t reader) {
    return rocr->core.hsa_executable_load_agent_code_object_fn(executable, firstAgent, reader,
                                                               nullptr, nullptr);
  }
  Bytes loadedBytes() { return rocr->loadedInto(executable).at(0).bytes; }
  bool isForwarded(Bytes object, hsa_agent_t agent = firstAgent) {
    return load(object, agent) == HSA_STATUS_SUCCESS && loadedBytes().data() == object.data();
  }
  /// What was printed since the last call.
  std::string messages() {
    std::string text = internal::GetCapturedStderr();
    internal::CaptureStderr();
    return text;
  }
  size_t loadsFrom(const std::string &source) {
    return asText(readFile(folder.path("report"))).count(R"("source":")" + source);
  }

  const std::string library = buildPath("lib/librestep_hook.so");
  TempDir folder;
  std::vector<const char *> variables;
  std::optional<Rocr> rocr;
  hsa_executable_t executable{};
};

TEST_F(Hook, MakesB0CodeRunOnA0) {
  rocr.emplace(std::vector{a0Agent});
  ASSERT_EQ(load(b0Code()), HSA_STATUS_SUCCESS);
  EXPECT_THAT([&] { rocr->run(executable); },
              ThrowsMessage<std::runtime_error>(HasSubstr("ds-2addr")));

  start();
  ASSERT_EQ(load(b0Code()), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
  EXPECT_EQ(messages(), "");
}

TEST_F(Hook, TakesAnObjectAtAnyAlignment) {
  start();
  ByteVector shifted = b0Code();
  shifted.insert(shifted.begin(), 0);
  ASSERT_EQ(load(Bytes(shifted).drop_front()), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
}

TEST_F(Hook, RewritesAFileThatWasClosedAndLoadsItFromMemory) {
  start();
  int file = open(folder.write("k.co", b0Code()).c_str(), O_RDONLY);
  hsa_code_object_reader_t reader;
  ASSERT_EQ(rocr->core.hsa_code_object_reader_create_from_file_fn(file, &reader),
            HSA_STATUS_SUCCESS);
  close(file);
  ASSERT_EQ(load(reader), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
  EXPECT_FALSE(rocr->loadedInto(executable)[0].fromFile) << "a debugger would read the old bytes";
}

TEST_F(Hook, RewritesASliceOfAFile) {
  start();
  hsa_ven_amd_loader_1_03_pfn_t table{};
  auto *getTable = rocr->core.hsa_system_get_major_extension_table_fn;
  auto &readSlice = table.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size;
  ASSERT_EQ(getTable(HSA_EXTENSION_AMD_LOADER, 1, sizeof(hsa_ven_amd_loader_1_01_pfn_t), &table),
            HSA_STATUS_SUCCESS);
  EXPECT_EQ(readSlice, nullptr) << "the caller's table ends before this slot";
  ASSERT_EQ(getTable(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, &table), HSA_STATUS_SUCCESS);

  std::string padding(4099, 'x');
  int file =
      open(folder.write("fat", padding + asText(b0Code()).str() + padding).c_str(), O_RDONLY);
  hsa_code_object_reader_t reader;
  ASSERT_EQ(readSlice(file, padding.size(), b0Code().size(), &reader), HSA_STATUS_SUCCESS);
  close(file);
  ASSERT_EQ(load(reader), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
}

TEST_F(Hook, WrapsTheLoaderTableOfEachMinorVersion) {
  start();
  hsa_ven_amd_loader_1_03_pfn_t table{};
  auto *getTable = rocr->core.hsa_system_get_extension_table_fn;
  auto &readSlice = table.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size;
  int file = open(folder.write("k.co", b0Code()).c_str(), O_RDONLY);
  for (uint16_t minor : {2, 3}) {
    ASSERT_EQ(getTable(HSA_EXTENSION_AMD_LOADER, 1, minor, &table), HSA_STATUS_SUCCESS);
    hsa_code_object_reader_t reader;
    ASSERT_EQ(readSlice(file, 0, b0Code().size(), &reader), HSA_STATUS_SUCCESS);
    executable = rocr->newExecutable();
    ASSERT_EQ(load(reader), HSA_STATUS_SUCCESS);
    EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
  }
  close(file);

  decltype(&*readSlice) beyondTheEnd = [](hsa_file_t, size_t, size_t, hsa_code_object_reader_t *) {
    return HSA_STATUS_ERROR;
  };
  readSlice = beyondTheEnd;
  ASSERT_EQ(getTable(HSA_EXTENSION_AMD_LOADER, 1, 1, &table), HSA_STATUS_SUCCESS);
  EXPECT_EQ(readSlice, beyondTheEnd);
}

TEST_F(Hook, GrowsNoSizeThatHipReadsFromItsOwnBytes) {
  start();
  for (unsigned workgroup : {1024, 32}) {
    ByteVector object = sampleWithoutFreeRegisters(workgroup);
    std::string original = folder.write("full.co", object);
    EXPECT_EQ(runRestep({"rewrite", original, "-o", folder.path("fixed.co")}).status, 0);
    EXPECT_EQ(load(object), HSA_STATUS_ERROR_INVALID_CODE_OBJECT) << workgroup;
    EXPECT_THAT(messages(), HasSubstr("ahead of time"));
    EXPECT_TRUE(isForwarded(readFile(folder.path("fixed.co"))));
  }
}

TEST_F(Hook, ForwardsWhatNeedsNoRewrite) {
  start({a0Agent, b0Agent, cpuAgent, {"amdgcn-amd-amdhsa--gfx1251", 0}});
  for (uint64_t agent : {2, 3, 4})
    EXPECT_TRUE(isForwarded(b0Code(), {agent})) << agent;
  for (uint8_t machine : {0xeb, 0x5a, 0x4c})
    EXPECT_TRUE(isForwarded(relabelled(b0Code(), machine))) << machine;
  EXPECT_TRUE(isForwarded(asBytes("no ELF file")));
  EXPECT_TRUE(isForwarded(sampleAlreadySafe()));
  EXPECT_EQ(messages(), "");
}

TEST_F(Hook, RewritesCodeForTheGenericTarget) {
  start();
  ASSERT_EQ(load(relabelled(b0Code(), 0x5b)), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
}

TEST_F(Hook, WarnsWhenAStrictAgentTakesB0Code) {
  start({{"amdgcn-amd-amdhsa--gfx1250-strict", 0}});
  EXPECT_TRUE(isForwarded(b0Code()));
  EXPECT_THAT(messages(), HasSubstr("RESTEP_STEPPING=a0"));
}

TEST_F(Hook, LetsTheUserOverrideTheStepping) {
  set("RESTEP_STEPPING", "b0");
  start();
  EXPECT_TRUE(isForwarded(b0Code()));

  set("RESTEP_STEPPING", "A0");
  start({b0Agent, {"amdgcn-amd-amdhsa--gfx942", 0}});
  ASSERT_FALSE(isForwarded(b0Code()));
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult) << "the result also suits B0";
  EXPECT_TRUE(isForwarded(b0Code(), {2}));
}

TEST_F(Hook, FailsLoadsRatherThanGuessAtASetting) {
  set("RESTEP_STEPPING", "a1");
  start();
  EXPECT_EQ(load(b0Code()), HSA_STATUS_ERROR);
  EXPECT_THAT(messages(), HasSubstr("RESTEP_STEPPING is 'a1', but must be one of: a0, b0"));
}

TEST_F(Hook, FailsTheLoadOfARefusedObjectAndSavesIt) {
  set("HSA_HOTSWAP_DUMP_SOURCE", "1");
  set("HSA_HOTSWAP_DUMP_DIR", folder.path("dumps"));
  start();
  ByteVector object = sampleToRefuse();
  for (const char *outcome : {"outcome=translation_failed", "outcome=reused_failure"}) {
    EXPECT_EQ(load(object), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
    EXPECT_THAT(rocr->loadedInto(executable), IsEmpty());
    EXPECT_THAT(messages(),
                AllOf(HasSubstr("k+0x0"), HasSubstr("barrier-isfirst"), HasSubstr(outcome)));
  }
  std::vector<fs::path> dumps(fs::directory_iterator(folder.path("dumps")), {});
  ASSERT_EQ(dumps.size(), 1);
  EXPECT_EQ(readFile(dumps[0]), object);

  EXPECT_EQ(load(Bytes(b0Code()).take_front(200)), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

TEST_F(Hook, FailsALoadThatItCannotJudge) {
  rocr.emplace(std::vector<FakeAgent>{a0Agent, {b0Agent.isa, std::nullopt}});
  hsa_code_object_reader_t early;
  rocr->core.hsa_code_object_reader_create_from_memory_fn(b0Code().data(), b0Code().size(), &early);
  ASSERT_TRUE(rocr->loadTool(library));
  EXPECT_EQ(load(b0Code(), {2}), HSA_STATUS_ERROR_INVALID_AGENT);
  EXPECT_EQ(load(early), HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER);
  EXPECT_THAT(rocr->loadedInto(executable), IsEmpty());
}

TEST_F(Hook, RefusesTheOlderLoadFunctionsOnlyWithAnA0) {
  for (const FakeAgent &agent : {a0Agent, b0Agent}) {
    start({agent, cpuAgent});
    hsa_status_t expected =
        agent.revision == 0 ? HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS : HSA_STATUS_SUCCESS;
    CoreApiTable &core = rocr->core;
    hsa_code_object_reader_t reader;
    core.hsa_code_object_reader_create_from_memory_fn(b0Code().data(), b0Code().size(), &reader);
    EXPECT_EQ(core.hsa_executable_load_program_code_object_fn(executable, reader, "", nullptr),
              expected);
    EXPECT_EQ(core.hsa_executable_load_code_object_fn(executable, firstAgent, {1}, ""), expected);
  }
}

TEST_F(Hook, PrintsTheSummaryLineWhenVerbose) {
  set("HSA_HOTSWAP_VERBOSE", "off"); // Only empty and 0 are false here.
  start();
  for (std::string outcome : {"translated", "reused"}) {
    load(b0Code());
    EXPECT_THAT(
        messages(),
        MatchesRegex("\\[hsa-hotswap-rj\\] eager translation source_id=fnv1a64:[0-9a-f]{16} "
                     "input_revision=b0 output_revision=a0 outcome=" +
                     outcome + " changed=1 input_bytes=" + std::to_string(b0Code().size()) +
                     " output_bytes=" + std::to_string(loadedBytes().size()) +
                     " translation_status=0 status=0\n"));
  }
}

TEST_F(Hook, SharesAResultWhileItIsLoadedAndFreesItAfterwards) {
  set("HSA_HOTSWAP_TRANSLATION_MEMO_BYTES", "0");
  start({a0Agent, a0Agent});
  rocr->load(executable, {1}, b0Code());
  rocr->load(executable, {2}, sampleToRewrite());
  EXPECT_EQ(rocr->loadedInto(executable).at(1).bytes.data(), loadedBytes().data());
  EXPECT_EQ(loadsFrom("rewriter"), 1);

  ASSERT_EQ(rocr->core.hsa_executable_destroy_fn(executable), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->liveReaders(), 0);
  load(b0Code());
  EXPECT_EQ(loadsFrom("rewriter"), 2);
}

TEST_F(Hook, ForgetsNothingThatTheRuntimeFailedToDestroy) {
  rocr.emplace(std::vector{a0Agent});
  CoreApiTable &core = rocr->core;
  static bool failing = false;
  static auto *const destroyReader = core.hsa_code_object_reader_destroy_fn;
  static auto *const destroyExecutable = core.hsa_executable_destroy_fn;
  core.hsa_code_object_reader_destroy_fn = [](hsa_code_object_reader_t reader) {
    return failing ? HSA_STATUS_ERROR : destroyReader(reader);
  };
  core.hsa_executable_destroy_fn = [](hsa_executable_t handle) {
    return failing ? HSA_STATUS_ERROR : destroyExecutable(handle);
  };
  ASSERT_TRUE(rocr->loadTool(library));
  executable = rocr->newExecutable();
  hsa_code_object_reader_t reader;
  core.hsa_code_object_reader_create_from_memory_fn(b0Code().data(), b0Code().size(), &reader);
  ASSERT_EQ(load(reader), HSA_STATUS_SUCCESS);

  failing = true;
  EXPECT_EQ(core.hsa_code_object_reader_destroy_fn(reader), HSA_STATUS_ERROR);
  EXPECT_EQ(load(reader), HSA_STATUS_SUCCESS);
  EXPECT_EQ(core.hsa_executable_destroy_fn(executable), HSA_STATUS_ERROR);

  failing = false;
  EXPECT_EQ(core.hsa_executable_destroy_fn(executable), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->liveReaders(), 1) << "the hook's two are gone, and the application's is left";
}

TEST_F(Hook, KeepsLoadedBytesPastUnloadAndAnotherInit) {
  start();
  load(b0Code());
  Bytes held = loadedBytes();
  ByteVector copy = held.vec();
  start();
  load(sampleToRewrite(1));
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult + 1);
  rocr->core.hsa_executable_destroy_fn(executable); // The same handle as before.
  rocr.reset();
  EXPECT_EQ(held.vec(), copy);
}

TEST_F(Hook, WrapsOnceAndRestoresOnlyItsOwnEntries) {
  rocr.emplace(std::vector{a0Agent});
  auto table = [&] { return std::bit_cast<std::array<char, sizeof(CoreApiTable)>>(rocr->core); };
  auto bare = table();
  auto *destroy = rocr->core.hsa_executable_destroy_fn;
  ASSERT_TRUE(rocr->loadTool(library));
  auto wrapped = table();
  EXPECT_FALSE(rocr->loadTool(buildPath("lib/restep/hook/libhsa_hotswap_rocjitsu.so")));
  EXPECT_EQ(table(), wrapped);

  auto *otherTool = +[](hsa_executable_t) { return HSA_STATUS_ERROR; };
  rocr->core.hsa_executable_destroy_fn = otherTool;
  rocr->unloadTools();
  EXPECT_EQ(std::exchange(rocr->core.hsa_executable_destroy_fn, destroy), otherTool);
  EXPECT_EQ(table(), bare);
}

TEST_F(Hook, DeclinesATableThatIsTooShort) {
  rocr.emplace(std::vector{a0Agent});
  rocr->core.version.minor_id = offsetof(CoreApiTable, hsa_executable_load_agent_code_object_fn);
  EXPECT_FALSE(rocr->loadTool(library));
}

TEST_F(Hook, ReadsTheDisableSwitchAsRocrDoes) {
  for (const char *value : {"1", "yes", "Off", "F"}) {
    set("HSA_HOTSWAP_DISABLE", value);
    start();
    EXPECT_EQ(isForwarded(b0Code()), std::islower(value[0]) || value[0] == '1') << value;
  }
}

TEST_F(Hook, HasASwitchOfItsOwn) {
  set("RESTEP_HOOK", "OFF");
  start();
  EXPECT_TRUE(isForwarded(b0Code()));
  set("HSA_HOTSWAP_DISABLE", "1");
  set("RESTEP_HOOK", "on");
  start();
  ASSERT_EQ(load(b0Code()), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
  set("RESTEP_HOOK", "yes");
  start();
  EXPECT_EQ(load(b0Code()), HSA_STATUS_ERROR);
}

TEST_F(Hook, KeysItsCacheByContentAndOptions) {
  set("RESTEP_CACHE", "always");
  for (int process = 0; process < 2; ++process) {
    start();
    load(b0Code());
    EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);
  }
  EXPECT_EQ(loadsFrom("cache"), 1);
  load(sampleToRewrite(1));
  set("RESTEP_E5M3", "clamp");
  start();
  load(b0Code());
  set("RESTEP_CAUTIOUS", "1");
  start();
  load(b0Code());
  EXPECT_EQ(loadsFrom("cache"), 1);
}

TEST_F(Hook, ExportsTwoFunctionsAndLivesBesideAnotherLlvm) {
  EXPECT_EQ(outputOf({llvmTool("llvm-nm"), "-D", "--defined-only", "-j", library}),
            "OnLoad\nOnUnload\n");
  EXPECT_THAT(outputOf({llvmTool("llvm-readelf"), "--needed-libs", library}),
              Not(ContainsRegex("LLVM|z3|stdc")));
  Outcome outcome =
      run({buildPath("tests/bin/hsa_application"), "1", folder.write("k.co", b0Code())},
          {"LD_PRELOAD=" + llvmTool("../lib/libLLVM.so"), "HSA_TOOLS_LIB=" + library});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out, std::to_string(lastLaneResult) + "\n");
}

TEST(Memo, ForgetsTheOldestAndNeverAnException) {
  hook::Memo memo(25'000);
  int made = 0;
  auto get = [&](uint8_t key) {
    memo.get({key}, [&] { return ++made, hook::Translation{ByteVector(10'000)}; });
    return made;
  };
  EXPECT_THROW(memo.get({1}, []() -> hook::Translation { throw std::bad_alloc(); }),
               std::bad_alloc);
  EXPECT_THAT((std::array{get(1), get(2), get(1), get(3), get(1), get(2)}),
              ElementsAre(1, 2, 2, 3, 3, 4));
}

/// stored-0.1.0 holds what that release's hook left after it loaded `input.co`.
TEST_F(Hook, OpensWhatTheFirstReleaseStoredAndServesNoneOfIt) {
  fs::path stored = sourcePath("tests/frontends/hook/stored-0.1.0");
  fs::copy(stored, folder.path("cache"), fs::copy_options::recursive);
  fs::path entry = *fs::directory_iterator(folder.path("cache/v1"));
  fs::permissions(entry, fs::perms::owner_all);
  hook::Key key;
  llvm::copy(llvm::fromHex(entry.filename().string()), key.begin());
  hook::Cache cache({.use = hook::CacheSettings::Use::always, .folder = folder.path("cache")});

  set("RESTEP_CACHE", "always");
  start();
  ASSERT_EQ(load(readFile(stored / "input.co")), HSA_STATUS_SUCCESS);
  EXPECT_EQ(loadsFrom("rewriter"), 1) << "that release's output may be wrong";
  EXPECT_EQ(cache.usage().entries, 2);
  ByteVector old = cache.find(key).value().output;
  ASSERT_EQ(load(old), HSA_STATUS_SUCCESS);
  EXPECT_EQ(rocr->run(executable).back(), lastLaneResult);

  hook::Tally tally = hook::Tally::of(asText(readFile(stored / "report.jsonl")));
  EXPECT_EQ(tally.count(hook::Outcome::rewritten), 1);
  EXPECT_EQ(tally.processes, 1);
}

struct Cache : Test {
  std::vector<fs::path> files() { return {fs::directory_iterator(folder.path("v1")), {}}; }

  TempDir folder;
  hook::Cache cache{{.folder = folder.path(), .maxBytes = 100'000}};
  hook::Translation translation{ByteVector(20'000, 5), 3};
};

TEST_F(Cache, IgnoresADamagedOrForeignEntry) {
  cache.offer({1}, translation, 1h);
  ASSERT_EQ(cache.find({1}).value().output, translation.output);
  fs::path path = files().at(0);
  const ByteVector sound = readFile(path);
  auto isFoundAs = [&](Bytes contents, fs::perms permissions = fs::perms::owner_all) {
    fs::permissions(folder.write("v1/" + path.filename().string(), contents), permissions);
    return cache.find({1}).has_value();
  };
  for (size_t at = 0; at < sound.size(); at += at < 100 ? 4 : 5000) {
    ByteVector damaged = sound;
    damaged[at] ^= 0x40;
    EXPECT_FALSE(isFoundAs(damaged)) << at;
    EXPECT_FALSE(isFoundAs(Bytes(sound).take_front(at))) << at;
  }
  EXPECT_FALSE(isFoundAs(sound, fs::perms::all)) << "anyone could have written it";
  EXPECT_TRUE(isFoundAs(sound));
}

TEST_F(Cache, DropsTheLeastRecentlyUsedAndNothingElse) {
  for (uint8_t key = 0; key < 12; ++key) {
    cache.offer({key}, translation, 1h);
    folder.write("v1/notes.txt", "not an entry");
    for (const fs::path &path : files())
      fs::last_write_time(path, fs::last_write_time(path) - 1min);
    EXPECT_TRUE(cache.find({0}));
    EXPECT_LE(cache.usage().bytes, 100'000);
  }
  EXPECT_TRUE(cache.find({11}));
  EXPECT_FALSE(cache.find({1}));
  EXPECT_TRUE(fs::exists(folder.path("v1/notes.txt")));
}

TEST_F(Cache, KeepsOnlyWhatIsFasterToReadThanToRewrite) {
  cache.offer({1}, translation, 10us);
  EXPECT_FALSE(cache.find({1}));

  hook::Cache({hook::CacheSettings::Use::always, folder.path()}).offer({1}, translation, 1ns);
  EXPECT_TRUE(cache.find({1})) << "this read is timed, and loses";
  cache.offer({1}, translation, 1h);
  EXPECT_FALSE(cache.find({1}));
}

} // namespace
} // namespace restep::testing
