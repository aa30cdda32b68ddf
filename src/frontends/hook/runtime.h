// ROCr as it was before the hook wrapped it, and what it says about its GPUs.
#pragma once

#include "frontends/hook/hsa.h"
#include "support/bytes.h"

#include <array>
#include <optional>
#include <string>

namespace restep::hook {

enum class Board {
  other, ///< No gfx1250.
  a0,
  b0,       ///< Or any later stepping.
  strictA0, ///< An A0 that calls itself gfx1250-strict, and so asks for native A0 code.
  unknown,  ///< A query failed.
};

/// What the runtime says of one agent.
struct AgentInfo {
  std::string processor, uuid; ///< Empty if unknown.
  std::optional<uint32_t> node, revision;
  Board reported = Board::unknown;
  Board board = Board::unknown; ///< What it is treated as, which the user can override.

  bool mayNeedRewriting() const { return board == Board::a0 || board == Board::unknown; }
  bool reportsA0() const { return reported == Board::a0 || reported == Board::strictA0; }
};

class Runtime {
public:
  /// `assumed` replaces the stepping that a gfx1250 reports.
  Runtime(const hsa::TableVersion *core, std::optional<Board> assumed);

  template <typename Entry> typename Entry::Function *original() const {
    return reinterpret_cast<typename Entry::Function *>(table[Entry::offset / sizeof(void *)]);
  }
  template <typename Entry, typename... Args> hsa::Status call(Args... args) const {
    return original<Entry>()(args...);
  }

  AgentInfo describe(hsa::Agent agent) const;
  /// The agent that is likeliest to be an A0, for a load that names none.
  AgentInfo describeAny() const;

private:
  std::optional<std::string> processorOf(hsa::Agent agent) const;
  std::optional<uint32_t> numberOf(hsa::Agent agent, uint32_t attribute) const;

  std::array<void *, hsa::coreTableBytes / sizeof(void *)> table;
  std::optional<Board> assumed;
};

} // namespace restep::hook
