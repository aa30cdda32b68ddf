// Every birth of an address: kernel entries, symbols, relocations and s_get_pc_i64.
//
// An address of data must keep its value. An address of code must lead to the counterpart of what
// it led to, which is shown by handing the two places to the aligner.
#pragma once

#include "checker/verify/alignment.h"

namespace restep::verify {

class Addresses {
public:
  Addresses(const Program &input, const Program &output, Findings &findings)
      : input(input), output(output), findings(findings) {}

  /// Compares kernels, symbols and relocations, and returns the places in the code that they name.
  std::vector<NodePair> roots();
  /// Takes note of an s_get_pc_i64 and its counterpart.
  void addBirth(NodePair getPc);
  /// Compares the uses that have been aligned since the last call, and returns the places they
  /// name.
  std::vector<NodePair> compareUses(const Alignment &alignment);
  /// When all is aligned: relocations in the code moved with their instructions, and constants were
  /// changed only where an address is being made.
  void checkPlaces(const Alignment &alignment);

private:
  struct Birth {
    NodePair getPc;
    Trace before, after;
    std::vector<Use> waiting;
  };

  void leadsTo(uint64_t before, uint64_t after, NodePair from, const llvm::Twine &what);
  void compareSymbols(ArrayRef<object::Symbol> before, ArrayRef<object::Symbol> after);
  void compareSymbol(const object::Symbol &before, const object::Symbol &after);
  void compareRelocations();
  bool compareUse(const Birth &birth, const Use &use, const Alignment &alignment);
  void checkDataInCode(const Use &use, NodePair at);

  const Program &input, &output;
  Findings &findings;
  std::vector<NodePair> places;
  std::vector<Birth> births;
  llvm::DenseSet<NodeId> seenBirths;
  /// The places of absolute relocations in the code, before and after.
  std::vector<std::pair<uint64_t, uint64_t>> patchedCode;
};

} // namespace restep::verify
