#include "frontends/hook/setup.h"

#include "frontends/common/environment.h"
#include "frontends/hook/installation.h"
#include "frontends/hook/settings.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

namespace restep::hook {

namespace fs = llvm::sys::fs;
using llvm::sys::path::parent_path;

// This folder holds nothing but links to the hook, under its own name and the one that ROCr opens.
// A wheel cannot hold links, so there the second is a copy. It is then used in both roles, or the
// hook would be loaded twice.
constexpr StringRef linkFolder = "/restep/hook", nameInRocr = "libhsa_hotswap_rocjitsu.so";

Expected<std::string> findLibrary() {
  std::string program = fs::getMainExecutable("restep", nullptr);
  // The first is the installed place, and the second the one in a build folder.
  for (const char *folder : {RESTEP_LIBDIR_FROM_BINDIR, "../lib"}) {
    llvm::SmallString<128> real;
    for (const std::string &name :
         {(linkFolder + "/" + nameInRocr).str(), "/" + std::string(libraryName)})
      if (!fs::real_path(parent_path(program) + "/" + folder + name, real))
        return real.str().str();
  }
  return badInput("cannot find {0} in {1}/{2}", libraryName, parent_path(program),
                  RESTEP_LIBDIR_FROM_BINDIR);
}

Expected<std::map<std::string, std::string>> environmentFor(StringRef library) {
  std::map<std::string, std::string> variables;
  auto prepend = [&](const char *name, StringRef item, const char *separator) {
    std::string old = embed::variable(name);
    variables[name] = item.str() + (old.empty() ? "" : separator + old);
  };

  StringRef folder = parent_path(library);
  folder.consume_back(linkFolder);
  bool searchable = library.find_first_of(":;") == StringRef::npos;
  if (searchable)
    prepend("LD_LIBRARY_PATH", (folder + linkFolder).str(), ":");
  // ROCr splits its list at spaces. We come first, so that what other tools load passes through us.
  bool listable = library.find_first_of(" \"\\") == StringRef::npos;
  if (!listable && !searchable)
    return badInput("ROCr cannot be told to load {0}; install restep under a plainer path",
                    library);
  prepend("HSA_TOOLS_LIB", listable ? library : llvm::sys::path::filename(library), " ");
  // Without this, ROCr ignores the list whenever a profiler has registered.
  variables["HSA_TOOLS_ROCPROFILER_V1_TOOLS"] = "1";
  return variables;
}

void turnOffOtherTranslators() {
  setenv(rocrDisableVariable, "1", /*replace=*/1);
  unsetenv(rocrEnableVariable);
  std::vector<std::string> tools = listedTools();
  if (std::erase_if(tools, isNamedAsTranslator))
    setenv("HSA_TOOLS_LIB", llvm::join(tools, " ").c_str(), /*replace=*/1);
}

} // namespace restep::hook
