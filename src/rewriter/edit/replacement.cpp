#include "rewriter/edit/replacement.h"

#include "rewriter/errata/control.h"
#include "rewriter/errata/conversion.h"
#include "rewriter/errata/matrix.h"
#include "rewriter/errata/memory.h"
#include "rewriter/errata/multicast.h"

namespace restep::rules {
namespace {

Error dispatch(Rule rule, Replacement &site) {
  switch (rule) {
  case Rule::clause:
  case Rule::sethalt: site.emit(isa::Op::s_nop); return Error::success();
  case Rule::ds2addr: return splitPairedAccess(site);
  case Rule::dsAddtid: return addLaneAddress(site);
  case Rule::flatScratchBase: return replaceScratchBase(site);
  case Rule::clusterLoad: return clearClusterMask(site);
  case Rule::tensorMask: return clearTensorMask(site);
  case Rule::e5m3Unpack: return unpackE5m3(site);
  case Rule::e5m3Pack: return packE5m3(site);
  case Rule::e5m3Sr: return packE5m3Stochastically(site);
  case Rule::cvtScaleBlock16: return refuse("A0 has no block-16 scales for this conversion");
  case Rule::wmmaScaleSrc2: return setUnusedScaleField(site);
  case Rule::wmmaScaleWrap: return addNeutralScale(site);
  case Rule::wmmaK128F32: return replaceK128F32(site);
  case Rule::wmmaK128F16: return replaceK128F16(site);
  case Rule::wmmaM32: return splitM32(site);
  case Rule::barrierIsFirst: return dropIsFirst(site);
  case Rule::setregMode: return padModeWrite(site);
  case Rule::monitorSleep: return drainBeforeSleep(site);
  case Rule::addPc: return replaceAddPc(site);
  case Rule::entryPrologue: return addPrologue(site);
  case Rule::wmmaScale16:
  case Rule::wmmaSpacing:
  case Rule::wmmaCompletion:
  case Rule::barrierState:
  case Rule::revisionTag: break;
  }
  return refuse("this rule replaces no instruction");
}

} // namespace

Error apply(Rule rule, Replacement &site) {
  TRY(dispatch(rule, site));
  if (!site.scratch.failure.empty())
    return refuse("{0}", site.scratch.failure);
  if (!site.keepsOriginal && site.program.text.relocationIn(site.at, site.at + site.original.size))
    return refuse("a relocation patches the instruction");
  site.code.insert(site.code.begin(), site.scratch.saves.begin(), site.scratch.saves.end());
  site.code.append(site.scratch.restores.rbegin(), site.scratch.restores.rend());
  return Error::success();
}

} // namespace restep::rules
