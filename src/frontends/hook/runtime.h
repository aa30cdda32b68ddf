// ROCr as it was before the hook wrapped it, and what it says about its GPUs.
#pragma once

#include "frontends/hook/hsa.h"
#include "support/bytes.h"

#include <array>
#include <optional>

namespace restep::hook {

enum class Board {
  other, ///< No gfx1250.
  a0,
  b0,       ///< Or any later stepping.
  strictA0, ///< An A0 that calls itself gfx1250-strict, and so asks for native A0 code.
  unknown,  ///< A query failed.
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

  Board boardOf(hsa::Agent agent) const;
  bool anyBoardMayBeA0() const;

private:
  std::optional<std::string> processorOf(hsa::Agent agent) const;

  std::array<void *, hsa::coreTableBytes / sizeof(void *)> table;
  std::optional<Board> assumed;
};

} // namespace restep::hook
