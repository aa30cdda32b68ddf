#include "frontends/comgr/real_comgr.h"

#include "frontends/comgr/log.h"
#include "frontends/common/environment.h"
#include "frontends/common/guest.h"

#include <restep/comgr.h>

#include <dlfcn.h>

namespace restep::comgr {
namespace {

constexpr const char *libraryVariable = "RESTEP_COMGR_LIBRARY";

void *openRealComgr() {
  std::string path = embed::variable(libraryVariable);
  if (path.empty())
    return nullptr;
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // Passing calls to ourselves would never end.
  if (library &&
      dlsym(library, "amd_comgr_create_data") != reinterpret_cast<void *>(amd_comgr_create_data))
    return library;
  logError(llvm::formatv("cannot use {0}={1}: {2}", libraryVariable, path,
                         library ? "that is restep's own library" : dlerror())
               .str());
  return nullptr;
}

void *findFunction(const char *name) {
  static void *const library = openRealComgr();
  void *function = library ? dlsym(library, name) : nullptr;
  if (!function)
    logError(
        llvm::formatv("{0} needs a real Comgr that has it, named by {1}", name, libraryVariable)
            .str());
  return function;
}

/// Every function of Comgr takes at most six integers, pointers or handles. They all travel in
/// registers, so one signature passes any of them on.
using Word = uintptr_t;
using AnyFunction = amd_comgr_status_t(Word, Word, Word, Word, Word, Word);

} // namespace

bool hasRealComgr() {
  static const bool named = !embed::variable(libraryVariable).empty();
  return named;
}

void *realFunction(const char *name) noexcept {
  return embed::guarded([&] { return findFunction(name); },
                        [](bool, const char *) -> void * { return nullptr; });
}

#define VERSION(name)
#define OWN(name)
#define FORWARDED(name)                                                                            \
  extern "C" __attribute__((visibility("default"))) amd_comgr_status_t name(                       \
      Word a, Word b, Word c, Word d, Word e, Word f) {                                            \
    static auto *const real = reinterpret_cast<AnyFunction *>(realFunction(#name));                \
    return real ? real(a, b, c, d, e, f) : AMD_COMGR_STATUS_ERROR;                                 \
  }
#include "frontends/comgr/functions.def"

} // namespace restep::comgr
