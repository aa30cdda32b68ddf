// Comgr's two rewrite functions. Their caller states the steppings, and these choose the rules:
//
//   B0 to A0     every rule
//   A0 to A0     only those that clear multicast masks
//   any to B0    none; in strict mode, masks are cleared in waves outside a cluster

#include "driver/checked/checked.h"
#include "frontends/comgr/boundary.h"
#include "frontends/comgr/caller.h"
#include "frontends/comgr/isa_name.h"
#include "frontends/comgr/policy.h"
#include "frontends/common/environment.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::comgr {
namespace {

using rules::Rule;

constexpr uint64_t entryTrampolines = AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES;
constexpr uint64_t strictMode = AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE;

struct Request {
  IsaName source, target;
  uint64_t flags = 0;
};

Expected<Request> parseRequest(const char *source, const char *target,
                               const amd_comgr_hotswap_rewrite_options_t *options) {
  if (!source || !target || !options)
    return badInput("an ISA name or the options are null");
  if (options->size < sizeof *options)
    return badInput("the options have {0} bytes, and need {1}", options->size, sizeof *options);
  if (options->flags & ~(entryTrampolines | strictMode))
    return badInput("unknown flags in {0:x}", options->flags);
  Request request{.flags = options->flags};
  TRY_ASSIGN(request.source, IsaName::parse(source));
  TRY_ASSIGN(request.target, IsaName::parse(target));
  if (request.source.processor != request.target.processor)
    return badInput("cannot rewrite {0} for {1}", request.source.processor,
                    request.target.processor);
  return request;
}

void chooseRules(const Request &request, rewrite::Options &options, Policy &policy) {
  options.rules = {};
  if (request.target.processor != "gfx1250")
    return;
  if (request.target.isB0.value_or(false)) {
    policy.maskOnlyOutsideClusters = request.flags & strictMode;
    options.rules.set(Rule::tensorMask, policy.maskOnlyOutsideClusters);
  } else if (request.source.isB0.value_or(true)) {
    options.rules = rules::defaultRules();
  } else {
    options.rules.set(Rule::tensorMask);
    options.rules.set(Rule::clusterLoad);
  }
}

Expected<rewrite::Options> optionsFor(const Request &request, Policy &policy) {
  rewrite::Options options{.layout = rewrite::Layout::preserve,
                           .e5m3 = E5m3Reading::clamp,
                           .cautious = true,
                           .keepsScratchSize = true,
                           .policy = &policy};
  TRY(embed::readLayout(options.layout));
  chooseRules(request, options, policy);
  return options;
}

void logResult(const rewrite::Rewritten &rewritten) {
  for (auto [function, cost] : llvm::zip(rewritten.findings.functions, rewritten.costs.functions))
    if (function.isKernel)
      log(llvm::formatv("liveness: kernel {0}: vgprs_before={1}, vgprs_after={2}, "
                        "sgprs_before={3}, sgprs_after={4}",
                        function.name, cost.vgprs.before, cost.vgprs.after, cost.sgprs.before,
                        cost.sgprs.after)
              .str());
  for (const std::string &warning : rewritten.findings.warnings)
    log("warning: " + warning);
}

/// Nothing if the object stays as it is.
Expected<std::optional<ByteVector>> rewriteFor(const Request &request, Bytes object) {
  Policy policy;
  TRY_ASSIGN(rewrite::Options options, optionsFor(request, policy));
  TRY_ASSIGN(ObjectIsa isa, ObjectIsa::of(object));
  bool isForGfx1250 = object::targetOf(object) == object::Target::gfx1250;
  bool hasRules = options.rules.mask() != 0;
  if (hasRules ? !isForGfx1250 : !isGfx125(isa.processor))
    return badInput("the object is for {0}, not {1}", isa.processor, request.source.processor);
  if (request.flags & entryTrampolines) {
    options.rules.set(Rule::entryPrologue);
    // A stub needs the old entry to stay, and a segment to go in.
    policy.entryStubs = options.layout == rewrite::Layout::preserve &&
                        load<llvm::ELF::Elf64_Ehdr>(object.data()).e_type != llvm::ELF::ET_REL;
  } else if (!hasRules) {
    return std::nullopt;
  }

  bool verifies = true;
  TRY(embed::readFlag("RESTEP_VERIFY", verifies));
  // Strict mode's output is for B0, and keeps masks within clusters.
  verifies &= !policy.maskOnlyOutsideClusters && isForGfx1250;
  TRY_ASSIGN(driver::Checked rewritten, driver::rewriteChecked(object, options, verifies));
  if (isVerbose())
    logResult(rewritten);
  return rewritten.output ? std::optional(rewritten.output->toBytes()) : std::nullopt;
}

amd_comgr_status_t makeExecutable(Bytes bytes, amd_comgr_data_t &output) {
  amd_comgr_data_t data{};
  if (amd_comgr_status_t status = amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data))
    return status;
  amd_comgr_status_t status = amd_comgr_set_data(data, bytes.size(), asText(bytes).begin());
  if (status == AMD_COMGR_STATUS_SUCCESS)
    output = data;
  else
    amd_comgr_release_data(data);
  return status;
}

Expected<amd_comgr_status_t> rewriteData(amd_comgr_data_t input, const char *source,
                                         const char *target,
                                         const amd_comgr_hotswap_rewrite_options_t *options,
                                         amd_comgr_data_t *output) {
  TRY_ASSIGN(Request request, parseRequest(source, target, options));
  if (!output)
    return badInput("the output is null");
  TRY_ASSIGN(Contents contents, contentsOf(input));
  if (contents.kind != AMD_COMGR_DATA_KIND_EXECUTABLE)
    return badInput("the input is not of kind EXECUTABLE");
  TRY_ASSIGN(std::optional<ByteVector> rewritten, rewriteFor(request, contents.bytes));
  return makeExecutable(rewritten ? Bytes(*rewritten) : contents.bytes, *output);
}

amd_comgr_status_t rewriteOnBehalfOf(const void *caller, amd_comgr_data_t input, const char *source,
                                     const char *target,
                                     const amd_comgr_hotswap_rewrite_options_t *options,
                                     amd_comgr_data_t *output) {
  return guardedCall([&] {
    Expected<amd_comgr_status_t> status = rewriteData(input, source, target, options, output);
    if (status)
      return *status;
    Failure failure = takeFailure(status.takeError());
    logError(failure);
    warnIfRocrRunsTheOriginal(caller, failure.message());
    return failure.status == Status::badInput ? AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT
                                              : AMD_COMGR_STATUS_ERROR;
  });
}

} // namespace
} // namespace restep::comgr

amd_comgr_status_t amd_comgr_hotswap_rewrite_with_options(
    amd_comgr_data_t input, const char *source_isa, const char *target_isa,
    const amd_comgr_hotswap_rewrite_options_t *options, amd_comgr_data_t *output) {
  return restep::comgr::rewriteOnBehalfOf(__builtin_return_address(0), input, source_isa,
                                          target_isa, options, output);
}

amd_comgr_status_t amd_comgr_hotswap_rewrite(amd_comgr_data_t input, const char *source_isa,
                                             const char *target_isa, amd_comgr_data_t *output) {
  amd_comgr_hotswap_rewrite_options_t options = {sizeof options, 0};
  return restep::comgr::rewriteOnBehalfOf(__builtin_return_address(0), input, source_isa,
                                          target_isa, &options, output);
}
