// Working round a fault in LLVM 22's instruction selection.
//
// From a vector of bytes that it can trace to a right shift, it makes a wrong `v_perm_b32`: one
// that takes a byte of the operand where a zero was shifted in.
#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace restep::passes {

/// Cuts the trace where a shifted value is split into narrower elements, and says whether there was
/// any such place.
bool hideOriginsOfBytes(llvm::Function &function);

} // namespace restep::passes
