// Names such as amdgcn-amd-amdhsa--gfx1250:xnack+:gfx1250-b0-specific-
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::comgr {

struct IsaName {
  /// Takes only the processors of gfx12.5.
  static Expected<IsaName> parse(StringRef text);

  StringRef processor;
  std::optional<bool> isB0; ///< Unset if the name does not say.
};

bool isGfx125(StringRef processor);

struct ObjectIsa {
  static Expected<ObjectIsa> of(Bytes object);

  StringRef processor;
  std::string name;
};

} // namespace restep::comgr
