// The C API, through the shared library. tests/package builds the examples against an installation.

#include "harness/samples.h"

#include <gmock/gmock.h>
#include <restep/restep.h>

#include <fstream>
#include <sys/resource.h>
#include <thread>

namespace restep::testing {
namespace {

using namespace ::testing;
using Result = std::unique_ptr<restep_result, decltype(&restep_free)>;

const ByteVector &b0Code() {
  static const ByteVector object = sampleToRewrite();
  return object;
}

template <typename... Args> Result call(auto function, Args... args) {
  restep_result *result = nullptr;
  restep_status status = function(args..., &result);
  EXPECT_EQ(result->status, status);
  return {result, restep_free};
}
Result check(Bytes bytes, const restep_options *options = nullptr) {
  return call(restep_check, bytes.data(), bytes.size(), options);
}
Result rewrite(Bytes bytes, const restep_options *options = nullptr) {
  return call(restep_rewrite, bytes.data(), bytes.size(), options);
}
Result verify(Bytes input, Bytes output) {
  return call(restep_verify, input.data(), input.size(), output.data(), output.size(), nullptr);
}
ByteVector bytesOf(const Result &result) {
  return {result->output, result->output + result->output_size};
}

auto hasItem(restep_item_kind kind, const char *function, const Matcher<const char *> &rule) {
  auto items = [](const Result &result) {
    return ArrayRef(result->items, result->item_count).vec();
  };
  return ResultOf(items, Contains(Pointee(AllOf(Field(&restep_item::kind, kind),
                                                Field(&restep_item::function, StrEq(function)),
                                                Field(&restep_item::rule, rule)))));
}

TEST(CApi, ChecksRewritesAndVerifies) {
  Result found = check(b0Code());
  EXPECT_EQ(found->status, RESTEP_FINDING);
  EXPECT_EQ(found->objects, 1);
  EXPECT_EQ(found->sites, 1);
  EXPECT_THAT(found, hasItem(RESTEP_ITEM_SITES, "k", StrEq("ds-2addr")));
  EXPECT_THAT(found->json, HasSubstr("restep-check"));
  EXPECT_EQ(found->output, nullptr);

  Result rewritten = rewrite(b0Code());
  ASSERT_EQ(rewritten->status, RESTEP_OK) << rewritten->message;
  EXPECT_EQ(check(bytesOf(rewritten))->status, RESTEP_OK);
  EXPECT_EQ(verify(b0Code(), bytesOf(rewritten))->status, RESTEP_OK);

  Result again = rewrite(bytesOf(rewritten));
  EXPECT_EQ(again->sites, 0);
  EXPECT_EQ(bytesOf(again), bytesOf(rewritten));

  Result different = verify(b0Code(), bytesOf(rewrite(sampleToRewrite(1))));
  EXPECT_EQ(different->status, RESTEP_FINDING);
  EXPECT_THAT(different, hasItem(RESTEP_ITEM_DIFFERENCE, "k", _));
  EXPECT_THAT(different->json, HasSubstr("restep-verify"));
}

TEST(CApi, VerifiesARewriteUnlessToldNotTo) {
  EXPECT_THAT(rewrite(b0Code())->json, HasSubstr("without-solver"));
  restep_options options = RESTEP_OPTIONS_INIT;
  options.flags = RESTEP_NO_VERIFY;
  EXPECT_THAT(rewrite(b0Code(), &options)->json, Not(HasSubstr("without-solver")));
}

TEST(CApi, TakesFoldersAndRunsKernels) {
  TempDir folder, copies;
  folder.write("k.co", b0Code());
  const std::string input = folder.path(), output = copies.path("a0");
  EXPECT_EQ(call(restep_check_path, input.c_str(), nullptr)->status, RESTEP_FINDING);
  ASSERT_EQ(call(restep_rewrite_path, input.c_str(), output.c_str(), nullptr)->status, RESTEP_OK);
  EXPECT_EQ(call(restep_verify_path, input.c_str(), output.c_str(), nullptr)->status, RESTEP_OK);

  std::array<uint32_t, 32> lanes{};
  const restep_argument buffer = {RESTEP_ARGUMENT_BUFFER, lanes.data(), sizeof lanes};
  const restep_launch launch = {.size = sizeof launch,
                                .kernel = "k",
                                .arguments = &buffer,
                                .argument_count = 1,
                                .block = {32},
                                .stepping = RESTEP_STEPPING_A0};
  EXPECT_EQ(call(restep_run, b0Code().data(), b0Code().size(), &launch)->status, RESTEP_FINDING);
  const ByteVector fixed = readFile(output + "/k.co");
  ASSERT_EQ(call(restep_run, fixed.data(), fixed.size(), &launch)->status, RESTEP_OK);
  EXPECT_EQ(lanes.back(), 2 * 31 + 7);
}

TEST(CApi, GivesWhatTheCommandLineDoes) {
  TempDir folder;
  std::string input = folder.write("bundle", "");
  outputOf({llvmTool("clang-offload-bundler"), "-type=o", "-compress", "-output=" + input,
            "-targets=host-x86_64-unknown-linux-gnu-,hipv4-amdgcn-amd-amdhsa--gfx1250",
            "-input=/dev/null", "-input=" + folder.write("k", b0Code())});
  ASSERT_EQ(runRestep({"rewrite", input, "-o", folder.path("out"), "--layout", "preserve",
                       "--enable", "entry-prologue", "--enable", "sethalt"})
                .status,
            0);
  restep_options options = RESTEP_OPTIONS_INIT;
  options.layout = RESTEP_LAYOUT_PRESERVE;
  options.jobs = RESTEP_ALL_CORES;
  options.enable = "sethalt, entry-prologue";
  EXPECT_EQ(bytesOf(rewrite(readFile(input), &options)), readFile(folder.path("out")));
}

TEST(CApi, ListsEachSiteOnRequest) {
  restep_options options = RESTEP_OPTIONS_INIT;
  options.flags = RESTEP_LIST_SITES;
  Result found = check(
      assembleKernel("s_nop 0\nds_load_2addr_b32 v[2:3], v0 offset1:1\ns_wait_dscnt 0"), &options);
  ASSERT_EQ(found->item_count, 1);
  EXPECT_EQ(found->items[0]->offset, 4);
  EXPECT_STREQ(found->items[0]->text, "ds_load_2addr_b32");
}

TEST(CApi, ExplainsARefusal) {
  Result refused = rewrite(sampleToRefuse());
  EXPECT_EQ(refused->status, RESTEP_REFUSED);
  EXPECT_EQ(refused->output, nullptr);
  EXPECT_THAT(refused->message, HasSubstr("k+0x0"));
  EXPECT_THAT(refused, hasItem(RESTEP_ITEM_FAILURE, "k", StrEq("barrier-isfirst")));
}

TEST(CApi, RejectsBadArguments) {
  EXPECT_EQ(restep_check(nullptr, 8, nullptr, nullptr), RESTEP_BAD_INPUT);
  EXPECT_EQ(restep_rewrite(nullptr, 0, nullptr, nullptr), RESTEP_BAD_INPUT);
  EXPECT_EQ(restep_verify(b0Code().data(), b0Code().size(), nullptr, 8, nullptr, nullptr),
            RESTEP_BAD_INPUT);
  EXPECT_EQ(rewrite(Bytes(b0Code()).take_front(300))->status, RESTEP_BAD_INPUT);
  constexpr size_t size = sizeof(restep_options);
  for (restep_options options : {restep_options{0},
                                 {size, 3},
                                 {size, 0, 2},
                                 {size, 0, 0, 0, 1 << 20},
                                 {size, 0, 0, 0, 0, "everything"}})
    EXPECT_THAT(check(b0Code(), &options)->message, StartsWith("options."));
  restep_free(nullptr);
}

TEST(CApi, TakesOptionsOfOtherVersions) {
  restep_options older = {offsetof(restep_options, flags), 0, 0, 0, ~0u, "not read"};
  EXPECT_EQ(check(b0Code(), &older)->status, RESTEP_FINDING);
  struct {
    restep_options known;
    uint64_t added;
  } newer = {{sizeof newer}, 0};
  EXPECT_EQ(check(b0Code(), &newer.known)->status, RESTEP_FINDING);
  newer.added = 1;
  EXPECT_EQ(check(b0Code(), &newer.known)->status, RESTEP_BAD_INPUT);
}

TEST(CApi, WorksOnManyThreadsAndAtAnyAlignment) {
  ByteVector expected = bytesOf(rewrite(b0Code()));
  std::vector<std::jthread> threads(8);
  for (size_t shift = 0; shift < threads.size(); ++shift)
    threads[shift] = std::jthread([&, shift] {
      ByteVector buffer = b0Code();
      buffer.insert(buffer.begin(), shift, 0);
      Bytes input = Bytes(buffer).drop_front(shift);
      EXPECT_EQ(bytesOf(rewrite(input)), expected);
      EXPECT_EQ(verify(input, expected)->status, RESTEP_OK);
    });
}

#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
TEST(CApi, SurvivesRunningOutOfMemory) {
  ByteVector large = relabelled(b0Code(), 0x4c); // Another GPU's, so all of it is copied.
  large.resize(64 << 20);
  auto starve = [&] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit limit = {pages * getpagesize() + (8 << 20), RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    std::_Exit(rewrite(large)->status);
  };
  EXPECT_EXIT(starve(), ExitedWithCode(RESTEP_OUT_OF_MEMORY), "");
}
#endif

TEST(CApi, ExportsOnlyItsOwnFunctions) {
  EXPECT_THAT(
      outputOf({llvmTool("llvm-nm"), "-D", "--defined-only", "-j", buildPath("lib/librestep.so")}),
      MatchesRegex("((restep_|RESTEP_)[^\n]*\n)+"));
  EXPECT_EQ(runRestep({"--version"}).out, std::string("restep ") + restep_version() + "\n");
}

} // namespace
} // namespace restep::testing
