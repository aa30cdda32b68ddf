#include "frontends/capi/options.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::capi {
namespace {

/// No version will be larger. A size beyond it was never set.
constexpr size_t largestOptions = 4096;

Expected<restep_options> inOurVersion(const restep_options *given) {
  restep_options options = RESTEP_OPTIONS_INIT;
  if (!given)
    return options;
  if (given->size < sizeof given->size || given->size > largestOptions)
    return badInput("options.size is {0}; start from RESTEP_OPTIONS_INIT", given->size);
  Bytes bytes(reinterpret_cast<const uint8_t *>(given), given->size);
  size_t known = std::min(bytes.size(), sizeof options);
  if (llvm::any_of(bytes.drop_front(known), std::identity()))
    return badInput("the options set a field that restep {0} does not have", restep_version());
  std::memcpy(&options, given, known);
  return options;
}

Error enableRules(StringRef names, rules::RuleSet &enabled) {
  llvm::SmallVector<StringRef> list;
  llvm::SplitString(names, list, ", ");
  for (StringRef name : list) {
    std::optional<rules::Rule> rule = rules::ruleNamed(name);
    if (!rule)
      return badInput("options.enable names '{0}', which is no rule", name);
    enabled.set(*rule);
  }
  return Error::success();
}

} // namespace

Expected<rewrite::Options> readOptions(const restep_options *given) {
  TRY_ASSIGN(restep_options options, inOurVersion(given));
  if (options.layout > RESTEP_LAYOUT_PRESERVE)
    return badInput("options.layout is {0}, which is no layout", options.layout);
  if (options.e5m3 > RESTEP_E5M3_CLAMP)
    return badInput("options.e5m3 is {0}, which is no reading of E5M3", options.e5m3);
  if (options.flags & ~uint32_t{RESTEP_LIST_SITES})
    return badInput("options.flags has unknown bits in {0:x}", options.flags);

  rewrite::Options result;
  if (options.layout != RESTEP_LAYOUT_AUTO)
    result.layout = options.layout == RESTEP_LAYOUT_RELOCATE ? rewrite::Layout::relocate
                                                             : rewrite::Layout::preserve;
  result.e5m3 = options.e5m3 == RESTEP_E5M3_CLAMP ? E5m3Reading::clamp : E5m3Reading::magnitude;
  result.jobs = options.jobs == RESTEP_ALL_CORES ? 0 : std::max(options.jobs, 1u);
  result.listSites = options.flags & RESTEP_LIST_SITES;
  TRY(enableRules(options.enable, result.rules));
  return result;
}

} // namespace restep::capi
