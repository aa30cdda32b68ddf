#include "rewriter/edit/banks.h"

#include "rewriter/isa/encode.h"

namespace restep::edit {
namespace {

using isa::Banks;
using isa::Inst;

bool provides(Banks banks, Banks needed) {
  return !(needed.known & ~banks.known) && banks.agreesWith(needed);
}

/// `banks`, with whatever it leaves open taken from `fallback`.
Banks completed(Banks banks, Banks fallback) {
  return {uint8_t((banks.value & banks.known) | (fallback.value & ~banks.known)),
          uint8_t(banks.known | fallback.known)};
}

/// A setting that serves as many instructions as it can, and otherwise is that of `original`.
Banks settingFor(ArrayRef<Inst> code, Banks original) {
  Banks wanted = Banks::unknown();
  for (const Inst &inst : code) {
    if (!wanted.agreesWith(inst.banks))
      break;
    wanted = completed(wanted, inst.banks);
  }
  return completed(wanted, original);
}

} // namespace

bool addBankSwitches(llvm::SmallVectorImpl<Inst> &code, Banks current) {
  const Banks original = current;
  bool drained = false;
  size_t index = 0;
  auto switchTo = [&](Banks next) {
    // A replayed instruction would run in the new banks.
    if (!std::exchange(drained, true))
      code.insert(code.begin() + index++, isa::waitFor(isa::Counter::translation));
    code.insert(code.begin() + index++, isa::switchBanks(current.value, next.value));
    current = next;
  };

  for (; index < code.size(); ++index) {
    if (code[index].lostBank || (!provides(current, code[index].banks) && original.known != 0xff))
      return false;
    if (!provides(current, code[index].banks))
      switchTo(settingFor(ArrayRef(code).drop_front(index), original));
    code[index].banks = current;
    drained = isa::drains(code[index], isa::Counter::translation) ||
              (drained && !isa::isMemory(code[index].family()));
  }
  if (current != original)
    switchTo(original);
  return true;
}

} // namespace restep::edit
