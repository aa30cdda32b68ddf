// Generating code, with what it costs and what came of it.
#pragma once

#include "compile/backend/job.h"
#include "compile/backend/messages.h"

namespace restep::compiler {

/// What one kernel asks of the GPU, as `restep inspect` shows it.
struct Usage {
  uint32_t scratchBytes = 0;
  bool dynamicStack = false;
  unsigned waves = 0;
  bool limitedByVgprs = false;
};

struct Candidate {
  std::optional<std::string> output; ///< Nothing after an error.
  /// Empty for a triple without kernel headers.
  llvm::StringMap<Usage> kernels;
  Messages messages;
};

class CodeGenerator {
public:
  /// Each candidate takes what has been added to `messages` since the last.
  CodeGenerator(const Job &job, llvm::TargetMachine &machine, Messages &messages)
      : job(job), machine(machine), messages(messages) {}

  /// The job's output. All of these use up the module.
  Candidate generate(llvm::Module &module);
  /// The same at clang's level, which differs from ours at -O0.
  Candidate generateAsClang(llvm::Module &module);
  /// Only the figures.
  llvm::StringMap<Usage> measure(llvm::Module &module);
  void discardMessages() { messages = {}; }

private:
  std::optional<std::string> runBackEnd(llvm::Module &module, Emit kind);
  std::optional<std::string> runGuardingBarriers(llvm::Module &module, Emit kind);

  const Job &job;
  llvm::TargetMachine &machine;
  Messages &messages;
  bool switchesBanks = false;
};

/// An estimate of the work of generating code, in plain instructions.
uint64_t workOf(const llvm::Function &function);
uint64_t workOf(const llvm::Module &module);

} // namespace restep::compiler
