#include "frontends/capi/options.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::capi {
namespace {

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

Error copyVersioned(const size_t *given, MutableBytes ours, StringRef name) {
  // No version will be larger. A size beyond it was never set.
  constexpr size_t largest = 4096;
  if (*given < sizeof *given || *given > largest)
    return badInput("{0}.size is {1}, and not the size of the structure", name, *given);
  Bytes bytes(reinterpret_cast<const uint8_t *>(given), *given);
  size_t known = std::min(bytes.size(), ours.size());
  if (llvm::any_of(bytes.drop_front(known), std::identity()))
    return badInput("the {0} set a field that restep {1} does not have", name, restep_version());
  std::memcpy(ours.data(), given, known);
  return Error::success();
}

Expected<E5m3Reading> readE5m3(uint32_t value) {
  if (value > RESTEP_E5M3_CLAMP)
    return badInput("options.e5m3 is {0}, which is no reading of E5M3", value);
  return value == RESTEP_E5M3_CLAMP ? E5m3Reading::clamp : E5m3Reading::magnitude;
}

Expected<Options> readOptions(const restep_options *given) {
  restep_options options = RESTEP_OPTIONS_INIT;
  if (given)
    TRY(copyVersioned(&given->size, {reinterpret_cast<uint8_t *>(&options), sizeof options},
                      "options"));
  if (options.layout > RESTEP_LAYOUT_PRESERVE)
    return badInput("options.layout is {0}, which is no layout", options.layout);
  if (options.flags >= 2 * RESTEP_FOLLOW_LINKS)
    return badInput("options.flags has unknown bits in {0:x}", options.flags);

  Options result;
  rewrite::Options &rewrite = result.file.rewrite;
  if (options.layout != RESTEP_LAYOUT_AUTO)
    rewrite.layout = options.layout == RESTEP_LAYOUT_RELOCATE ? rewrite::Layout::relocate
                                                              : rewrite::Layout::preserve;
  TRY_ASSIGN(rewrite.e5m3, readE5m3(options.e5m3));
  rewrite.jobs = options.jobs == RESTEP_ALL_CORES ? 0 : std::max(options.jobs, 1u);
  rewrite.listSites = options.flags & RESTEP_LIST_SITES;
  rewrite.cautious = options.flags & RESTEP_CAUTIOUS;
  TRY(enableRules(options.enable, rewrite.rules));
  result.file.verifies = !(options.flags & RESTEP_NO_VERIFY);
  result.tree.strict = options.flags & RESTEP_STRICT;
  result.tree.followLinks = options.flags & RESTEP_FOLLOW_LINKS;
  result.tree.wantsHashes = true;
  for (const char *const *pattern = options.excludes; pattern && *pattern; ++pattern)
    result.tree.excludes.emplace_back(*pattern);
  result.originalsFolder = StringRef(options.keep_originals).str();
  return result;
}

} // namespace restep::capi
