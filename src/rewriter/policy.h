// The little that a front end may change about the pipeline. This class is restep's own choice.
#pragma once

#include "rewriter/errata/erratum.h"
#include "rewriter/layout/layout.h"

namespace restep::rewrite {

class Policy {
public:
  virtual ~Policy() = default;

  /// It must watch the opcodes that the rule's own erratum does.
  virtual const errata::Erratum &erratumFor(rules::Rule rule) const { return errata::of(rule); }
  /// Sees a program that is about to be rewritten, and may refuse it. One that cannot be decoded
  /// is refused in the end, whatever this says.
  virtual Error inspect(const analysis::Program &program) const { return program.checkDecodable(); }
  virtual void configure(const analysis::Program &, layout::PreserveOptions &) const {}
};

} // namespace restep::rewrite
