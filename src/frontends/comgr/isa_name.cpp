#include "frontends/comgr/isa_name.h"

#include "formats/elf/code_object.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::comgr {
namespace {

using namespace llvm::ELF;

constexpr StringRef triple = "amdgcn-amd-amdhsa--";
constexpr StringRef steppingFeature = "gfx1250-b0-specific";

/// Each feature has a field of two bits in the ELF flags. Code that suits both settings names none.
std::string featuresOf(const object::CodeObject &object) {
  uint32_t flags = object.flags;
  if (object.abiVersion == ELFABIVERSION_AMDGPU_HSA_V3)
    flags = (flags & EF_AMDGPU_FEATURE_SRAMECC_V3 ? uint32_t{EF_AMDGPU_FEATURE_SRAMECC_ON_V4} : 0) |
            (flags & EF_AMDGPU_FEATURE_XNACK_V3 ? uint32_t{EF_AMDGPU_FEATURE_XNACK_ON_V4} : 0);
  std::string text;
  switch (flags & EF_AMDGPU_FEATURE_SRAMECC_V4) {
  case EF_AMDGPU_FEATURE_SRAMECC_OFF_V4: text += ":sramecc-"; break;
  case EF_AMDGPU_FEATURE_SRAMECC_ON_V4: text += ":sramecc+"; break;
  default: break;
  }
  switch (flags & EF_AMDGPU_FEATURE_XNACK_V4) {
  case EF_AMDGPU_FEATURE_XNACK_OFF_V4: return text + ":xnack-";
  case EF_AMDGPU_FEATURE_XNACK_ON_V4: return text + ":xnack+";
  default: return text;
  }
}

} // namespace

bool isGfx125(StringRef processor) {
  return llvm::is_contained<StringRef>({"gfx1250", "gfx1250-strict", "gfx1251", "gfx12-5-generic"},
                                       processor);
}

Expected<IsaName> IsaName::parse(StringRef text) {
  if (!text.starts_with(triple))
    return badInput("ISA name '{0}' does not start with {1}", text, triple);
  llvm::SmallVector<StringRef> parts, seen;
  text.drop_front(triple.size()).split(parts, ':');
  IsaName name{parts[0]};
  if (!isGfx125(name.processor))
    return badInput("ISA name '{0}' names no processor of gfx12.5", text);

  for (StringRef feature : llvm::drop_begin(parts)) {
    bool on = feature.consume_back("+");
    bool hasSign = on || feature.consume_back("-");
    bool isStepping = feature == steppingFeature && name.processor == "gfx1250";
    if (!hasSign || !(isStepping || feature == "xnack" || feature == "sramecc"))
      return badInput("ISA name '{0}' has an invalid feature '{1}'", text, feature);
    if (llvm::is_contained(seen, feature))
      return badInput("ISA name '{0}' gives '{1}' twice", text, feature);
    seen.push_back(feature);
    if (isStepping)
      name.isB0 = on;
  }
  return name;
}

Expected<ObjectIsa> ObjectIsa::of(Bytes file) {
  TRY_ASSIGN(object::CodeObject object, object::CodeObject::parse(file));
  return ObjectIsa{object.processor(), (triple + object.processor() + featuresOf(object)).str()};
}

} // namespace restep::comgr
