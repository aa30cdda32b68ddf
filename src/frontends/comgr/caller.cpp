#include "frontends/comgr/caller.h"

#include "frontends/common/guest.h"

#include <llvm/Support/Path.h>

#include <dlfcn.h>

namespace restep::comgr {

void warnIfRocrRunsTheOriginal(const void *caller, StringRef cause) noexcept {
  // This also matches a wheel's renamed copy, and the tool library that came before it.
  Dl_info module{};
  if (!dladdr(caller, &module) ||
      !llvm::sys::path::filename(module.dli_fname).starts_with("libhsa"))
    return;
  embed::printLine("restep: warning: ROCr will run a code object unpatched on the A0, where it may "
                   "compute wrong results or hang ('restep exec' would stop the load): ",
                   cause);
}

} // namespace restep::comgr
