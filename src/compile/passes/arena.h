// Sharing space among arrays that are never in use together.
#pragma once

#include "compile/passes/web.h"

#include <llvm/Analysis/StackLifetime.h>
#include <llvm/IR/InstIterator.h>

namespace restep::passes {

/// Which arrays can hold data at the same time.
class Lifetimes {
public:
  bool overlap(const Web &first, const Web &second, const CallTree *tree) {
    for (llvm::AllocaInst *one : llvm::make_first_range(first.arrays))
      for (llvm::AllocaInst *other : llvm::make_first_range(second.arrays))
        if (overlap(one, other, tree))
          return true;
    return false;
  }

private:
  bool overlap(llvm::AllocaInst *first, llvm::AllocaInst *second, const CallTree *tree) {
    llvm::Function *one = first->getFunction(), *other = second->getFunction();
    if (one != other)
      return tree->ancestorsOf(one).contains(other) || tree->ancestorsOf(other).contains(one);
    Frame &frame = frames[one];
    if (!frame.analysis) {
      for (llvm::Instruction &instruction : llvm::instructions(*one))
        if (auto *array = llvm::dyn_cast<llvm::AllocaInst>(&instruction))
          frame.arrays.push_back(array);
      frame.analysis.emplace(*one, frame.arrays, llvm::StackLifetime::LivenessType::May);
      frame.analysis->run();
    }
    return frame.analysis->getLiveRange(first).overlaps(frame.analysis->getLiveRange(second));
  }

  struct Frame {
    std::vector<const llvm::AllocaInst *> arrays;
    std::optional<llvm::StackLifetime> analysis;
  };
  std::map<llvm::Function *, Frame> frames;
};

/// Space that webs share where their lifetimes allow.
class Arena {
public:
  /// The lowest start at which `web` meets nothing that lives beside it.
  uint32_t findRoom(const Web &web, uint32_t size, Lifetimes &lifetimes,
                    const CallTree *tree) const {
    uint32_t start = 0;
    for (const auto &[at, tenant] : tenants)
      if (at < start + size && at + tenant.size > start &&
          lifetimes.overlap(web, *tenant.web, tree))
        start = at + tenant.size;
    return start;
  }

  void take(const Web &web, uint32_t start, uint32_t size) {
    tenants.insert({start, {&web, size}});
    end = std::max(end, start + size);
  }

  uint32_t size() const { return end; }

private:
  struct Tenant {
    const Web *web;
    uint32_t size;
  };
  std::multimap<uint32_t, Tenant> tenants;
  uint32_t end = 0;
};

} // namespace restep::passes
