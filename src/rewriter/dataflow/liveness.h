// Which registers a replacement may overwrite.
//
// A vector write leaves inactive lanes alone, so it ends a value's life only if EXEC is still what
// it was at the point in question. Past a change of EXEC, any later read keeps a VGPR alive.
#pragma once

#include "rewriter/dataflow/window.h"

namespace restep::analysis {

struct Live {
  isa::RegisterSet active; ///< In the lanes that are active now.
  isa::RegisterSet read;   ///< Read at all, later on. Other VGPRs are free in every lane.
};

/// For one thread. It is quickest when asked in order of position.
class Liveness {
public:
  /// What a callee may read, and a caller may keep a value in.
  enum class Calls : uint8_t { anyRegister, conventional };

  Liveness(const Program &program, Window::Width width, Calls calls = Calls::anyRegister)
      : program(program), window(width), calls(calls) {}

  /// Just before the instruction at `at`, or at the end of `block`.
  Live before(BlockId block, Pos at);
  Live before(Pos at) { return before(program.graph.blockAt(at), at); }

private:
  /// What a run of instructions does to liveness.
  struct Effect {
    void precede(const isa::Inst &inst);
    Live applyTo(Live after) const;

    Live exposed;
    isa::RegisterSet killed;
    bool changesExec = false;
  };

  /// With `marks`, also notes the effect from each event, and from the instruction after it, on.
  Effect effectOf(BlockId block, Pos from, std::vector<std::pair<Pos, Effect>> *marks = nullptr);
  Live after(BlockId block) const;
  void solve();

  const Program &program;
  Window window;
  Calls calls;
  std::vector<Live> atEntry;
  std::vector<isa::Inst> decoded;
  /// Sites come many to a block, and one walk through it serves them all. In reverse order.
  BlockId markedBlock = noBlock;
  std::vector<std::pair<Pos, Effect>> marked;
};

} // namespace restep::analysis
