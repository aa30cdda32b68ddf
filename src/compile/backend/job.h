// restep-build: the half of `restep build` that needs all of LLVM.
//
// It turns one file of IR or assembly into one output, and `restep` does everything around that. As
// a process of its own it keeps `restep` small, and LLVM's fatal errors away from it.
#pragma once

#include "compile/passes/passes.h"

#include <llvm/Support/MemoryBufferRef.h>

#include <memory>
#include <vector>

namespace restep::compiler {

/// An `executable` is an object that will be linked with no other.
enum class Emit { object, executable, assembly, ir };

/// Whose code may become the output. Unlike `clang`, `stock` is without our workarounds.
enum class Candidates { both, ours, clang, stock };

struct Job {
  /// Its identifier is the name to use in messages.
  llvm::MemoryBufferRef source;
  std::string triple; ///< Empty: the module's own, or else HSA.
  std::string gpu, features;
  Emit emit = Emit::object;

  // For IR.
  unsigned level = 2;
  passes::Place place = passes::Place::automatic;
  Candidates candidates = Candidates::both;

  // For assembly.
  bool isAssembly = false;
  std::vector<std::string> includeFolders;
  std::vector<std::string> symbols; ///< Each is NAME or NAME=NUMBER.
  unsigned dwarfVersion = 0;        ///< 0: no debug information.
};

struct Product {
  std::string output;
  std::vector<std::string> remarks;
};

/// Both print their warnings and errors, and return nothing after an error.
std::optional<Product> compile(const Job &job);
std::optional<Product> assemble(const Job &job);

/// The object that our own `assembly` stands for, if the assembler takes it.
std::optional<std::string> assembleQuietly(const llvm::TargetMachine &machine,
                                           const std::string &assembly);

/// The job's target. `ownTriple` is the one that the source names, if any.
std::unique_ptr<llvm::TargetMachine> makeMachine(const Job &job, llvm::StringRef ownTriple);

/// Prints an error that has no line, and exits.
[[noreturn]] void fail(const std::string &message);

} // namespace restep::compiler
