// llc schedules for A0. With its padding and its waits for WMMAs taken out, a rewrite has to put
// back at least as much, wherever llc had them.
#include "harness/toolchain.h"
#include "kernel_generator.h"
#include "rewriter/rewrite.h"

#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <bitset>

namespace restep::testing {
namespace {

using llvm::formatv;

/// IR for a kernel that loads matrices, multiplies them, and stores or computes with the results.
std::string chain(unsigned seed) {
  Random random(seed);
  std::string body;
  unsigned values = 0;
  auto define = [&](const std::string &expression) {
    body += formatv("%v{0} = {1}\n", ++values, expression);
    return "%v" + std::to_string(values);
  };
  auto place = [&] {
    return "ptr addrspace(3) " +
           define(formatv("getelementptr i8, ptr addrspace(3) %lds, i32 {0}", 64 * values));
  };
  auto load = [&](StringRef type) {
    return type.str() + " " + define(formatv("load volatile {0}, {1}, align 16", type, place()));
  };
  std::array<std::string, 3> sums;
  for (std::string &sum : sums)
    sum = load("<8 x float>");
  std::string wide = load("<16 x i32>"), narrow = load("<8 x i32>");
  auto store = [&](const std::string &sum) {
    body += formatv("store volatile {0}, {1}, align 16\n", sum, place());
  };

  for (unsigned step = 0; step < 14; ++step) {
    std::string &sum = sums[random.below(sums.size())];
    auto assign = [&](const std::string &expression) { sum = "<8 x float> " + define(expression); };
    switch (random.below(8)) {
    case 0: wide = load("<16 x i32>"); break;
    case 1: narrow = "<8 x i32> " + define("bitcast " + sum + " to <8 x i32>"); break;
    case 2: assign("fmul " + sum + ", splat (float 3.0)"); break;
    case 3:
    case 4: store(sum); break;
    case 5:
      assign(
          formatv("call <8 x float> @llvm.amdgcn.wmma.scale.f32.16x16x128.f8f6f4(i32 0, {0}, "
                  "i32 1, {0}, i16 0, {1}, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i1 0, i1 0)",
                  wide, sum));
      break;
    default:
      assign(
          formatv("call <8 x float> @llvm.amdgcn.wmma.f32.16x16x64.fp8.fp8({0}, {0}, i16 0, {1}, "
                  "i1 0, i1 0)",
                  narrow, sum));
    }
    body += "call void @llvm.amdgcn.sched.barrier(i32 0)\n";
  }
  llvm::for_each(sums, store);
  return formatv("define amdgpu_kernel void @k{0}(ptr addrspace(3) %lds) #0 {{\n{1}ret void\n}\n",
                 seed, body);
}

using Vgprs = std::bitset<256>;

/// An instruction that does something, with the padding and the wait before it.
struct Line {
  bool isMatrix() const { return text.starts_with("v_wmma"); }
  bool isVector() const { return text.starts_with("v_"); }
  bool isMemory() const { return text.starts_with("ds_"); }

  StringRef text;
  Vgprs written, read, factors;
  unsigned nops = 0, resultsLeft = UINT_MAX;
};

std::vector<Line> linesOf(StringRef listing) {
  std::vector<Line> lines(1);
  for (StringRef text : llvm::split(listing, '\n')) {
    Line &line = lines.back();
    text = text.split("//").first.trim();
    line.nops += text == "v_nop";
    if (unsigned left = 0; !text.split("va_vdst(").second.consumeInteger(10, left))
      line.resultsLeft = std::min(line.resultsLeft, left);
    if (!text.starts_with("ds_") && text != "s_endpgm" &&
        (!text.starts_with("v_") || text == "v_nop"))
      continue;
    line.text = text;
    for (StringRef half : llvm::split(text, " :: ")) {
      llvm::SmallVector<StringRef> operands;
      half.split(' ').second.split(operands, ", ");
      for (auto [index, operand] : llvm::enumerate(operands)) {
        unsigned first = 0;
        if (!operand.consume_front("v") ||
            (operand.consume_front("["), operand.consumeInteger(10, first)))
          continue;
        unsigned last = operand.consume_front(":") ? std::stoul(operand.str()) : first;
        Vgprs named = ~Vgprs() >> (255 - (last - first)) << first;
        (index == 0 && !text.starts_with("ds_store") ? line.written : line.read) |= named;
        line.factors |= index == 1 || index == 2 ? named : 0;
      }
    }
    lines.emplace_back();
  }
  return lines;
}

/// Whether a wait after the WMMA `from`, and up to `to`, shows that it has ended.
bool isAwaited(ArrayRef<Line> lines, size_t from, size_t to) {
  for (unsigned later = 0; ++from <= to;
       later += lines[from].isMatrix() * (1 + lines[from].text.contains("scale")))
    if (lines[from].resultsLeft <= later)
      return true;
  return false;
}

unsigned slotsBetween(ArrayRef<Line> lines, size_t from, size_t to) {
  unsigned slots = 0;
  while (++from <= to)
    slots += lines[from].nops + (from < to && lines[from].isVector());
  return slots;
}

bool dependsOn(const Line &line, const Line &matrix) {
  if (line.isMatrix())
    return (line.factors & matrix.written).any();
  return ((line.read | line.written) & matrix.written).any() ||
         (line.isVector() && (line.written & matrix.factors).any());
}

TEST(LeanForms, WaitWhereverLlcDoes) {
  std::string source = R"(attributes #0 = { "amdgpu-flat-work-group-size"="32,32" })";
  for (unsigned seed = 0; seed < 60; ++seed)
    source += "\n" + chain(seed);
  TempDir folder;
  std::string native =
      outputOf({llvmTool("llc"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250",
                "-amdgpu-expert-scheduling-mode", folder.write("in.ll", source), "-o", "-"});
  std::string bare;
  for (StringRef line : llvm::split(native, '\n'))
    if (line.trim() != "v_nop" && !line.contains("va_vdst"))
      bare += line.str() + "\n";
  ByteVector input = assemble(bare);
  std::string theirText = disassemble(assemble(native));
  std::string ourText =
      disassemble(must(rewrite::rewriteObject(input, {})).output.value().toBytes());
  std::vector<Line> theirs = linesOf(theirText), ours = linesOf(ourText);
  ASSERT_EQ(theirs.size(), ours.size());

  unsigned waits = 0, gaps = 0;
  for (auto [at, line] : llvm::enumerate(theirs)) {
    ASSERT_EQ(line.text, ours[at].text);
    for (size_t from = at - 1; from < at && theirs[from].text != "s_endpgm"; --from) {
      if (!theirs[from].isMatrix() || !dependsOn(line, theirs[from]))
        continue;
      SCOPED_TRACE((theirs[from].text + " ... " + line.text).str());
      if (line.isMemory() && isAwaited(theirs, from, at)) {
        ++waits;
        EXPECT_TRUE(isAwaited(ours, from, at));
      } else if (line.isVector() && line.nops) {
        ++gaps;
        EXPECT_GE(slotsBetween(ours, from, at), slotsBetween(theirs, from, at));
      }
      break;
    }
  }
  EXPECT_GT(waits, 200u);
  EXPECT_GT(gaps, 30u);
}

} // namespace
} // namespace restep::testing
