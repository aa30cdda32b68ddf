#include "driver/device/selftest/probes.h"

#include <numeric>

namespace restep::device::selftest {
namespace {

using enum Probe::Kind;
using enum Probe::Trait;
using rules::Rule;

constexpr std::pair<StringRef, StringRef> objects[] = {
#include "probe_objects.inc"
};

Reference firstInputs(unsigned count) {
  std::vector<unsigned> sources(count);
  std::iota(sources.begin(), sources.end(), 0);
  return copies(sources);
}

std::vector<Probe> memoryProbes() {
  return {
      {"clause", Rule::clause, precaution, 0, firstInputs(16)},
      {"ds-2addr-load", Rule::ds2addr, erratum, 0, copies({1, 2, 4, 5, 2, 3, 7, 0})},
      {"ds-2addr-store", Rule::ds2addr, erratum, 0, copies({9, 8, 12, 13, 4, 5, 10, 11})},
      {"ds-2addr-exchange", Rule::ds2addr, erratum, 0,
       copies({0, 8, 9, 3, 12, 13, 10, 11, 1, 2, 6, 7, 4, 5})},
      {"ds-2addr-counted", Rule::ds2addr, erratum, timing, copies({1, 2, 4, 7, 0})},
      {"ds-addtid", Rule::dsAddtid, erratum, 0, firstInputs(2)},
      {"cluster-load", Rule::clusterLoad, erratum, risky | inPairs, firstInputs(5)},
      {"tensor-mask", Rule::tensorMask, erratum, risky | inPairs, firstInputs(5)},
      {"tensor-mask-loop", Rule::tensorMask, erratum, risky | inPairs | timing, firstInputs(16)},
      {"flat-scratch-base", Rule::flatScratchBase, erratum, 0, firstInputs(6)},
      {"tensor-descriptor", Rule::tensorMask, question, timing, firstInputs(4),
       "A tensor load reads its descriptor as it is issued"},
  };
}

std::vector<Probe> conversionProbes() {
  using enum Values;
  return {
      {"e5m3-unpack", Rule::e5m3Unpack, erratum, decisive, e5m3Unpacked(/*ofNans=*/false)},
      {"e5m3-pack", Rule::e5m3Pack, erratum, decisive, e5m3Packed(inRange)},
      {"e5m3-pack-subnormal", Rule::e5m3Pack, erratum, 0, e5m3Packed(subnormal), "", "e5m3-pack"},
      {"e5m3-sr", Rule::e5m3Sr, erratum, decisive, e5m3Stochastic(inRange)},
      {"cvt-scale-block16", Rule::cvtScaleBlock16, erratum, risky | refused, fp8Doubled()},
      {"e5m3-nan", Rule::e5m3Unpack, b0Question, 0, e5m3Unpacked(/*ofNans=*/true),
       "An E5M3 NaN unpacks to 0x7FA3D000", "e5m3-unpack"},
      {"e5m3-negative", Rule::e5m3Pack, b0Question, 0, e5m3Packed(negative),
       "A negative value packs as --e5m3 says", "e5m3-pack"},
      {"e5m3-overflow", Rule::e5m3Pack, b0Question, 0, e5m3Packed(tooLarge),
       "A value that is too large packs as --e5m3 says", "e5m3-pack"},
      {"e5m3-saturation", Rule::e5m3Pack, b0Question, 0, e5m3Packed(tooLarge, /*saturates=*/true),
       "Under FP16_OVFL it packs to 0xFE", "e5m3-pack-saturating"},
      {"e5m3-sr-carry", Rule::e5m3Sr, b0Question, 0, e5m3Stochastic(carrying),
       "A stochastic carry raises the exponent", "e5m3-sr"},
      {"e5m3-sr-subnormal", Rule::e5m3Sr, b0Question, 0, e5m3Stochastic(subnormal),
       "Subnormals add the seed and truncate too", "e5m3-sr"},
      {"fp8-from-f16", std::nullopt, question, 0, fp8FromHalves(),
       "v_cvt_pk_fp8_f16 ignores clamp"},
  };
}

std::vector<Probe> matrixProbes() {
  using enum Format;
  Reference k64 = matrixProduct({.k = 64}), scaled = matrixProduct({.scaleBlock = 32});
  Reference m32 = matrixProduct({.a = fp4, .b = fp4, .rows = 32, .scaleBlock = 32});
  return {
      {"wmma-scale-src2", Rule::wmmaScaleSrc2, precaution, 0, scaled},
      {"wmma-scale-wrap", Rule::wmmaScaleWrap, erratum, timing, matrixProduct({})},
      {"wmma-k128-f32", Rule::wmmaK128F32, erratum, risky, matrixProduct({.b = bf8})},
      {"wmma-k128-f16", Rule::wmmaK128F16, erratum, risky,
       matrixProduct({.b = bf8, .halfResult = true})},
      {"wmma-m32", Rule::wmmaM32, erratum, risky, m32},
      {"wmma-spacing-result", Rule::wmmaSpacing, erratum, timing, k64},
      {"wmma-spacing-input", Rule::wmmaSpacing, erratum, timing, scaled},
      {"wmma-completion", Rule::wmmaCompletion, erratum, timing, scaled},
      {"sethalt", Rule::sethalt, precaution, 0, scaled},
      {"wmma-k128-bits", Rule::wmmaK128F32, b0Question, risky, inexactMatrices(),
       "A K=128 WMMA and its replacement round alike"},
      {"wmma-m32-scale-row", Rule::wmmaM32, b0Question, risky, m32,
       "An M=32 WMMA ignores its scale-row bit"},
      {"wmma-scale16", Rule::wmmaScale16, question, 0, matrixProduct({.scaleBlock = 16}),
       "It has WMMAs with block-16 scales"},
      {"wmma-spacing-accumulator", Rule::wmmaSpacing, question, timing, scaled,
       "C may be overwritten after B0's gap"},
      {"wmma-spacing-after-wait", Rule::wmmaSpacing, question, timing, k64,
       "After a wait for a WMMA, B0's gap is enough"},
      {"wmma-completion-counted", Rule::wmmaCompletion, question, timing, k64,
       "A counted wait covers the earlier of two WMMAs"},
      {"wmma-accumulation", Rule::wmmaCompletion, question, timing,
       matrixProduct({.scaleBlock = 32, .repeats = 4}), "WMMAs accumulate without a wait"},
      {"wmma-load-over-input", Rule::wmmaCompletion, question, timing, scaled,
       "A load may overwrite a running WMMA's inputs"},
  };
}

std::vector<Probe> controlProbes() {
  return {
      {"setreg-mode", Rule::setregMode, erratum, timing, sums(8)},
      {"add-pc", Rule::addPc, erratum, risky | timing, firstInputs(1)},
      {"barrier-isfirst", Rule::barrierIsFirst, erratum, refused | inPairs | timing,
       firstInputs(1)},
      {"barrier-isfirst-unused", Rule::barrierIsFirst, erratum, inPairs, firstInputs(1)},
      {"barrier-state", Rule::barrierState, precaution, inPairs, firstInputs(1)},
      {"monitor-sleep", Rule::monitorSleep, precaution, risky | alwaysRisky, firstInputs(1)},
      {"entry-prologue", Rule::entryPrologue, precaution, timing, firstInputs(1)},
      {"revision-tag", Rule::revisionTag, precaution, 0, firstInputs(1)},
      {"setreg-mode-at-entry", Rule::setregMode, question, timing, sums(0),
       "A kernel may start with a bare write of MODE"},
      {"add-pc-negative", Rule::addPc, b0Question, risky, firstInputs(1),
       "A 32-bit literal of s_add_pc_i64 is signed"},
      {"delay-alu", std::nullopt, question, timing, firstInputs(4),
       "A wrong s_delay_alu changes no result"},
  };
}

} // namespace

ByteVector Probe::object() const {
  auto *found = std::ranges::find(objects, kernel.empty() ? name : kernel,
                                  &std::pair<StringRef, StringRef>::first);
  return found == std::end(objects) ? ByteVector() : asBytes(found->second).vec();
}

std::vector<Probe> allProbes() {
  std::vector<Probe> all;
  for (auto family : {memoryProbes, conversionProbes, matrixProbes, controlProbes})
    llvm::append_range(all, family());
  return all;
}

} // namespace restep::device::selftest
