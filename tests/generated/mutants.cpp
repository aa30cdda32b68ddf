#include "mutants.h"

#include "checker/decode/decoder.h"
#include "checker/verify/changes.h"
#include "formats/elf/code_object.h"

#include <set>

namespace restep::testing {
namespace {

using mc::Format;
using mc::Role;

constexpr uint32_t sNop = 0xBF800000;

/// An instruction of the output.
struct Target {
  uint64_t offset = 0; ///< In the file.
  mc::Instruction instruction;
  bool added = false;

  bool has(StringRef text) const { return instruction.mnemonic.contains(text); }
  bool isFormat(Format format) const { return instruction.format == format; }
  bool hasLiteral() const {
    return llvm::any_of(instruction.operands, [](const mc::Operand &operand) {
      return operand.kind == mc::Kind::literal;
    });
  }
};

using Words = std::array<uint32_t, 4>;

struct CodeDamage {
  const char *kind;
  bool (*appliesTo)(const Target &);
  void (*apply)(Words &, const Target &, Random &);
};

void changeRegister(Words &words, const Target &target, Random &random) {
  // The first bits of its register fields. Pairs stay aligned.
  unsigned bit = target.isFormat(Format::ds)                  ? random.pick({32u, 40u, 56u})
                 : target.isFormat(Format::vop3px2)           ? random.pick({64u, 96u, 105u})
                 : target.isFormat(Format::vop3)              ? random.pick({0u, 32u, 41u})
                 : mc::isVectorAlu(target.instruction.format) ? random.pick({0u, 17u})
                                                              : random.pick({0u, 16u});
  words[bit / 32] ^= random.pick({2u, 4u, 8u}) << bit % 32;
}

const CodeDamage codeDamage[] = {
    {"offset", [](const Target &at) { return at.added && at.isFormat(Format::ds); },
     [](Words &words, const Target &, Random &random) { words[0] ^= 4 << random.below(14); }},
    {"register",
     [](const Target &at) {
       return at.added && (at.instruction.find(Role::src0) || at.isFormat(Format::ds));
     },
     changeRegister},
    {"branch target", [](const Target &at) { return at.has("branch") || at.has("s_call"); },
     [](Words &words, const Target &, Random &random) {
       words[0] = (words[0] & ~0xFFFFu) | uint16_t(words[0] + random.pick({-4, -2, -1, 1, 2, 3}));
     }},
    {"literal", [](const Target &at) { return at.added && at.hasLiteral(); },
     [](Words &words, const Target &at, Random &random) {
       words[at.instruction.size / 4 - 1] ^= 1u << random.below(32);
     }},
    {"address", [](const Target &at) { return at.has("s_add_") && at.hasLiteral(); },
     [](Words &words, const Target &, Random &random) { words[1] += random.pick({-8, -4, 4, 8}); }},
    {"wait removed", [](const Target &at) { return at.added && at.has("s_wait_"); },
     [](Words &words, const Target &, Random &) { words[0] = sNop; }},
    {"v_nop removed", [](const Target &at) { return at.added && at.has("v_nop"); },
     [](Words &words, const Target &, Random &) { words[0] = sNop; }},
    {"bank", [](const Target &at) { return at.added && at.has("s_set_vgpr_msb"); },
     [](Words &words, const Target &, Random &random) { words[0] ^= 1 << random.below(8); }},
    {"swapped halves",
     [](const Target &at) {
       return at.added && (at.has("_scale_") || at.has("v_cvt_pk") || at.has("v_perm_"));
     },
     [](Words &words, const Target &at, Random &) {
       if (at.isFormat(Format::vop3px2))
         words[0] ^= 1 << 11; // The other half of the lanes holds A's scales.
       else
         words[1] = (words[1] & ~0x3FFFFu) | (words[1] & 0x1FF) << 9 | (words[1] >> 9 & 0x1FF);
     }},
    {"register clobbered", [](const Target &at) { return at.added && at.instruction.size == 4; },
     [](Words &words, const Target &, Random &random) {
       constexpr uint32_t clearSgpr = 0xBE800080, clearVgpr = 0x7E000280;
       words[0] = random.oneIn(2) ? clearSgpr | random.below(40) << 16
                                  : clearVgpr | random.below(16) << 17;
     }},
    {"SCC clobbered",
     [](const Target &at) {
       return at.added && at.instruction.size == 4 && (at.has("s_mov_b32") || at.has("nop"));
     },
     [](Words &words, const Target &at, Random &) {
       constexpr uint32_t orWithZero = 0x8C008000, compareZeros = 0xBF078080;
       words[0] = at.has("nop") ? compareZeros : orWithZero | (words[0] & 0x7F00FF);
     }},
};

class Mutator {
public:
  Mutator(Bytes input, Bytes output, Random &random)
      : after(must(object::CodeObject::parse(output))), random(random) {
    std::set<uint64_t> added;
    for (const verify::Change &change : must(verify::findChanges(input, output)).list)
      for (verify::Range range : change.after)
        for (uint64_t at = 0; at < range.size; at += 4)
          added.insert(range.address + at);
    for (const object::Section &section : after.sections) {
      for (uint64_t at = 0; section.isCode() && at < section.size;) {
        Target target{section.offset + at, {}, added.contains(section.address + at)};
        if (decoder.decode(section.bytes.drop_front(at), target.instruction))
          targets.push_back(target);
        at += target.instruction.size;
      }
    }
  }

  std::vector<Mutant> run(unsigned count) {
    constexpr size_t kinds = std::size(codeDamage) + 3;
    size_t kind = random.below(kinds);
    for (unsigned tries = 0; mutants.size() < count && tries < 8 * count; ++tries) {
      kind = (kind + 1) % kinds;
      if (kind < std::size(codeDamage))
        damageCode(codeDamage[kind]);
      else if (kind == kinds - 3)
        swapLdsHalves();
      else if (kind == kinds - 2)
        damageRelocation();
      else
        lowerCount();
    }
    return std::move(mutants);
  }

private:
  void add(const char *kind, const std::string &what, uint64_t offset, Bytes patch) {
    if (patch == after.file.slice(offset, patch.size()) ||
        !seen.emplace(offset, patch.vec()).second)
      return;
    Mutant &mutant = mutants.emplace_back(
        Mutant{kind, llvm::formatv("{0} at file offset {1:x}", what, offset), after.file.vec()});
    llvm::copy(patch, &mutant.bytes[offset]);
  }

  template <typename T> static Bytes bytesIn(const T &value) {
    return {reinterpret_cast<const uint8_t *>(&value), sizeof value};
  }

  const Target *choose(llvm::function_ref<bool(const Target &)> applies) {
    auto choices =
        llvm::to_vector(llvm::make_pointer_range(llvm::make_filter_range(targets, applies)));
    return choices.empty() ? nullptr : choices[random.below(choices.size())];
  }

  void damageCode(const CodeDamage &damage) {
    const Target *target = choose(damage.appliesTo);
    if (!target)
      return;
    Words words = target->instruction.words;
    damage.apply(words, *target, random);
    mc::Instruction damaged;
    decoder.decode(bytesIn(words), damaged);
    add(damage.kind, decoder.text(target->instruction) + " -> " + decoder.text(damaged),
        target->offset, bytesIn(words).take_front(target->instruction.size));
  }

  void swapLdsHalves() {
    const Target *first = choose([&](const Target &at) {
      return at.added && at.isFormat(Format::ds) && &at != &targets.back() &&
             (&at)[1].instruction.opcode == at.instruction.opcode;
    });
    if (!first)
      return;
    const Words &one = first->instruction.words, &other = first[1].instruction.words;
    add("swapped halves", "the offsets of " + decoder.text(first->instruction) + " and the next",
        first->offset, bytesIn(Words{other[0], one[1], one[0], other[1]}));
  }

  void damageRelocation() {
    if (after.relocations.empty())
      return;
    constexpr unsigned addendField = 16;
    const object::Relocation &relocation =
        after.relocations[random.below(after.relocations.size())];
    add("relocation", "an addend", relocation.fileOffset + addendField,
        bytesIn(relocation.addend + random.pick({-4, 4, 8, 16})));
  }

  void lowerCount() {
    if (after.kernels.empty())
      return;
    const object::Kernel &kernel = after.kernels[random.below(after.kernels.size())];
    const object::Section &section = *after.sectionAt(kernel.descriptorAddress);
    object::Descriptor descriptor = kernel.descriptor;
    if (descriptor.scratchBytes && random.oneIn(2))
      descriptor.scratchBytes -= 4;
    else if (descriptor.vgprs() > 16)
      --descriptor.rsrc1;
    add("count too low", "the descriptor of " + kernel.name.str(),
        section.offset + kernel.descriptorAddress - section.address, bytesIn(descriptor));
  }

  object::CodeObject after;
  Random &random;
  mc::Decoder decoder;
  std::vector<Target> targets;
  std::set<std::pair<uint64_t, ByteVector>> seen;
  std::vector<Mutant> mutants;
};

} // namespace

std::vector<Mutant> mutate(Bytes input, Bytes output, unsigned count, Random &random) {
  return Mutator(input, output, random).run(count);
}

} // namespace restep::testing
