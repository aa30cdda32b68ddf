// Which line of source an instruction came from.
#pragma once

#include "object/code_object.h"

#include <memory>

namespace restep::report {

class SourceLines {
public:
  explicit SourceLines(const object::CodeObject &object);
  ~SourceLines();

  /// "gemm.cl:42", or nothing if the object has no debug information that can be read.
  std::string at(uint64_t address) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace restep::report
