#include "rewritten.h"

#include "checker/verify/verify.h"

namespace restep::testing {
namespace {

using emulator::Stepping;
using llvm::formatv;

/// Where keep() stores, clear of what the tests read.
constexpr unsigned keptAt = 0x30000;

uint32_t pattern(uint32_t index) { return (index + 1) * 0x9e3779b9U ^ index << 7; }

} // namespace

ByteVector assembleCase(const Case &test) {
  KernelShape shape = test.shape;
  shape.ldsBytes = 320 * 1024;
  return assembleKernel(test.body, shape, test.after);
}

Emulation runPatterned(Bytes object, const Case &test, Stepping stepping) {
  emulator::Launch launch{{stepping, test.options.e5m3}};
  launch.onLdsStart = [](const emulator::Extent &, emulator::MutableBytes lds) {
    for (size_t offset = 0; offset < lds.size(); offset += 4)
      store(&lds[offset], pattern(offset));
  };
  launch.onWaveStart = [&](const emulator::WaveId &, emulator::Wave &wave) {
    for (size_t index = 1; index < wave.vgprs.size(); ++index)
      for (unsigned lane = 0; lane < emulator::waveSize; ++lane)
        wave.vgprs[index][lane] = pattern(index * 32 + lane);
    for (unsigned index = 2; index < 108; ++index)
      wave.sgprs[index] = pattern(~index);
    if (test.prepare)
      test.prepare(wave);
  };
  std::vector<uint32_t> buffer(1024);
  std::ranges::generate(buffer, [index = 0]() mutable { return pattern(index++); });
  return emulate(object, std::vector<KernelInput>(test.shape.buffers, bytesOf(buffer)), launch);
}

Outcomes expectSameObject(ByteVector input, const Case &test) {
  Outcomes outcomes{std::move(input)};
  rewrite::Options checked = test.options;
  checked.checksInvariants = true;
  outcomes.rewritten = must(rewrite::rewriteObject(outcomes.input, checked));
  outcomes.output = outcomes.rewritten.output.value().toBytes();
  EXPECT_TRUE(must(rewrite::checkObject(outcomes.output, test.options)).safe());
  EXPECT_FALSE(must(rewrite::rewriteObject(outcomes.output, test.options)).output);
  for (const verify::Finding &finding :
       must(verify::verifyObject(outcomes.input, outcomes.output, {test.options.e5m3})).findings)
    ADD_FAILURE() << finding.message();

  outcomes.before = runPatterned(outcomes.input, test, Stepping::b0);
  outcomes.after = runPatterned(outcomes.output, test, Stepping::a0);
  EXPECT_EQ(outcomes.before.error(), "");
  EXPECT_EQ(outcomes.after.error(), "");
  EXPECT_TRUE(outcomes.before.lds == outcomes.after.lds);
  EXPECT_TRUE(outcomes.before.buffers == outcomes.after.buffers);
  return outcomes;
}

Outcomes expectSame(const Case &test) {
  SCOPED_TRACE(test.body.substr(0, 400));
  return expectSameObject(assembleCase(test), test);
}

Outcomes expectSameInBothLayouts(Case test) {
  SCOPED_TRACE(test.body.substr(0, 400));
  ByteVector input = assembleCase(test);
  test.options.layout = Layout::preserve;
  expectSameObject(input, test);
  test.options.layout = Layout::relocate;
  return expectSameObject(input, test);
}

std::string refusalOf(const Case &test) {
  ByteVector input = assembleCase(test);
  Expected<rewrite::Rewritten> result = rewrite::rewriteObject(input, test.options);
  if (result)
    return "";
  Failure failure = takeFailure(result.takeError());
  EXPECT_EQ(failure.status, Status::refused);
  return failure.message();
}

std::string keep(const std::vector<std::string> &vgprs) {
  std::string text = formatv("v_lshl_add_u32 v0, v0, 2, {0}\n", keptAt);
  for (auto [index, name] : llvm::enumerate(vgprs))
    text += formatv("s_wait_alu 0\n ds_store_b32 v0, {0} offset:{1}\n", name, index * 128);
  return text;
}

std::string keepVgprs(unsigned first, unsigned end) {
  std::string text = keep({});
  for (unsigned index = first; index < end; ++index) {
    if (index == first || index % 256 == 0)
      text += formatv("s_set_vgpr_msb {0}\n s_wait_alu 0\n", index / 256 << 2);
    if (index - first == 512)
      text += "s_set_vgpr_msb 0\n s_wait_dscnt 0\n v_add_nc_u32 v0, 0x10000, v0\n" +
              formatv("s_set_vgpr_msb {0}\n s_wait_alu 0\n", index / 256 << 2).str();
    text += formatv("ds_store_b32 v0, v{0} offset:{1}\n", index % 256, (index - first) % 512 * 128);
  }
  return text + "s_set_vgpr_msb 0\n";
}

std::string keepSgprs(unsigned first, unsigned end) {
  std::string text = "v_xor_b32 v1, vcc_lo, v1\n v_xor_b32 v1, vcc_hi, v1\n";
  for (unsigned index = first; index < end; ++index)
    text += formatv("v_mad_u32_u24 v1, v1, 31, s{0}\n", index);
  return text;
}

std::string filler(unsigned bytes) { return formatv(".fill {0}, 4, 0xbefc0080\n", bytes / 4); }

std::string function(const std::string &name, const std::string &body) {
  return formatv(".type {0},@function\n{0}:\n{1}\n.size {0}, . - {0}\n", name, body);
}

std::string addressOf(const std::string &label, unsigned first) {
  return formatv("s_get_pc_i64 s[{1}:{2}]\n s_add_nc_u64 s[{1}:{2}], s[{1}:{2}], {0}@rel64+4\n",
                 label, first, first + 1);
}

} // namespace restep::testing
