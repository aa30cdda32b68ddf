#include "checker/emulator/lanewise.h"

#include <cfenv>
#include <cmath>

namespace restep::emulator {
namespace {

constexpr Role sourceRoles[] = {Role::src0, Role::src1, Role::src2};

// What is rare is kept out of line, so that the path of a plain instruction stays short.

/// The lane that a DPP16 control makes `lane` read. None if that lies outside its row.
std::optional<unsigned> dppSource(unsigned control, unsigned lane) {
  unsigned row = lane & ~15u, column = lane & 15, amount = control & 15;
  if (control < 0x100)
    return (lane & ~3u) + (control >> 2 * (lane & 3) & 3);
  switch (control >> 4) {
  case 0x10: return column + amount < 16 ? std::optional(lane + amount) : std::nullopt;
  case 0x11: return column >= amount ? std::optional(lane - amount) : std::nullopt;
  case 0x12: return row + (column - amount) % 16;
  case 0x14: return lane ^ (amount ? 7 : 15); // The two mirrors.
  case 0x15: return row + amount;
  case 0x16: return lane ^ amount;
  default: return std::nullopt;
  }
}

/// Gives every lane the value of a constant or of SGPRs.
[[gnu::noinline]] void spread(const Context &context, const Operand &operand, Type type,
                              Lanes *buffer) {
  uint64_t value = context.scalar(operand);
  if (operand.number == mc::code::literal && type.bits == 64) {
    if (type.isFloat())
      value <<= 32;
    else if (type.kind == Type::signedInteger)
      value = static_cast<int32_t>(value);
  }
  buffer[0].fill(value);
  for (unsigned word = 1; word < type.dwords(); ++word)
    buffer[word].fill(word == 1 ? value >> 32 : context.sgpr(operand, word));
}

[[gnu::noinline]] void applyDpp(Context &context, const Lanes *source, unsigned dwords,
                                Lanes *buffer) {
  const mc::Dpp &dpp = context.instruction.dpp;
  bool dpp8 = dpp.kind == mc::Dpp::Kind::dpp8;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    std::optional<unsigned> from =
        dpp8 ? (lane & ~7u) + (dpp.control >> 3 * (lane & 7) & 7) : dppSource(dpp.control, lane);
    bool valid = from && (dpp.fetchInactive || context.wave.exec() >> *from & 1);
    for (unsigned word = 0; word < dwords; ++word)
      buffer[word][lane] = valid ? source[word][*from] : 0;
    bool selected = dpp.rowMask >> lane / 16 & dpp.bankMask >> lane / 4 % 4 & 1;
    if (!dpp8 && (!selected || (!valid && !dpp.boundControl)))
      context.enabled &= ~(1u << lane);
  }
}

FloatFormat formatOf(Type type) { return type == type::bf16 ? format::bf16 : format::f16; }

/// MODE's two denormal bits for a type: bit 0 keeps them in sources, and bit 1 in results.
unsigned denormalMode(const Wave &wave, Type type) {
  if (type.kind != Type::ieee)
    return 3;
  return wave.mode >> (type.bits == 32 ? mode::denormal32Shift : mode::denormal16And64Shift) & 3;
}

Rounding roundingOf(const Context &context, const Formula &formula) {
  Type result = formula.stored[Formula::result];
  if (result.kind != Type::ieee || (formula.isExact && !context.instruction.modifiers.omod))
    return Rounding::nearestEven;
  bool single = result.bits == 32 && formula.stored[0] != type::f64;
  return static_cast<Rounding>(
      context.wave.mode >> (single ? mode::round32Shift : mode::round16And64Shift) & 3);
}

/// The host rounds as the wave does while this lives.
class HostRounding {
public:
  explicit HostRounding(Rounding rounding) : changed(rounding != Rounding::nearestEven) {
    constexpr int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    if (changed)
      std::fesetround(modes[static_cast<unsigned>(rounding)]);
  }
  ~HostRounding() {
    if (changed)
      std::fesetround(FE_TONEAREST);
  }

private:
  bool changed;
};

uint32_t signBit(Type type) { return type.bits == 16 ? 0x8000 : 0x8000'0000; }

void flushDenormals(Lanes *values, Type type) {
  uint32_t sign = signBit(type);
  uint32_t exponent = type.bits == 16 ? 0x7C00 : type.bits == 32 ? 0x7F80'0000 : 0x7FF0'0000;
  Lanes &top = values[type.dwords() - 1];
  if (type.bits == 64)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      values[0][lane] = top[lane] & exponent ? values[0][lane] : 0;
  for (uint32_t &word : top)
    word = word & exponent ? word : word & sign;
}

double realAt(const Lanes *values, Type type, unsigned lane) {
  if (type.bits == 64)
    return std::bit_cast<double>(join(values[1][lane], values[0][lane]));
  return decodeAs(type, values[0][lane]);
}

void setReal(Lanes *values, Type type, unsigned lane, double value, Narrowing how = {}) {
  if (type.bits == 64) {
    values[0][lane] = std::bit_cast<uint64_t>(value);
    values[1][lane] = std::bit_cast<uint64_t>(value) >> 32;
  } else {
    values[0][lane] = encodeAs(type, value, how);
  }
}

// The two commonest changes of type, in loops that the compiler can vectorise.
void widenSingles(Lanes *values) {
  for (unsigned lane = 0; lane < waveSize; ++lane)
    setReal(values, type::f64, lane, std::bit_cast<float>(values[0][lane]));
}

void narrowDoubles(Lanes *values) {
  for (unsigned lane = 0; lane < waveSize; ++lane)
    values[0][lane] = encodeAs(type::f32, realAt(values, type::f64, lane));
}

/// A source as the lambda wants it, in a buffer of two registers.
[[gnu::noinline]] const Lanes *convert(const Source &source, Type wanted, bool flush,
                                       Lanes *buffer) {
  Type type = source.type;
  buffer[0] = source.lanes[0];
  if (type.bits == 64)
    buffer[1] = source.lanes[1];
  if (type.bits == 16) {
    unsigned shift = source.high ? 0 : 16;
    for (uint32_t &word : buffer[0])
      word = type == type::i16 ? static_cast<int32_t>(word << shift) >> 16 : word << shift >> 16;
  }
  if (source.abs || source.neg) {
    uint32_t cleared = source.abs ? signBit(type) : 0, flipped = source.neg ? signBit(type) : 0;
    for (uint32_t &word : buffer[type.dwords() - 1])
      word = (word & ~cleared) ^ flipped;
  }
  if (flush)
    flushDenormals(buffer, type);
  if (type == type::f32 && wanted == type::f64)
    widenSingles(buffer);
  else if (type.isFloat() && type != wanted)
    for (unsigned lane = 0; lane < waveSize; ++lane)
      setReal(buffer, wanted, lane, realAt(buffer, type, lane));
  return buffer;
}

const Lanes *prepare(const Wave &wave, const Source &source, Type wanted, Lanes *buffer) {
  bool flush = !(denormalMode(wave, source.type) & 1);
  bool asItIs = source.type == wanted && !source.neg && !source.abs && !flush;
  return asItIs ? source.lanes : convert(source, wanted, flush, buffer);
}

/// Applies the output modifiers, and narrows the results to their stored type.
[[gnu::noinline]] void modifyAndNarrow(const Context &context, const Formula &formula,
                                       Rounding rounding, Lanes *values) {
  constexpr double outputScales[] = {1, 2, 4, 0.5};
  const mc::Modifiers &modifiers = context.instruction.modifiers;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    double value = realAt(values, formula.computed[Formula::result], lane);
    if (modifiers.omod)
      value = value == 0 ? 0 : value * outputScales[modifiers.omod];
    if (modifiers.clamp)
      value = value > 0 ? std::min(value, 1.0) : 0;
    setReal(values, formula.stored[Formula::result], lane, value,
            {rounding, overflowOf(context.wave)});
  }
}

void finishFloats(const Context &context, const Formula &formula, Rounding rounding,
                  Lanes *values) {
  const mc::Modifiers &modifiers = context.instruction.modifiers;
  Type stored = formula.stored[Formula::result];
  Type computed = formula.computed[Formula::result];
  bool modified = modifiers.omod || modifiers.clamp;
  if (!modified && computed == type::f64 && stored == type::f32)
    narrowDoubles(values);
  else if (modified || computed != stored)
    modifyAndNarrow(context, formula, rounding, values);
  if (stored.kind == Type::ieee && (modifiers.omod || !(denormalMode(context.wave, stored) & 2)))
    flushDenormals(values, stored);
}

void saturateHalves(Lanes &values, Type type) {
  int32_t lowest = type == type::i16 ? INT16_MIN : 0;
  for (uint32_t &word : values)
    word = std::clamp(static_cast<int32_t>(word), lowest, lowest + UINT16_MAX);
}

/// Applies a formula to the low and the high elements of its sources.
struct Packed final : Semantics {
  explicit Packed(const Formula &formula) : formula(formula) {}

  void execute(Context &context) const override {
    if (!executePlain(context))
      executeInGeneral(context);
  }

  /// The bulk of an f32 GEMM: all in VGPRs, with no modifier and nothing for MODE to do.
  bool executePlain(Context &context) const {
    const mc::Modifiers &modifiers = context.instruction.modifiers;
    constexpr uint32_t fieldsOfF32 = 3 << mode::round32Shift | 3 << mode::denormal32Shift;
    if (formula.stored[0] != type::f32 || modifiers.neg || modifiers.abs || modifiers.clamp ||
        (context.wave.mode & fieldsOfF32) != 3 << mode::denormal32Shift)
      return false;
    Formula::Sources low{}, high{};
    for (unsigned index = 0; index < 3 && formula.stored[index].bits; ++index) {
      const Operand &operand = context.operand(sourceRoles[index]);
      if (operand.kind != mc::Kind::vgpr)
        return false;
      low[index] = context.vgprs(operand) + (modifiers.opSel >> index & 1);
      high[index] = context.vgprs(operand) + (modifiers.opSelHi >> index & 1);
    }
    Results results[2];
    formula.loop(low, {0, 0, context}, results[0]);
    formula.loop(high, {0, 0, context}, results[1]);
    for (unsigned element : {0, 1})
      merge(context.vgprs(Role::vdst)[element], results[element].values[0], context.enabled);
    return true;
  }

  [[gnu::noinline]] void executeInGeneral(Context &context) const {
    std::array<Source, 3> elements[2];
    Lanes buffers[3][2];
    for (unsigned index = 0; index < 3 && formula.stored[index].bits; ++index) {
      const Operand &operand = context.operand(sourceRoles[index]);
      const Lanes *lanes = fetch(context, operand, type::f32, buffers[index]);
      for (unsigned element : {0, 1})
        elements[element][index] = select(context, operand, lanes, index, element);
    }
    Results low, high;
    evaluate(context, formula, elements[0], low);
    evaluate(context, formula, elements[1], high);

    Lanes *target = context.vgprs(Role::vdst);
    if (formula.stored[Formula::result].bits == 16) {
      mergeHalf(*target, low.values[0], false, context.enabled);
      mergeHalf(*target, high.values[0], true, context.enabled);
    } else {
      merge(target[0], low.values[0], context.enabled);
      merge(target[1], high.values[0], context.enabled);
    }
  }

  Source select(const Context &context, const Operand &operand, const Lanes *lanes, unsigned index,
                unsigned element) const {
    const mc::Modifiers &modifiers = context.instruction.modifiers;
    Type type = formula.stored[index];
    bool upper = (element ? modifiers.opSelHi : modifiers.opSel) >> index & 1;
    if (context.instruction.format != mc::Format::vop3p) // v_pk_fmac_f16 selects nothing.
      upper = element;
    bool neg = type.isFloat() && (element ? modifiers.abs : modifiers.neg) >> index & 1;
    if (type.bits == 16)
      return {lanes, type, upper, neg};
    // A scalar gives its first dword to both elements.
    return {lanes + (upper && operand.kind == mc::Kind::vgpr), type, false, neg};
  }

  Formula formula;
};

} // namespace

double decodeAs(Type real, uint32_t bits) {
  return real.bits == 32 ? std::bit_cast<float>(bits) : decode(formatOf(real), bits);
}

uint32_t encodeAs(Type real, double value, Narrowing how) {
  return real.bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                         : encode(formatOf(real), value, how);
}

Formula Formula::as(Type real) const {
  Formula changed = *this;
  for (Type &type : changed.stored)
    if (type.isFloat())
      type = real;
  return changed;
}

Formula Formula::halved() const {
  Formula changed = *this;
  for (Type &type : changed.stored)
    if (type.kind == Type::signedInteger || type.kind == Type::unsignedInteger)
      type.bits = 16;
  return changed;
}

Formula Formula::with(unsigned index, Type type) const {
  Formula changed = *this;
  changed.stored[index] = type;
  return changed;
}

Formula Formula::exact() const {
  Formula changed = *this;
  changed.isExact = true;
  return changed;
}

Formula Formula::withParameter(uint32_t value) const {
  Formula changed = *this;
  changed.parameter = value;
  return changed;
}

Formula Formula::saturatingAs(const Formula &other) const {
  Formula changed = *this;
  changed.saturatingLoop = other.loop;
  return changed;
}

uint32_t inlineConstant(unsigned code, Type type) {
  constexpr float reals[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.15915494};
  constexpr unsigned zero = 128, sixtyFour = 192, firstReal = 240;
  if (code < firstReal)
    return code <= sixtyFour ? code - zero : sixtyFour - code;
  return encodeAs(type, reals[code - firstReal], {Rounding::towardZero});
}

const Lanes *fetch(Context &context, const Operand &operand, Type type, Lanes *buffer) {
  if (operand.kind != mc::Kind::vgpr)
    spread(context, operand, type, buffer);
  else if (context.instruction.dpp.kind != mc::Dpp::Kind::none && operand.role == Role::src0)
    applyDpp(context, context.vgprs(operand), type.dwords(), buffer);
  else
    return context.vgprs(operand);
  return buffer;
}

void evaluate(const Context &context, const Formula &formula, const std::array<Source, 3> &sources,
              Results &results) {
  Lanes buffers[3][2];
  Formula::Sources prepared{};
  for (unsigned index = 0; index < 3 && sources[index].lanes; ++index)
    prepared[index] =
        prepare(context.wave, sources[index], formula.computed[index], buffers[index]);

  Type type = formula.stored[Formula::result];
  const mc::Modifiers &modifiers = context.instruction.modifiers;
  Rounding rounding = roundingOf(context, formula);
  HostRounding host(rounding);
  formula.loopFor(modifiers)(prepared, {0, formula.parameter, context}, results);
  if (type.isFloat())
    finishFloats(context, formula, rounding, results.values);
  else if (type.bits == 16 && modifiers.clamp && formula.saturatingLoop)
    saturateHalves(results.values[0], type);
}

Lanewise::Lanewise(const Formula &formula)
    : formula(formula), isOfWords(!formula.hasFlag && !formula.takesSignModifiers &&
                                  llvm::all_of(formula.stored, [](Type type) {
                                    return !type.bits || (type.bits == 32 && !type.isFloat());
                                  })) {}

void Lanewise::execute(Context &context) const {
  if (!isOfWords || !executePlain(context))
    executeInGeneral(context);
}

/// The bulk of integer code: nothing to convert, and nothing for MODE to do.
bool Lanewise::executePlain(Context &context) const {
  const Operand &target = context.operand(Role::vdst);
  if (target.kind != mc::Kind::vgpr || context.operation.secondSemantics ||
      context.instruction.dpp.kind != mc::Dpp::Kind::none)
    return false;
  Lanes buffers[3];
  Formula::Sources sources{};
  for (unsigned index = 0; index < 3 && formula.stored[index].bits; ++index) {
    const Operand &operand = context.operand(sourceRoles[index]);
    if (operand.kind != mc::Kind::vgpr)
      buffers[index].fill(context.scalar(operand));
    sources[index] = operand.kind == mc::Kind::vgpr ? context.vgprs(operand) : &buffers[index];
  }
  Results results;
  formula.loopFor(context.instruction.modifiers)(sources, {0, formula.parameter, context}, results);
  merge(*context.vgprs(target), results.values[0], context.enabled);
  return true;
}

[[gnu::noinline]] void Lanewise::executeInGeneral(Context &context) const {
  Results first;
  compute(context, 0, first);
  // Both halves of a VOPD read before either writes.
  if (const auto *other = static_cast<const Lanewise *>(context.operation.secondSemantics)) {
    Results second;
    other->compute(context, 1, second);
    other->commit(context, 1, second);
  }
  commit(context, 0, first);
}

void Lanewise::compute(Context &context, unsigned part, Results &results) const {
  const mc::Modifiers &modifiers = context.instruction.modifiers;
  std::array<Source, 3> sources;
  Lanes buffers[3][maxDwords];
  for (unsigned index = 0; index < 3 && formula.stored[index].bits; ++index) {
    const Operand &operand = context.operand(sourceRoles[index], part);
    Type type = formula.stored[index];
    bool hasSign = type.isFloat() || (formula.takesSignModifiers && type.kind != Type::laneMask);
    bool selectsHigh = modifiers.opSel >> index & 1 && operand.kind != mc::Kind::constant;
    sources[index] = {
        fetch(context, operand, type, buffers[index]), type, operand.highHalf || selectsHigh,
        hasSign && modifiers.neg >> (index + 3 * part) & 1, hasSign && modifiers.abs >> index & 1};
  }
  evaluate(context, formula, sources, results);
}

void Lanewise::commit(Context &context, unsigned part, const Results &results) const {
  Type type = formula.stored[Formula::result];
  const Operand &vector = context.operand(Role::vdst, part);
  if (vector.kind == mc::Kind::vgpr) {
    Lanes *target = context.vgprs(vector);
    if (type.bits == 16)
      mergeHalf(*target, results.values[0],
                vector.highHalf || context.instruction.modifiers.opSel & 8, context.enabled);
    else
      for (unsigned word = 0; word < type.dwords(); ++word)
        merge(target[word], results.values[word], context.enabled);
  } else if (!formula.hasFlag) {
    context.setSgpr(context.operand(Role::sdst), 0, results.values[0][0] & lowBits(type.bits));
  }

  if (formula.hasFlag && mc::isScalarAlu(context.instruction.format))
    context.wave.scc = results.flags & 1;
  else if (formula.hasFlag)
    context.setSgpr(context.operand(Role::sdst), 0, results.flags & context.enabled);
}

void add(Table &table, const Twine &mnemonic, const Formula &formula) {
  table.add<Lanewise>(mnemonic, formula);
}

void addPacked(Table &table, const Twine &mnemonic, const Formula &formula) {
  table.add<Packed>(mnemonic, formula);
}

} // namespace restep::emulator
