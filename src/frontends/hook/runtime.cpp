#include "frontends/hook/runtime.h"

namespace restep::hook {
namespace {

bool failed(hsa::Status status) { return status != hsa::Status::success; }

} // namespace

Runtime::Runtime(const hsa::TableVersion *core, std::optional<Board> assumed) : assumed(assumed) {
  std::memcpy(&table, core, sizeof table);
}

/// From the first ISA's name, such as amdgcn-amd-amdhsa--gfx1250:xnack+. Empty for a CPU.
std::optional<std::string> Runtime::processorOf(hsa::Agent agent) const {
  std::vector<hsa::Isa> isas;
  if (failed(call<hsa::IterateIsas>(agent, hsa::collect<decltype(isas)>, &isas)))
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

std::optional<uint32_t> Runtime::numberOf(hsa::Agent agent, uint32_t attribute) const {
  uint32_t value = 0;
  return failed(call<hsa::GetAgentInfo>(agent, attribute, &value)) ? std::nullopt
                                                                   : std::optional(value);
}

AgentInfo Runtime::describe(hsa::Agent agent) const {
  std::optional<std::string> processor = processorOf(agent);
  if (!processor)
    return {};
  AgentInfo info{.processor = *processor,
                 .node = numberOf(agent, hsa::agentNode),
                 .revision = numberOf(agent, hsa::agentAsicRevision)};
  if (char uuid[64] = {}; !failed(call<hsa::GetAgentInfo>(agent, hsa::agentUuid, uuid)))
    info.uuid = uuid;

  if (processor == "gfx1250-strict")
    info.reported = Board::strictA0;
  else if (processor != "gfx1250")
    info.reported = Board::other;
  else if (info.revision)
    info.reported = info.revision == 0 ? Board::a0 : Board::b0;
  info.board = info.reported == Board::other ? Board::other : assumed.value_or(info.reported);
  return info;
}

AgentInfo Runtime::describeAny() const {
  std::vector<hsa::Agent> agents;
  if (failed(call<hsa::IterateAgents>(hsa::collect<decltype(agents)>, &agents)))
    return {};
  AgentInfo likeliest{.reported = Board::other, .board = Board::other};
  for (hsa::Agent agent : agents) {
    AgentInfo info = describe(agent);
    if (info.mayNeedRewriting())
      return info;
    if (info.reportsA0())
      likeliest = info;
  }
  return likeliest;
}

} // namespace restep::hook
