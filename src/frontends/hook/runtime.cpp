#include "frontends/hook/runtime.h"

#include <llvm/ADT/STLExtras.h>

namespace restep::hook {
namespace {

/// A callback for the runtime's loops, which appends each item to a vector.
template <typename Item> hsa::Status collect(Item item, void *items) noexcept {
  try {
    static_cast<std::vector<Item> *>(items)->push_back(item);
    return hsa::Status::success;
  } catch (const std::bad_alloc &) {
    return hsa::Status::outOfResources;
  }
}

bool failed(hsa::Status status) { return status != hsa::Status::success; }

} // namespace

Runtime::Runtime(const hsa::TableVersion *core, std::optional<Board> assumed) : assumed(assumed) {
  std::memcpy(&table, core, sizeof table);
}

/// From the first ISA's name, such as amdgcn-amd-amdhsa--gfx1250:xnack+. Empty for a CPU.
std::optional<std::string> Runtime::processorOf(hsa::Agent agent) const {
  std::vector<hsa::Isa> isas;
  if (failed(call<hsa::IterateIsas>(agent, collect<hsa::Isa>, &isas)))
    return std::nullopt;
  if (isas.empty())
    return "";

  uint32_t length = 0;
  if (failed(call<hsa::GetIsaInfo>(isas[0], hsa::isaNameLength, &length)))
    return std::nullopt;
  // Versions of ROCr differ on whether the length counts the terminator.
  std::vector<char> buffer(size_t{length} + 1);
  if (failed(call<hsa::GetIsaInfo>(isas[0], hsa::isaName, buffer.data())))
    return std::nullopt;
  StringRef name = StringRef(buffer.data()).split(':').first;
  return name.substr(name.find("gfx")).str();
}

Board Runtime::boardOf(hsa::Agent agent) const {
  std::optional<std::string> processor = processorOf(agent);
  if (!processor)
    return Board::unknown;
  if (processor == "gfx1250-strict")
    return assumed.value_or(Board::strictA0);
  if (processor != "gfx1250")
    return Board::other;
  if (assumed)
    return *assumed;
  uint32_t revision = 0;
  if (failed(call<hsa::GetAgentInfo>(agent, hsa::agentAsicRevision, &revision)))
    return Board::unknown;
  return revision == 0 ? Board::a0 : Board::b0;
}

bool Runtime::anyBoardMayBeA0() const {
  std::vector<hsa::Agent> agents;
  if (failed(call<hsa::IterateAgents>(collect<hsa::Agent>, &agents)))
    return true;
  return llvm::any_of(agents, [&](hsa::Agent agent) {
    Board board = boardOf(agent);
    return board == Board::a0 || board == Board::unknown;
  });
}

} // namespace restep::hook
