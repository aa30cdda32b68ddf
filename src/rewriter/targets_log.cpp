#include "rewriter/targets_log.h"

namespace restep::rewrite {

using analysis::Block;

bool knowsEveryTarget(const analysis::Program &program) {
  return llvm::none_of(program.graph.irregular, [&](analysis::BlockId id) {
    const Block &block = program.graph[id];
    return block.role == Block::Role::live &&
           (block.exit == isa::Class::invalid ||
            (block.branches() && block.target == analysis::noBlock) ||
            (block.hasTransfer() && program.graph.transferOf(block).unknown));
  });
}

void logTargets(const analysis::Program &program, llvm::function_ref<void(StringRef)> log) {
  for (const analysis::Transfer &transfer : program.graph.transfers) {
    const Block &block = program.graph[transfer.block];
    if (block.role != Block::Role::live || (block.exit == isa::Class::call && !transfer.unknown))
      continue;
    uint64_t address = program.text.addressOf(transfer.at);
    StringRef kind = block.calls() ? "call" : "jump";
    // Targets outside the code are known too. They are just not ones that we can vouch for.
    size_t count = transfer.targets.size() + transfer.outsideTargets;
    if (count && (!transfer.unknown || transfer.outsideTargets))
      log(llvm::formatv("resolved {0}PC-materialized {1} at {2:x} to {3} target(s)",
                        transfer.reused ? "reusable " : "", kind, address, count)
              .str());
    if (transfer.unknown)
      log(llvm::formatv("unresolved {0} target at {1:x} ({2})", kind, address,
                        program.text.decode(transfer.at).info().name)
              .str());
  }
}

} // namespace restep::rewrite
