// One source file, from any language that `restep build` takes to any of its outputs.
//
//     OpenCL C, HIP --clang--> bitcode --restep-build--> object --lld--> code object
//
// clang only parses. All optimisation is left to restep-build, where our passes are.
#pragma once

#include "compile/toolchain/target.h"

namespace restep::toolchain {

/// The values of `--language`.
inline const std::vector<std::string> languages{"llvm", "asm", "asm-cpp", "opencl", "hip"};

/// Text as LLVM's parsers want it, however an editor saved it.
std::string plainText(StringRef contents);

struct Request {
  std::string path;
  std::string language; ///< Empty: from the contents and the suffix.
  Target target;
  uint64_t level = 2;
  std::string place = "auto";
  std::vector<std::string> includeFolders, macros, clangFlags;
  bool explain = false;
};

class Build {
public:
  /// What the tools say is added to `messages`, whether they succeed or not.
  Build(Request request, std::string &messages) : request(std::move(request)), messages(messages) {}

  /// Reads the source, and takes it as far as IR or plain assembly.
  Error prepare();

  /// `emit` is "exe", for an object that is to be linked alone, "obj", "asm" or "llvm".
  Expected<std::string> compile(StringRef emit);
  /// An object, as LLVM makes it without our passes. Its warnings are dropped.
  Expected<std::string> compileStock();
  Expected<std::string> link(StringRef object);

  /// Of the last `compile`, a line each.
  const std::string &remarks() const { return explanation; }

private:
  bool isAssembly() const { return StringRef(request.language).starts_with("asm"); }
  bool hasFrontEnd() const { return request.language == "opencl" || request.language == "hip"; }
  bool usesRocm() const;
  bool lacksWorkItemFunctions() const;
  std::vector<std::string> languageFlags() const;
  Error runClang(bool locations);
  Expected<std::string> runCompiler(std::vector<std::string> arguments, std::string &said,
                                    bool *crashed = nullptr) const;
  Expected<std::string> tryCandidates(StringRef emit, std::string &said);

  Request request;
  std::string &messages;
  std::string source, prepared, explanation;
  std::string library; ///< Bitcode for clang to link in, if any.
};

} // namespace restep::toolchain
