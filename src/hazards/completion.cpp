#include "hazards/timing.h"
#include "isa/encode.h"
#include "isa/matrix.h"

#include <set>

namespace restep::hazards {
namespace {

using isa::Inst;

/// How far a wait may be from its products. A check looks further than a rewrite places one, since
/// padding and jumps come between afterwards.
constexpr unsigned placedWithin = 256, foundWithin = 16 * placedWithin;

bool touches(const Inst &inst, const isa::RegisterSet &results) {
  return llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
    return use.registers.isVgpr() && (inst.has(isa::indexed) || results.overlaps(use.registers));
  });
}

/// Follows the one path from `at`, and gathers the products on it that the same wait covers.
/// Returns where that wait is missing, if it is.
std::optional<Cursor> findMissingWait(const Stream &stream, Cursor at, const Paddings &paddings,
                                      std::set<Cursor> &covered) {
  isa::RegisterSet results;
  llvm::SmallVector<Cursor, 2> next;
  std::optional<Cursor> prefix;
  for (unsigned idle = 0;; ++idle) {
    Inst inst = stream[at];
    auto padding = paddings.find(at);
    if (!results.empty()) {
      if (isa::drains(inst, isa::Counter::valuResult) ||
          (padding != paddings.end() && padding->second.waitsForResults))
        return std::nullopt;
      if (touches(inst, results) || idle > (stream.isEdited() ? placedWithin : foundWithin))
        return prefix.value_or(at);
    }
    if (inst.has(isa::narrowFloatProduct)) {
      results.add(inst.operand(0));
      covered.insert(at);
      idle = 0;
    }
    bool isPrefix = inst.info().kind == isa::Class::matrix && !isa::isProduct(inst);
    prefix = isPrefix ? std::optional(at) : std::nullopt;

    next.clear();
    bool inSight = stream.successors(at, next);
    if (!inSight || next.size() != 1)
      return inst.has(isa::narrowFloatProduct) ? std::nullopt : std::optional(at);
    at = next[0];
  }
}

} // namespace

void addCompletionWaits(const Stream &stream, ArrayRef<Cursor> products, Paddings &paddings) {
  std::set<Cursor> covered;
  for (Cursor product : products)
    if (!covered.contains(product) && stream[product].has(isa::narrowFloatProduct))
      if (std::optional<Cursor> missing = findMissingWait(stream, product, paddings, covered))
        paddings[*missing].waitsForResults = true;
}

} // namespace restep::hazards
