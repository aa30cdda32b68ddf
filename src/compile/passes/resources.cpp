#include "compile/passes/resources.h"

#include "compile/passes/call_tree.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/TargetParser/TargetParser.h>

using namespace llvm;

namespace restep::passes {
namespace {

constexpr Range anyGroupSize{1, 1024};

/// Adds the functions that mention `value`, directly or within a constant.
void collectUsers(Value &value, FunctionSet &users, SmallPtrSetImpl<Value *> &seen) {
  for (User *user : value.users()) {
    if (auto *instruction = dyn_cast<Instruction>(user))
      users.insert(instruction->getFunction());
    else if (!isa<GlobalValue>(user) && seen.insert(user).second)
      collectUsers(*user, users, seen);
  }
}

bool hasLdsParameter(const Function &kernel) {
  return any_of(kernel.args(), [](const Argument &argument) {
    return argument.getType()->isPointerTy() &&
           argument.getType()->getPointerAddressSpace() == ldsSpace;
  });
}

unsigned dwordsOf(const Value &value, const DataLayout &layout) {
  Type *type = value.getType();
  if (!type->isSized() || type->isIntegerTy(1))
    return 0;
  return divideCeil(layout.getTypeStoreSize(type).getKnownMinValue(), 4);
}

using LiveValues = DenseMap<const BasicBlock *, DenseSet<const Value *>>;

/// Marks `value` as live at the end of each block between its definition and its uses.
void markLive(const Value &value, const BasicBlock *home, LiveValues &liveOut) {
  SmallVector<const BasicBlock *> pending;
  for (const Use &use : value.uses()) {
    const auto *user = cast<Instruction>(use.getUser());
    if (const auto *phi = dyn_cast<PHINode>(user))
      pending.push_back(phi->getIncomingBlock(use));
    else if (user->getParent() != home)
      append_range(pending, predecessors(user->getParent()));
  }
  while (!pending.empty()) {
    const BasicBlock *block = pending.pop_back_val();
    if (liveOut[block].insert(&value).second && block != home)
      append_range(pending, predecessors(block));
  }
}

unsigned mostLiveDwords(const BasicBlock &block, DenseSet<const Value *> live) {
  const DataLayout &layout = block.getDataLayout();
  unsigned now = 0;
  for (const Value *value : live)
    now += dwordsOf(*value, layout);
  unsigned most = now;
  for (const Instruction &instruction : reverse(block)) {
    if (isa<PHINode>(instruction))
      break;
    if (live.erase(&instruction))
      now -= dwordsOf(instruction, layout);
    for (const Value *operand : instruction.operands())
      if (isa<Instruction, Argument>(operand) && live.insert(operand).second)
        now += dwordsOf(*operand, layout);
    most = std::max(most, now);
  }
  return most;
}

} // namespace

const char *attributeName(Bound bound) {
  return bound == Bound::waves ? "amdgpu-waves-per-eu" : "amdgpu-flat-work-group-size";
}

Range defaultRange(const Function &function, Bound bound) {
  if (bound == Bound::waves)
    return {1, gpuOf(function).waveSlots};
  switch (function.getCallingConv()) {
  case CallingConv::AMDGPU_VS:
  case CallingConv::AMDGPU_LS:
  case CallingConv::AMDGPU_HS:
  case CallingConv::AMDGPU_ES:
  case CallingConv::AMDGPU_GS:
  case CallingConv::AMDGPU_PS: return {1, gpuOf(function).waveSize};
  default: return anyGroupSize;
  }
}

std::optional<Range> writtenRange(const Function &function, Bound bound) {
  auto [low, high] = function.getFnAttribute(attributeName(bound)).getValueAsString().split(',');
  Range range;
  if (low.trim().getAsInteger(0, range.low))
    return std::nullopt;
  if (bound == Bound::waves && high.trim().empty())
    return Range{range.low, defaultRange(function, bound).high};
  return high.trim().getAsInteger(0, range.high) ? std::nullopt : std::optional(range);
}

occupancy::Gpu gpuOf(const Function &function) {
  StringRef name = function.getFnAttribute("target-cpu").getValueAsString();
  occupancy::Mode mode{featureOf(function, "wavefrontsize64") == true,
                       featureOf(function, "cumode") == true};
  // Code for no GPU in particular has to fit the smallest.
  return occupancy::findGpu(AMDGPU::getArchNameAMDGCN(AMDGPU::parseArchAMDGCN(name)), mode)
      .value_or(*occupancy::findGpu("gfx600"));
}

bool isKernel(const Function &function) {
  return !function.isDeclaration() && (function.getCallingConv() == CallingConv::AMDGPU_KERNEL ||
                                       function.getCallingConv() == CallingConv::SPIR_KERNEL);
}

bool hasArrays(const Function &function) {
  return !function.empty() && any_of(function.getEntryBlock(), IsaPred<AllocaInst>);
}

std::optional<bool> featureOf(const Function &function, StringRef name) {
  std::optional<bool> enabled;
  for (StringRef feature :
       split(function.getFnAttribute("target-features").getValueAsString(), ','))
    if (!feature.empty() && feature.drop_front() == name)
      enabled = feature.front() == '+';
  return enabled;
}

void forbidPromotion(Function &function) {
  StringRef features = function.getFnAttribute("target-features").getValueAsString();
  if (!function.isDeclaration())
    function.addFnAttr("target-features",
                       features.str() + (features.empty() ? "" : ",") + "-promote-alloca");
}

LdsUse ldsUseOf(Function &kernel) {
  CallTree tree({&kernel});
  uint64_t own = 0, others = 0;
  bool sharesWithCallees = tree.isOpen();
  LdsUse use;
  if (hasLdsParameter(kernel))
    use.closed = "takes a pointer to LDS, whose size is known only at launch";

  for (GlobalVariable &variable : kernel.getParent()->globals()) {
    if (variable.getAddressSpace() != ldsSpace)
      continue;
    if (variable.isAbsoluteSymbolRef())
      use.closed = "is in a module whose LDS has been laid out already";
    FunctionSet users;
    SmallPtrSet<Value *, 8> seen;
    collectUsers(variable, users, seen);
    bool reached = any_of(users, [&](Function *user) { return tree.functions().contains(user); });
    bool inCallee = any_of(users, [](Function *user) { return !isKernel(*user); });
    uint64_t size = kernel.getDataLayout().getTypeAllocSize(variable.getValueType());
    if (size == 0 && (reached || (inCallee && tree.isOpen())))
      use.closed = "uses dynamic LDS, whose size is known only at launch";
    // The back end raises alignments, to 16 at most.
    size = alignTo(size, std::max(variable.getAlign().valueOrOne(), Align(16)));
    own += reached ? size : 0;
    others += inCallee && !reached ? size : 0;
    sharesWithCallees |= reached && inCallee && tree.functions().size() > 1;
  }
  use.bytes = std::min<uint64_t>(own, INT32_MAX);
  use.bytesAtMost = std::min<uint64_t>(own + (sharesWithCallees ? others : 0), INT32_MAX);
  return use;
}

Limits limitsOf(const Function &function, std::optional<Range> waves,
                std::optional<Range> groupSize, uint32_t ldsBytes) {
  Limits limits{gpuOf(function), defaultRange(function, Bound::groupSize)};
  if (groupSize && groupSize->low >= anyGroupSize.low && groupSize->low <= groupSize->high &&
      groupSize->high <= anyGroupSize.high)
    limits.groupSize = *groupSize;

  auto wavesAt = [&](unsigned size) {
    return occupancy::occupancyOf(limits.gpu, {.ldsBytes = ldsBytes, .workgroupSize = size}).waves;
  };
  unsigned ceiling = std::max(wavesAt(limits.groupSize.low), wavesAt(limits.groupSize.high));
  unsigned floor = std::min(occupancy::wavesToLaunch(limits.gpu, limits.groupSize.high), ceiling);
  limits.waves = {floor, ceiling};
  if (!waves)
    return limits;

  if (waves->low > waves->high)
    limits.ignored = "its minimum exceeds its maximum";
  else if (waves->high > limits.gpu.waveSlots)
    limits.ignored = formatv("a SIMD of this GPU holds at most {0} waves", limits.gpu.waveSlots);
  else if (waves->low < floor)
    limits.ignored =
        formatv("a workgroup of {0} already needs {1} per SIMD", limits.groupSize.high, floor);
  else if (waves->low > ceiling)
    limits.ignored = formatv("workgroups of {0} with {1} bytes of LDS reach only {2}",
                             limits.groupSize.high, ldsBytes, ceiling);
  else
    limits.waves = {waves->low, std::min(waves->high, ceiling)};
  return limits;
}

Limits limitsOf(const Function &function, uint32_t ldsBytes) {
  return limitsOf(function, writtenRange(function, Bound::waves),
                  writtenRange(function, Bound::groupSize), ldsBytes);
}

unsigned estimateVgprs(const Function &function) {
  // Liveness is quadratic at worst, and a function of this size can use any number of registers.
  constexpr unsigned hugeFunction = 20'000, allVgprs = 1024;
  // What lives across a call goes above the registers that the callee may overwrite.
  constexpr unsigned firstCalleeSaved = 40;
  if (function.getInstructionCount() > hugeFunction)
    return allVgprs;

  LiveValues liveOut;
  bool calls = false;
  for (const Argument &argument : function.args())
    markLive(argument, &function.getEntryBlock(), liveOut);
  for (const Instruction &instruction : instructions(function)) {
    markLive(instruction, instruction.getParent(), liveOut);
    const auto *call = dyn_cast<CallBase>(&instruction);
    calls |= call && !call->isInlineAsm() && call->getIntrinsicID() == Intrinsic::not_intrinsic;
  }
  unsigned live = 0;
  for (const BasicBlock &block : function)
    live = std::max(live, mostLiveDwords(block, liveOut.lookup(&block)));
  // Scheduling, temporaries and the alignment of tuples take more than the values themselves.
  return live + live / 2 + 8 + (calls ? firstCalleeSaved : 0);
}

} // namespace restep::passes
