// Which line of source an instruction came from.
//
// Only the line tables are read. That is enough, works for split DWARF without opening any other
// file, and keeps entries that nobody has checked away from LLVM's reader.
#pragma once

#include "formats/elf/code_object.h"

#include <memory>

namespace restep::object {

class SourceLines {
public:
  explicit SourceLines(const CodeObject &object);
  ~SourceLines();

  /// "gemm.cl:42", or nothing if the object has no debug information that can be read.
  std::string at(uint64_t address) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace restep::object
