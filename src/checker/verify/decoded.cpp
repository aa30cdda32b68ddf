#include "checker/verify/decoded.h"

#include "checker/decode/encoding.h"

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
      .Cases({"s_delay_alu", "s_clause", "s_sethalt"}, Filler::hint)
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
  traits.crossesLanes = traits.isMatrix || name.contains("_ld_scale") ||
                        startsWithAny(name, {"v_readlane", "v_readfirstlane", "v_permlane",
                                             "ds_swizzle", "ds_permute", "ds_bpermute"});
  traits.drainsTranslations =
      startsWithAny(name, {"s_barrier_signal", "s_barrier_wait", "s_sendmsg"});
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

/// Corrects the traits where they depend on more than the mnemonic.
void refine(Decoded &instruction) {
  std::optional<Rule> &site = instruction.site;
  if (instruction.convertsE5m3() && !instruction.modifiers.clamp)
    site.reset();
  if (!site && misreadsScratchBase(instruction))
    site = Rule::flatScratchBase;
  if (instruction.filler == Filler::wait)
    instruction.waits = waitsOf(instruction);
  instruction.crossesLanes |= instruction.dpp.kind != mc::Dpp::Kind::none;

  constexpr int abortTrap = 2;
  if (instruction.format == Format::sopp && instruction.is("s_trap") &&
      instruction.immediate == abortTrap)
    instruction.flow = Flow::stop;
  if (instruction.flow == Flow::jump && instruction.format == Format::sop1 &&
      instruction.find(Role::src0)->kind < Kind::constant)
    instruction.flow = Flow::indirectJump;
}

} // namespace

bool Waits::implies(const Waits &other) const {
  return std::ranges::equal(limits, other.limits, std::less_equal());
}

uint64_t Decoded::target(uint64_t address) const {
  if (format != Format::sop1)
    return address + size + 4 * int64_t{immediate};
  const mc::Operand &distance = *find(Role::src0);
  bool narrow = distance.number == mc::code::literal;
  return address + size + (narrow ? static_cast<int32_t>(distance.value) : distance.value);
}

std::optional<uint64_t> Decoded::addedTo(unsigned pair) const {
  if (format != Format::sop2 || !is("s_add_nc_u64") || resultPair() != pair)
    return std::nullopt;
  const mc::Operand *first = find(Role::src0), *second = find(Role::src1);
  if (first->kind != Kind::sgpr)
    std::swap(first, second);
  if (first->kind != Kind::sgpr || first->number != pair || second->kind < Kind::constant)
    return std::nullopt;
  return second->value;
}

const emulator::Operation &Decoded::operation() const {
  if (!executable)
    executable = std::make_unique<emulator::Operation>(*this);
  return *executable;
}

const Decoded &DecodeCache::decode(Bytes bytes) {
  mc::Words words{};
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof words),
              reinterpret_cast<uint8_t *>(words.data()));
  size_t size = mc::shapeOf(words).size;
  // What a section's end cuts short counts as a word of zeros.
  std::fill(words.begin() + (size <= bytes.size() ? size / 4 : 0), words.end(), 0);
  const Decoded *&cached =
      byEncoding[{words[0] | uint64_t{words[1]} << 32, words[2] | uint64_t{words[3]} << 32}];
  if (cached)
    return *cached;

  Decoded &instruction = storage.emplace_back();
  cached = &instruction;
  if (!words[0]) {
    instruction.size = 4;
    instruction.flow = Flow::padding;
  } else if (!decoder.decode(bytes, instruction)) {
    instruction.flow = Flow::unreadable;
  } else {
    auto [traits, isNew] = byOpcode.try_emplace(instruction.opcode);
    if (isNew)
      traits->second = traitsOf(instruction);
    static_cast<Traits &>(instruction) = traits->second;
    refine(instruction);
  }
  return instruction;
}

} // namespace restep::verify
