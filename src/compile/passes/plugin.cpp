// The entry point through which stock `opt` and `clang` load the passes.

#include "compile/passes/passes.h"

#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Support/CommandLine.h>

using restep::passes::Place;

static llvm::cl::opt<Place>
    place("restep-private", llvm::cl::desc("Where restep puts private arrays"),
          llvm::cl::values(clEnumValN(Place::automatic, "auto", "By cost"),
                           clEnumValN(Place::lds, "lds", "In LDS, whatever that costs in waves"),
                           clEnumValN(Place::scratch, "scratch", "Leave them in scratch")));

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "restep", RESTEP_VERSION,
          [](llvm::PassBuilder &builder) { restep::passes::registerPasses(builder, place); }};
}
