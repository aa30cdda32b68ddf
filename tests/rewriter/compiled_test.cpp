// Small programs that a rewriter is apt to get wrong, built as their first lines say.
#include "checker/verify/verify.h"
#include "formats/elf/code_object.h"
#include "rewritten.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::testing {
namespace {

using emulator::Stepping;

ByteVector build(const std::string &name, const std::vector<std::string> &more = {}) {
  std::string path = sourcePath("tests/rewriter/cases/" + name);
  ByteVector source = readFile(path);
  StringRef flags = asText(source).split('\n').first.split("gfx1250 ").second.split("  ").first;
  std::vector<std::string> command = {llvmTool("clang"), "--target=amdgcn-amd-amdhsa",
                                      "-mcpu=gfx1250", "-nostdlib", "-w"};
  for (StringRef flag : llvm::split(flags, ' '))
    if (!flag.empty())
      command.push_back(flag.str());
  TempDir folder;
  llvm::append_range(command, more);
  command.insert(command.end(), {path, "-o", folder.path("out")});
  outputOf(command);
  return readFile(folder.path("out"));
}

ByteVector rewritten(Bytes input, Layout layout) {
  ByteVector output = must(rewrite::rewriteObject(input, {layout})).output.value().toBytes();
  EXPECT_TRUE(must(rewrite::checkObject(output, {})).safe());
  return output;
}

std::vector<uint32_t> stored(Bytes object, Stepping stepping, uint32_t block = 32) {
  Emulation result =
      emulate(object, {ByteVector(8192)}, {.machine = {stepping}, .block = {block, 1, 1}});
  EXPECT_EQ(result.error(), "");
  return valuesOf<uint32_t>(result.buffers.at(0));
}

const object::Symbol &symbolOf(const object::CodeObject &object, StringRef name) {
  return *std::ranges::find(object.symbols, name, &object::Symbol::name);
}

class Programs : public ::testing::TestWithParam<const char *> {};

TEST_P(Programs, StoreOnA0WhatTheyStoredOnB0) {
  for (const char *symbols : {"-Wl,--discard-none", "-Wl,--strip-all"}) {
    SCOPED_TRACE(symbols);
    ByteVector input = build(GetParam(), {symbols});
    std::vector<uint32_t> expected = stored(input, Stepping::b0);
    for (Layout layout : {Layout::relocate, Layout::preserve})
      EXPECT_EQ(stored(rewritten(input, layout), Stepping::a0), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Compiled, Programs,
                         ::testing::Values("callback-index.cl", "ashr-pk.s", "other-section.s",
                                           "relative-vtable.cc", "relative-table.ll",
                                           "two-callbacks.cl", "rounding-mode.cl"));

TEST(Compiled, ABiasedPointerThatEqualsAFunctionsEntryKeepsItsValue) {
  ByteVector probe = build("biased-pointer.cl");
  object::CodeObject parsed = must(object::CodeObject::parse(probe));
  uint64_t bias = (symbolOf(parsed, "tab").address - symbolOf(parsed, "get").address) / 4;
  ByteVector input = build("biased-pointer.cl", {"-UBASE", "-DBASE=" + std::to_string(bias)});
  std::vector<uint32_t> expected = stored(input, Stepping::b0);
  EXPECT_EQ(expected.at(0), 1U);
  EXPECT_EQ(stored(rewritten(input, Layout::relocate), Stepping::a0), expected);
}

TEST(Compiled, AKernelDoesNotGrowForAFunctionThatItCannotReach) {
  ByteVector input = build("unlaunchable.cl");
  for (Layout layout : {Layout::relocate, Layout::preserve}) {
    ByteVector output = rewritten(input, layout);
    EXPECT_LE(must(object::CodeObject::parse(output)).kernels.at(0).descriptor.vgprs(), 128U);
    EXPECT_EQ(stored(output, Stepping::a0, 1024), stored(input, Stepping::b0, 1024));
  }
}

TEST(Compiled, AJumpToALiteralAddressKeepsItsTarget) {
  ByteVector input = build("constant-jump-target.s");
  rewrite::Rewritten result = must(rewrite::rewriteObject(input, {}));
  EXPECT_EQ(result.costs.layout, Layout::preserve);
  EXPECT_THAT(result.costs.fallbackReason, HasSubstr("literal address"));
  EXPECT_THAT(disassemble(result.output->toBytes()),
              ::testing::ContainsRegex("s_endpgm +// 0+4010"));
}

TEST(Compiled, AFunctionOfALibraryTakesOnlyWhatTheConventionGivesUp) {
  std::string code = disassemble(rewritten(build("library-tensor-load.cl"), Layout::relocate));
  EXPECT_THAT(code, HasSubstr("s_pack_hh_b32_b16"));
  EXPECT_THAT(code, Not(::testing::ContainsRegex("s_mov_b32 s3[0-9],")));
}

TEST(Compiled, AnUnlinkedTableOfOffsetsVerifies) {
  ByteVector input = build("relative-vtable.cc", {"-c"});
  for (Layout layout : {Layout::relocate, Layout::preserve}) {
    ByteVector output = rewritten(input, layout);
    EXPECT_EQ(must(verify::verifyObject(input, output)).verdict, verify::Verdict::same);
    EXPECT_EQ(stored(link({output}), Stepping::a0), stored(link({input}), Stepping::b0));
  }
}

TEST(Compiled, AnUnlinkedKernelIsRightOnceLinked) {
  ByteVector input = build("unlinked-e5m3.cl");
  ByteVector data = bytesOf(std::vector<float>{0, 0x7b});
  for (Layout layout : {Layout::relocate, Layout::preserve})
    EXPECT_EQ(emulate(link({rewritten(input, layout)}), {data}, {{Stepping::a0}}).buffers,
              emulate(link({input}), {data}).buffers);
}

TEST(Compiled, AnUnlinkedFunctionSuitsACallerWithTheFewestRegisters) {
  TempDir folder;
  auto compile = [&](const std::string &source) {
    outputOf({llvmTool("clang"), "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-O2",
              "-c", folder.write("in.cl", source), "-o", folder.path("out.o")});
    return readFile(folder.path("out.o"));
  };
  const std::string types = "typedef float v16 __attribute__((ext_vector_type(16)));\n";
  ByteVector callee = compile(types + R"(v16 f(v16 a) {
    a.s0 = __builtin_amdgcn_cvt_pk_fp8_f32_e5m3(a.s1, a.s2, 0, 0);
    return a;
  })");
  ByteVector caller = compile(types + R"(v16 f(v16);
  kernel void k(global v16 *out) {
    uint t = __builtin_amdgcn_workitem_id_x();
    out[t] = f((v16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + (float)t);
  })");
  EXPECT_EQ(stored(link({rewritten(callee, Layout::relocate), rewritten(caller, Layout::relocate)}),
                   Stepping::a0),
            stored(link({callee, caller}), Stepping::b0));
}

TEST(Compiled, AFarSiteInALeafNeedsNoDeadPair) {
  ByteVector output = rewritten(build("far-site-in-leaf.s"), Layout::preserve);
  EXPECT_THAT(disassemble(output), Not(HasSubstr("2addr")));
  EXPECT_EQ(emulate(output, {}, {{Stepping::a0}}).error(), "");
}

} // namespace
} // namespace restep::testing
