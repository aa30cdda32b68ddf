#include "compile/toolchain/target.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/TargetParser/TargetParser.h>
#include <llvm/TargetParser/Triple.h>

namespace restep::toolchain {
namespace {

namespace amdgpu = llvm::AMDGPU;

/// LLVM takes a misspelt system for none, and then leaves out the kernels' headers.
bool isAmdgcnTriple(StringRef text) {
  llvm::Triple triple(llvm::Triple::normalize(text));
  return triple.isAMDGCN() &&
         (!triple.isOSUnknown() ||
          llvm::is_contained<StringRef>({"", "unknown", "none"}, triple.getOSName()));
}

Error addSetting(Target &target, amdgpu::GPUKind kind, StringRef setting) {
  StringRef name = setting.drop_back(setting.ends_with("+") || setting.ends_with("-"));
  unsigned flag = name == "xnack"     ? amdgpu::FEATURE_XNACK
                  : name == "sramecc" ? amdgpu::FEATURE_SRAMECC
                                      : amdgpu::FEATURE_NONE;
  if (name == setting || !(amdgpu::getArchAttrAMDGCN(kind) & flag))
    return badInput("{0} has no setting '{1}'", target.processor, setting);
  if (StringRef(target.id).contains(name))
    return badInput("the setting '{0}' is given twice", name);
  target.id += ":" + setting.str();
  target.features.push_back(setting.back() + name.str());
  return Error::success();
}

} // namespace

Expected<Target> parseTarget(StringRef gpu, StringRef triple, StringRef features) {
  Target target{triple.trim().lower()};
  std::string lowerGpu = gpu.trim().lower();
  StringRef id = lowerGpu;
  if (size_t start = id.find("-gfx"); id.starts_with("amdgcn-") && start != StringRef::npos) {
    if (target.triple.empty())
      target.triple = id.take_front(start).rtrim('-');
    id = id.drop_front(start + 1);
  }
  if (!target.triple.empty() && !isAmdgcnTriple(target.triple))
    return badInput("'{0}' is not an amdgcn triple, such as amdgcn-amd-amdhsa", target.triple);

  auto [name, settings] = id.split(':');
  amdgpu::GPUKind kind = amdgpu::parseArchAMDGCN(name);
  if (kind == amdgpu::GK_NONE)
    return badInput("unknown GPU '{0}'; names look like gfx1250, gfx942 or gfx90a:xnack+", gpu);
  target.id = target.processor = amdgpu::getArchNameAMDGCN(kind);
  for (StringRef setting : llvm::split(settings, ':'))
    if (!setting.empty())
      TRY(addSetting(target, kind, setting));

  for (StringRef feature : llvm::split(features, ',')) {
    feature = feature.trim();
    if (!feature.empty())
      target.features.push_back((feature[0] == '+' || feature[0] == '-' ? "" : "+") +
                                feature.lower());
  }
  return target;
}

} // namespace restep::toolchain
