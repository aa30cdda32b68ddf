#include "checker/emulator/semantics.h"

namespace restep::emulator {
namespace {

struct PlainFunction final : Semantics {
  explicit PlainFunction(void (*function)(Context &)) : function(function) {}
  void execute(Context &context) const override { function(context); }
  void (*function)(Context &);
};

uint64_t specialValue(const Operand &source, const Wave &wave) {
  // A 32-bit read of an aperture gives its low half.
  switch (source.number) {
  case mc::code::scratchBaseLo: return wave.scratchBase;
  case mc::code::scratchBaseHi: return wave.scratchBase >> (source.dwords == 1 ? 32 : 0);
  case mc::code::sharedBase: return sharedAperture;
  case mc::code::sharedLimit: return sharedAperture | lowBits(32);
  case mc::code::privateBase: return privateAperture;
  case mc::code::privateLimit: return privateAperture | lowBits(32);
  case mc::code::vccz: return !wave.vcc();
  case mc::code::execz: return !wave.exec();
  case mc::code::scc: return wave.scc;
  default: return 0;
  }
}

} // namespace

uint64_t Context::scalar(const Operand &source) const {
  switch (source.kind) {
  case mc::Kind::sgpr: return join(source.dwords > 1 ? sgpr(source, 1) : 0, sgpr(source, 0));
  case mc::Kind::special: return specialValue(source, wave) & lowBits(32 * source.dwords);
  default: return source.value;
  }
}

uint32_t Context::sgpr(const Operand &group, unsigned index) const {
  return group.kind == mc::Kind::sgpr ? wave.sgprs[(group.number + index) % wave.sgprs.size()] : 0;
}

void Context::setSgpr(const Operand &group, unsigned index, uint32_t value) {
  unsigned code = group.number + index;
  bool trapHandlersOwn = code >= mc::code::ttmp0 && code <= mc::code::null;
  if (group.kind == mc::Kind::sgpr && code < wave.sgprs.size() && !trapHandlersOwn)
    wave.sgprs[code] = value;
}

void Context::setScalar(const Operand &target, uint64_t value) {
  setSgpr(target, 0, value);
  if (target.dwords > 1)
    setSgpr(target, 1, value >> 32);
}

Lanes *Context::indexedVgpr(const Operand &base, unsigned offset) {
  uint64_t number = uint64_t{base.physical(wave.banks())} + offset;
  if (number < wave.vgprs.size())
    return &wave.vgprs[number];
  fail(FaultKind::registerRange, "v" + Twine(number) + " is beyond the " +
                                     Twine(wave.vgprs.size()) + " VGPRs that the kernel declares");
  return nullptr;
}

void Context::fail(FaultKind kind, const Twine &cause, StringRef rule) {
  if (!fault)
    fault = Fault{kind, cause.str(), {.rule = rule.str()}};
}

void Table::add(const Twine &mnemonic, std::unique_ptr<Semantics> semantics) {
  entries[mnemonic.str()] = std::move(semantics);
}

void Table::add(const Twine &mnemonic, void (*execute)(Context &)) {
  add<PlainFunction>(mnemonic, execute);
}

void Table::ignore(std::initializer_list<const char *> mnemonics) {
  for (const char *mnemonic : mnemonics)
    add(mnemonic, [](Context &) {});
}

const Semantics *Table::find(StringRef mnemonic) const {
  auto found = entries.find(mnemonic);
  return found == entries.end() ? nullptr : found->second.get();
}

uint64_t bitsOf(const uint32_t *words, unsigned first, unsigned count) {
  uint64_t value = words[first / 32] >> first % 32;
  for (unsigned done = 32 - first % 32; done < count; done += 32)
    value |= uint64_t{words[(first + done) / 32]} << done;
  return value & lowBits(count);
}

void putBits(uint32_t *words, unsigned first, unsigned count, uint32_t value) {
  uint64_t shifted = (value & lowBits(count)) << first % 32;
  words[first / 32] |= shifted;
  if (shifted >> 32)
    words[first / 32 + 1] |= shifted >> 32;
}

void mergeHalf(Lanes &target, const Lanes &values, bool high, uint32_t enabled) {
  Lanes merged;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    merged[lane] = high ? (target[lane] & 0xFFFF) | values[lane] << 16
                        : (target[lane] & 0xFFFF'0000) | (values[lane] & 0xFFFF);
  merge(target, merged, enabled);
}

Lanes halves(Lanes values, bool high) {
  for (uint32_t &value : values)
    value = high ? value >> 16 : value & 0xFFFF;
  return values;
}

} // namespace restep::emulator
