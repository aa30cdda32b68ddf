// Finding where every instruction of a long stretch of code starts.
//
// Each start depends on the length before it, and a processor that follows that one chain mostly
// waits. So several chains run side by side, all but the first from a guessed start. A wrong guess
// falls into step within a few instructions, and that much is done again afterwards.
#pragma once

#include <cstddef>
#include <cstdint>

namespace restep::isa {

/// Sets the Note bits of each instruction that starts within `words`, as scan() sees it with
/// `availableWords` in all. `notes` must hold zeros. Returns where the next instruction starts.
size_t sweep(const uint8_t *code, size_t words, size_t availableWords, uint8_t *notes);

} // namespace restep::isa
