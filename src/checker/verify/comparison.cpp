#include "checker/verify/comparison.h"

#include <mutex>

namespace restep::verify {
namespace {

/// Most of an output is only compared as bytes, so a large one would not repay the memory.
constexpr Pos rememberedOutputWords = 1 << 22;

const object::CodeObject &placedLike(const object::CodeObject &before, object::CodeObject &after) {
  if (before.relocatable && after.relocatable)
    adoptAddresses(after, before);
  return after;
}

Options optionsFor(const object::CodeObject &after, Options options) {
  options.pinsEntries |= saysWhichRestep(after);
  return options;
}

} // namespace

std::shared_ptr<Workspace> Workspace::borrow() {
  constexpr size_t mostForms = 1 << 15;
  static std::mutex mutex;
  // Never freed: other threads may outlive main.
  static auto *idle = new std::vector<std::unique_ptr<Workspace>>;
  auto release = [](Workspace *released) {
    std::unique_ptr<Workspace> workspace(released);
    std::lock_guard lock(mutex);
    if (workspace->forms.size() < mostForms)
      idle->push_back(std::move(workspace));
  };
  std::lock_guard lock(mutex);
  if (idle->empty())
    return {new Workspace, release};
  std::shared_ptr<Workspace> workspace(idle->back().release(), release);
  idle->pop_back();
  return workspace;
}

Comparison::Comparison(const object::CodeObject &before, object::CodeObject &after,
                       const Options &given)
    : workspace(Workspace::borrow()), options(optionsFor(after, given)),
      input(before, workspace->forms),
      output(placedLike(before, after), workspace->forms, rememberedOutputWords),
      discovery(discover(input)), findings(input, output),
      alignment(align(input, discovery, output, options, findings)) {}

} // namespace restep::verify
