#include "checker/verify/proof/effects.h"

namespace restep::verify {
namespace {

size_t countDifferences(const Operation &one, const Operation &other) {
  return llvm::count_if(llvm::zip(one.operands, other.operands),
                        [](auto pair) { return std::get<0>(pair) != std::get<1>(pair); });
}

bool areAlike(const Operation &one, const Operation &other) {
  return one.kind == other.kind && one.operands.size() == other.operands.size() &&
         (!one.isUntestable || one.operands == other.operands);
}

/// An address differs least from one that has the same constant added.
Term offsetOf(const Operation &operation) {
  Term address = operation.ldsAddress;
  return address.is(Op::add) && address[1].isConstant() ? address[1] : 0;
}

} // namespace

/// The best match among the open parts of the original's next instruction.
std::optional<size_t> Effects::find(const Operation &operation) const {
  std::optional<size_t> best;
  auto rank = [&](size_t index) {
    return std::pair(countDifferences(original[index], operation),
                     offsetOf(original[index]) != offsetOf(operation));
  };
  for (size_t index = firstOpen; index < original.size(); ++index) {
    if (!done[index] && areAlike(original[index], operation) &&
        (!best || rank(index) < rank(*best)))
      best = index;
    bool isLastPart =
        index + 1 == original.size() || original[index + 1].step != original[index].step;
    if (isLastPart && (best || !original[index].isOptional))
      break;
  }
  return best;
}

bool Effects::expects(const Operation &operation) const {
  std::optional<size_t> found = isOriginal ? std::nullopt : find(operation);
  return isOriginal || (found && original[*found].operands == operation.operands);
}

std::optional<uint32_t> Effects::issue(Operation operation) {
  auto resultOf = [](size_t index) { return input::firstResult + index * input::resultsOfOne; };
  auto repeats = [&](const Operation &earlier) {
    return areAlike(earlier, operation) && earlier.operands == operation.operands;
  };
  if (isOriginal) {
    if (original.empty() || original.back().step != operation.step || !repeats(original.back())) {
      operation.isRepeatable = false;
      original.push_back(std::move(operation));
      done.push_back(false);
    } else {
      original.back().isRepeatable = operation.isRepeatable;
    }
    return resultOf(original.size() - 1);
  }

  // Both halves of a pair may be the same access.
  std::optional<size_t> found = find(operation);
  if (firstOpen && original[firstOpen - 1].isRepeatable && repeats(original[firstOpen - 1])) {
    original[firstOpen - 1].isRepeatable = false;
    found = firstOpen - 1;
  }
  if (!found)
    return std::nullopt;
  for (auto [was, is] : llvm::zip(original[*found].operands, operation.operands))
    if (was != is)
      doubts.emplace_back(was, is);
  origins.emplace_back(operation.step, original[*found].step);
  done[*found] = true;
  while (firstOpen < original.size() &&
         (done[firstOpen] || original[firstOpen].step < original[*found].step))
    ++firstOpen;
  return resultOf(*found);
}

const Operation *Effects::missing() const {
  for (size_t index = firstOpen; index < original.size(); ++index)
    if (!done[index] && !original[index].isOptional)
      return &original[index];
  return nullptr;
}

} // namespace restep::verify
