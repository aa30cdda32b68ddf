#include "driver/device/data/array.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/StringExtras.h>

namespace restep::device {
namespace {

using enum ElementType::Kind;
using llvm::APFloat;

constexpr std::pair<StringRef, ElementType> namedTypes[] = {
    {"i8", {signedInteger, 1}},  {"u8", {unsignedInteger, 1}},
    {"i16", {signedInteger, 2}}, {"u16", {unsignedInteger, 2}},
    {"i32", {signedInteger, 4}}, {"u32", {unsignedInteger, 4}},
    {"i64", {signedInteger, 8}}, {"u64", {unsignedInteger, 8}},
    {"f16", {real, 2}},          {"bf16", {brainFloat, 2}},
    {"f32", {real, 4}},          {"f64", {real, 8}},
};

Expected<uint64_t> parseInteger(ElementType type, StringRef text) {
  unsigned bits = 8 * type.bytes, radix = text.contains_insensitive("0x") ? 0 : 10;
  if (type.kind == unsignedInteger) {
    if (uint64_t value = 0; !text.getAsInteger(radix, value) && llvm::isUIntN(bits, value))
      return value;
    return badInput("expected an integer from 0 to {0}", llvm::maxUIntN(bits));
  }
  if (int64_t value = 0; !text.getAsInteger(radix, value) && llvm::isIntN(bits, value))
    return value;
  return badInput("expected an integer from {0} to {1}", llvm::minIntN(bits), llvm::maxIntN(bits));
}

/// APFloat rounds the text once, and strtod takes the spellings that it does not know.
Expected<uint64_t> parseReal(const llvm::fltSemantics &semantics, StringRef text) {
  double wide = 0;
  if (text.empty() || !llvm::to_float(text, wide))
    return badInput("expected a number");
  APFloat value(semantics);
  if (llvm::errorToBool(value.convertFromString(text, APFloat::rmNearestTiesToEven).takeError())) {
    bool inexact = false;
    value = APFloat(wide);
    value.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  }
  return value.bitcastToAPInt().getZExtValue();
}

} // namespace

std::optional<ElementType> ElementType::named(StringRef name) {
  for (auto [spelling, type] : namedTypes)
    if (spelling.equals_insensitive(name))
      return type;
  return std::nullopt;
}

std::string ElementType::name() const {
  for (auto [spelling, type] : namedTypes)
    if (type == *this)
      return spelling.str();
  if (kind == boolean)
    return "bool";
  return (kind == complex ? "complex" : "opaque") + std::to_string(uint64_t{8} * bytes);
}

const llvm::fltSemantics *ElementType::semantics() const {
  if (kind == brainFloat)
    return &APFloat::BFloat();
  if (kind != real)
    return nullptr;
  return bytes == 2   ? &APFloat::IEEEhalf()
         : bytes == 4 ? &APFloat::IEEEsingle()
                      : &APFloat::IEEEdouble();
}

std::optional<Layout> Layout::parse(StringRef text) {
  std::string lower = text.lower();
  auto [sizes, name] = StringRef(lower).rsplit('x');
  std::optional<ElementType> type = ElementType::named(name);
  if (!type)
    return std::nullopt;
  Layout layout{*type};
  for (StringRef size : llvm::split(sizes, 'x'))
    if (layout.shape.size() == maxDimensions || size.getAsInteger(10, layout.shape.emplace_back()))
      return std::nullopt;
  return layout;
}

uint64_t Layout::elements() const {
  uint64_t count = 1;
  for (uint64_t size : shape)
    count = llvm::SaturatingMultiply(count, size);
  return count;
}

uint64_t Layout::bytes() const {
  return llvm::SaturatingMultiply(elements(), uint64_t{type.bytes});
}

std::string Layout::text() const {
  std::string text;
  for (uint64_t size : shape)
    text += std::to_string(size) + "x";
  return text + type.name();
}

Expected<ByteVector> encodeScalar(ElementType type, StringRef text) {
  const llvm::fltSemantics *semantics = type.semantics();
  TRY_ASSIGN(uint64_t bits, semantics ? parseReal(*semantics, text) : parseInteger(type, text));
  ByteVector bytes(type.bytes);
  std::memcpy(bytes.data(), &bits, bytes.size());
  return bytes;
}

} // namespace restep::device
