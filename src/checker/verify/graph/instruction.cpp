#include "checker/verify/graph/instruction.h"

#include <llvm/ADT/StringSwitch.h>

namespace restep::verify {
namespace {

using mc::Format;
using mc::Kind;
using mc::Role;

bool startsWithAny(StringRef name, std::initializer_list<StringRef> prefixes) {
  return std::ranges::any_of(prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
}

Flow flowOf(StringRef name) {
  return llvm::StringSwitch<Flow>(name)
      .Cases({"s_branch", "s_add_pc_i64"}, Flow::jump)
      .StartsWith("s_cbranch", Flow::branch)
      .Case("s_call_i64", Flow::call)
      .Cases({"s_set_pc_i64", "s_rfe_i64"}, Flow::indirectJump)
      .Case("s_swap_pc_i64", Flow::indirectCall)
      .StartsWith("s_endpgm", Flow::stop)
      .Cases({"s_code_end", "v_illegal"}, Flow::padding)
      .Default(Flow::next);
}

Filler fillerOf(StringRef name) {
  if (name.starts_with("s_wait_") && name != "s_wait_event")
    return Filler::wait;
  return llvm::StringSwitch<Filler>(name)
      .Cases({"s_delay_alu", "s_clause"}, Filler::hint)
      .Cases({"s_nop", "v_nop"}, Filler::nop)
      .Case("s_set_vgpr_msb", Filler::bankSwitch)
      .Default(Filler::no);
}

std::optional<Rule> siteOf(StringRef name) {
  if (name.starts_with("ds_") && name.contains("_2addr_"))
    return Rule::ds2addr;
  if (name.starts_with("v_wmma") && name.contains("x128_") && !name.ends_with("_f8f6f4")) {
    if (name.contains("_32x16x128"))
      return Rule::wmmaM32;
    return name.starts_with("v_wmma_f16") ? Rule::wmmaK128F16 : Rule::wmmaK128F32;
  }
  return llvm::StringSwitch<std::optional<Rule>>(name)
      .Cases({"ds_load_addtid_b32", "ds_store_addtid_b32"}, Rule::dsAddtid)
      .StartsWith("cluster_load_", Rule::clusterLoad)
      .Case("tensor_load_to_lds", Rule::tensorMask)
      .Case("v_cvt_f32_fp8", Rule::e5m3Unpack)
      .Case("v_cvt_pk_fp8_f32", Rule::e5m3Pack)
      .Case("v_cvt_sr_fp8_f32", Rule::e5m3Sr)
      .Case("v_wmma_f32_16x16x128_f8f6f4", Rule::wmmaScaleWrap)
      .StartsWith("v_wmma_scale", Rule::wmmaScaleSrc2)
      .StartsWith("v_cvt_scale_pk", Rule::cvtScaleBlock16)
      .Case("s_barrier_signal_isfirst", Rule::barrierIsFirst)
      .Case("s_add_pc_i64", Rule::addPc)
      .Case("s_sethalt", Rule::sethalt)
      .Case("s_monitor_sleep", Rule::monitorSleep)
      .Default(std::nullopt);
}

constexpr uint16_t bit(Counter counter) { return 1 << static_cast<unsigned>(counter); }

uint16_t countersOf(const mc::Instruction &instruction) {
  using enum Counter;
  StringRef name = instruction.mnemonic;
  if (mc::isVectorAlu(instruction.format))
    return instruction.find(Role::vdst) ? bit(vaVdst) : 0;
  if (instruction.format == Format::tensor)
    return bit(tensor);
  if (instruction.format == Format::ds)
    return bit(name.contains("_async_") ? async : ds) | bit(vmVsrc);
  if (instruction.format == Format::smem)
    return instruction.find(Role::sdst) ? bit(km) | bit(x) : bit(x);
  if (!mc::isVectorMemory(instruction.format))
    return startsWithAny(name, {"s_sendmsg", "s_get_barrier_state", "s_barrier_signal_isfirst"})
               ? bit(km)
               : 0;
  uint16_t counters = bit(x) | bit(vmVsrc);
  if (name.contains("prefetch"))
    return counters;
  if (name.contains("_async_"))
    return counters | bit(async);
  counters |= instruction.format == Format::flat ? bit(ds) : 0;
  return counters | bit(instruction.find(Role::vdst) || name == "global_inv" ? load : store);
}

Traits traitsOf(const mc::Instruction &instruction) {
  StringRef name = instruction.mnemonic;
  auto copies = [](StringRef part) {
    return startsWithAny(part, {"s_mov_b", "s_cmov_b", "s_cselect", "s_cmp_", "v_mov_b", "v_cmp",
                                "v_cndmask", "v_dual_mov", "v_dual_cndmask", "v_writelane",
                                "v_readlane", "v_readfirstlane"});
  };
  Traits traits{flowOf(name), fillerOf(name), siteOf(name), countersOf(instruction)};
  traits.isGetPc = name == "s_get_pc_i64";
  traits.setsFloatMode = name == "s_round_mode" || name == "s_denorm_mode";
  traits.isSetreg = name.starts_with("s_setreg");
  traits.isMatrix = startsWithAny(name, {"v_wmma", "v_swmmac"}) && !name.contains("_ld_scale");
  traits.isTranscendental =
      !name.contains("f64") && startsWithAny(name, {"v_exp_", "v_log_", "v_rcp_", "v_rsq_",
                                                    "v_sqrt_", "v_sin_", "v_cos_", "v_tanh_"});
  traits.isCopy = copies(name) || copies(instruction.secondMnemonic);
  traits.isPrefetch = name.contains("_prefetch");
  traits.crossesLanes =
      traits.isMatrix || name.contains("_ld_scale") ||
      startsWithAny(name, {"v_readlane", "v_readfirstlane", "v_permlane", "v_writelane",
                           "ds_swizzle", "ds_permute", "ds_bpermute"}) ||
      name.contains("_load_tr");
  traits.drainsTranslations =
      startsWithAny(name, {"s_barrier_signal", "s_barrier_wait", "s_sendmsg"});
  traits.writesLane = name == "v_writelane_b32";
  traits.isClause = name == "s_clause";
  traits.addsPair = name == "s_add_nc_u64";
  traits.movesAddress = startsWithAny(name, {"s_add_co", "s_add_nc", "s_sub_co", "s_sub_nc"});
  traits.needsFollower = name.starts_with("v_perm_pk16");
  bool actsOnState = instruction.format == Format::sopp || traits.counters || traits.isGetPc ||
                     name.contains("barrier") ||
                     startsWithAny(name, {"s_alloc", "s_get", "s_setreg", "s_sleep"});
  traits.hasEffects =
      mc::isScalarAlu(instruction.format) ? actsOnState : !mc::isVectorAlu(instruction.format);
  return traits;
}

Waits waitsOf(const mc::Instruction &instruction) {
  using enum Counter;
  struct Field {
    StringRef name;
    Counter counter;
    unsigned high, low;
  };
  static constexpr Field fields[] = {{"loadcnt", load, 5, 0},
                                     {"storecnt", store, 5, 0},
                                     {"dscnt", ds, 5, 0},
                                     {"kmcnt", km, 4, 0},
                                     {"asynccnt", async, 5, 0},
                                     {"tensorcnt", tensor, 5, 0},
                                     {"xcnt", x, 5, 0},
                                     {"loadcnt_dscnt", load, 13, 8},
                                     {"loadcnt_dscnt", ds, 5, 0},
                                     {"storecnt_dscnt", store, 13, 8},
                                     {"storecnt_dscnt", ds, 5, 0},
                                     {"alu", vaVdst, 15, 12},
                                     {"alu", vaSdst, 11, 9},
                                     {"alu", vaSsrc, 8, 8},
                                     {"alu", hold, 7, 7},
                                     {"alu", vmVsrc, 4, 2},
                                     {"alu", vaVcc, 1, 1},
                                     {"alu", saSdst, 0, 0}};
  StringRef name = instruction.mnemonic.drop_front(strlen("s_wait_"));
  Waits waits;
  for (const Field &field : fields) {
    unsigned limit = instruction.bits(field.high, field.low);
    if (name == "idle")
      waits[field.counter] = 0;
    else if (name == field.name && limit + 1 < 2u << (field.high - field.low))
      waits[field.counter] = limit;
  }
  return waits;
}

/// A0's scalar unit takes only the low name for all 64 bits, and its vector unit neither.
bool misreadsScratchBase(const mc::Instruction &instruction) {
  return std::ranges::any_of(instruction.operands, [&](const mc::Operand &operand) {
    return operand.kind == Kind::special && operand.dwords == 2 &&
           (operand.number == mc::code::scratchBaseHi ||
            (operand.number == mc::code::scratchBaseLo && mc::isVectorAlu(instruction.format)));
  });
}

/// Whether it is a site of the rule that its mnemonic suggests.
bool meetsTrigger(const Form &form) {
  constexpr unsigned clusterBarrier = 0xC3, firstVgprCode = 0x100;
  const mc::Instruction &sample = form.sample;
  switch (*form.site) {
  case Rule::e5m3Unpack:
  case Rule::e5m3Pack:
  case Rule::e5m3Sr: return sample.modifiers.clamp;
  case Rule::wmmaScaleSrc2: return sample.bits(58, 50) != firstVgprCode;
  case Rule::cvtScaleBlock16: return sample.bits(14, 11) >= (form.mnemonic.ends_with("8") ? 8 : 4);
  case Rule::barrierIsFirst: return sample.bits(7, 0) == clusterBarrier;
  case Rule::monitorSleep: return sample.bit(15);
  default: return true;
  }
}

void findRegisters(Form &form) {
  for (auto [operand, source] : llvm::zip(form.sample.operands, form.sources)) {
    const Form::Named named{source, operand.dwords,
                            static_cast<uint8_t>(2 * static_cast<unsigned>(operand.bank)),
                            operand.written};
    if (operand.kind == Kind::vgpr) {
      form.vectors.push_back(named);
    } else if (operand.kind == Kind::sgpr && source.scale) {
      form.scalars.push_back(named);
    } else if (operand.kind == Kind::sgpr) {
      uint64_t pairs = ((uint64_t{1} << (operand.dwords + 1) / 2) - 1) << operand.number / 2;
      form.fixedPairs |= pairs;
      form.fixedWrittenPairs |= operand.written ? pairs : 0;
    } else if (operand.kind == Kind::special && operand.number == mc::code::vccz) {
      form.fixedPairs |= uint64_t{1} << mc::code::vcc / 2;
    }
  }
  if (form.sample.indexed || form.flow == Flow::unreadable)
    form.fixedPairs = form.fixedWrittenPairs = ~uint64_t{0};
  form.writesScalars =
      form.fixedWrittenPairs || llvm::any_of(form.scalars, std::mem_fn(&Form::Named::isWritten));
}

/// Corrects the traits where they depend on more than the mnemonic.
void refine(Form &form) {
  const mc::Instruction &sample = form.sample;
  if (form.site && !meetsTrigger(form))
    form.site.reset();
  if (!form.site && misreadsScratchBase(sample))
    form.site = Rule::flatScratchBase;
  if (form.filler == Filler::wait)
    form.waits = waitsOf(sample);
  form.crossesLanes |= sample.dpp.kind != mc::Dpp::Kind::none;
  form.changesMode = form.isSetreg || form.setsFloatMode || form.filler == Filler::bankSwitch;

  constexpr int abortTrap = 2;
  if (form.is("s_trap") && sample.immediate == abortTrap)
    form.flow = Flow::stop;
  if (form.site == Rule::addPc && sample.find(Role::src0)->kind < Kind::constant)
    form.flow = Flow::indirectJump;
}

} // namespace

uint32_t Form::reuseHints() const {
  constexpr uint32_t hints = 3 << 13;
  bool holdsFormats = format == Format::vop3p && mnemonic.ends_with("f4");
  return isMatrix && !holdsFormats ? sample.words[0] & hints : 0;
}

mc::Operand Instruction::operand(Role role, unsigned part) const {
  const mc::Operand *found = form->sample.find(role, part);
  return found ? form->operandIn(words, found - form->sample.operands.data()) : mc::Operand{};
}

std::optional<uint64_t> Instruction::addedTo(unsigned pair) const {
  if (!form->addsPair || resultPair() != pair)
    return std::nullopt;
  if (bits(7, 0) == pair && bits(15, 8) == mc::code::literal64) [[likely]]
    return uint64_t{words[2]} << 32 | words[1];
  mc::Operand first = operand(Role::src0), second = operand(Role::src1);
  if (first.kind != Kind::sgpr)
    std::swap(first, second);
  if (first.kind != Kind::sgpr || first.number != pair || second.kind < Kind::constant)
    return std::nullopt;
  return second.value;
}

unsigned operationsIn(const Instruction &instruction) {
  if (instruction->site == Rule::ds2addr)
    return instruction.bits(7, 0) == instruction.bits(15, 8) ? 1 : 2;
  if (instruction->site == Rule::wmmaM32)
    return 2;
  // A replacement may add spills and prefetches.
  return instruction->isMatrix || (instruction->accessesMemory() && !instruction->isPrefetch &&
                                   instruction->format != mc::Format::scratch);
}

const Form &DecodeCache::lookUp(const mc::Words &words, bool exactly) {
  const Form *&cached =
      forms[exactly][{words[0] | uint64_t{words[1]} << 32, words[2] | uint64_t{words[3]} << 32}];
  if (cached)
    return *cached;
  Form &form = storage.emplace_back();
  cached = &form;
  bool isValid = exactly ? form.decodeExactly(decoder, words) : form.decode(decoder, words);
  form.words = form.sample.size / 4;
  std::fill_n(form.mask.begin(), words[0] ? form.words : 0, ~0u);
  if (numbered.size() <= UINT16_MAX) {
    form.number = numbered.size();
    numbered.push_back(&form);
  }
  if (!words[0]) {
    form.flow = Flow::padding;
  } else if (!isValid) {
    form.flow = Flow::unreadable;
    form.isShared = exactly;
  } else {
    auto [traits, isNew] = byOpcode.try_emplace(form.sample.opcode);
    if (isNew)
      traits->second = traitsOf(form.sample);
    static_cast<Traits &>(form) = traits->second;
    form.mnemonic = form.sample.mnemonic;
    form.format = form.sample.format;
    refine(form);
  }
  findRegisters(form);
  form.isNotable = form.flow != Flow::next || form.site || form.isSetreg || form.setsFloatMode ||
                   form.isMatrix || form.isGetPc || form.isClause || form.needsFollower;
  return form;
}

const Form &DecodeCache::formAt(Bytes bytes) {
  const mc::Words words = wordsAt(bytes);
  const mc::Shape shape = mc::shapeOf(words);
  if (shape.size > bytes.size())
    return lookUp({}, true);
  const Form &form = lookUp(mc::formOf(words, shape), false);
  return form.isShared ? form : lookUp(Instruction::of(form, words).words, true);
}

Decoded DecodeCache::remember(Bytes bytes, Recent &slot) {
  const mc::Words words = wordsAt(bytes);
  const Form &form = formAt(bytes);
  if (!form.isExact && keys.identify(words)) {
    const auto [head, tail] = keys.of(words);
    slot = {head, tail, summaryOf(form)};
  }
  return summaryOf(form);
}

} // namespace restep::verify
