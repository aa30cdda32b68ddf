#include "driver/device/data/expectation.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>

#include <cmath>

namespace restep::device {
namespace {

using enum ElementType::Kind;

constexpr size_t mostShown = 10;

/// Holds every value of every type exactly.
using Number = long double;

/// The elements of an array. A complex one counts as two.
struct Elements {
  Elements(Bytes bytes, ElementType whole)
      : bytes(bytes), type(whole.kind == complex ? ElementType{real, whole.bytes / 2} : whole) {}

  Bytes bytesOf(uint64_t index) const { return bytes.slice(index * type.bytes, type.bytes); }

  Number operator[](uint64_t index) const {
    uint64_t bits = 0;
    std::memcpy(&bits, bytesOf(index).data(), type.bytes);
    if (const llvm::fltSemantics *semantics = type.semantics())
      return llvm::APFloat(*semantics, llvm::APInt(8 * type.bytes, bits)).convertToDouble();
    return type.kind == signedInteger ? Number(llvm::SignExtend64(bits, 8 * type.bytes))
                                      : Number(bits);
  }

  std::string textOf(uint64_t index) const {
    if (type.kind == opaque)
      return "bytes " + llvm::toHex(bytesOf(index).take_front(16), /*LowerCase=*/true);
    // Enough digits to tell neighbouring values apart.
    int digits = !type.semantics() ? 20 : type.bytes == 8 ? 17 : type.bytes == 4 ? 9 : 5;
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format("%.*Lg", digits, (*this)[index]);
    return text;
  }

  Bytes bytes;
  ElementType type;
};

bool isClose(Number got, Number expected, Number allowed) {
  if (!std::isfinite(got) || !std::isfinite(expected))
    return got == expected || (std::isnan(got) && std::isnan(expected));
  return std::abs(got - expected) <= allowed;
}

std::string indexText(ArrayRef<uint64_t> shape, uint64_t flat) {
  std::string text;
  for (uint64_t size : llvm::reverse(shape)) {
    text.insert(0, std::to_string(flat % size) + (text.empty() ? "" : ", "));
    flat /= size;
  }
  return "[" + text + "]";
}

/// Axes of one element do not change the order of any.
std::vector<uint64_t> squeezed(std::vector<uint64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

bool areComparable(const Layout &first, const Layout &second) {
  std::vector<uint64_t> one = squeezed(first.shape), other = squeezed(second.shape);
  bool sameShape = one == other || (std::min(one.size(), other.size()) == 1 &&
                                    first.elements() == second.elements());
  bool anyOpaque = first.type.kind == opaque || second.type.kind == opaque;
  return sameShape && (anyOpaque ? first.type == second.type
                                 : (first.type.kind == complex) == (second.type.kind == complex));
}

} // namespace

Expected<Expectation> Expectation::create(Array expected, uint64_t outputBytes,
                                          std::optional<Layout> output,
                                          std::optional<double> tolerance) {
  if ((!output || !expected.layout) && outputBytes != expected.bytes.size())
    return badInput("the output has {0} bytes, and what is expected has {1}", outputBytes,
                    expected.bytes.size());
  bool typed = output || expected.layout;
  if (!expected.layout)
    expected.layout = output.value_or(Layout{.shape = {outputBytes}});
  if (!output)
    output = expected.layout;
  // An opaque type is how NumPy stores one that it does not know.
  if (ElementType &type = expected.layout->type;
      type.kind == opaque && type.bytes == output->type.bytes)
    type = output->type;

  if (!areComparable(*output, *expected.layout))
    return badInput("the output is {0}, and what is expected is {1}", output->text(),
                    expected.layout->text());
  if (tolerance > 0 && (!typed || output->type.kind == opaque))
    return badInput("a tolerance needs the type of the elements: give the output one, as in "
                    "out:PATH:64xf32, or expect a NumPy file");
  Expectation expectation;
  expectation.output = *output;
  expectation.expected = std::move(expected);
  expectation.tolerance = tolerance.value_or(0);
  return expectation;
}

Differences Expectation::compare(Bytes bytes) const {
  Elements got(bytes, output.type), wanted(expected.bytes, expected.layout->type);
  std::vector<uint64_t> shape =
      output.shape.size() >= expected.layout->shape.size() ? output.shape : expected.layout->shape;
  if (output.type.kind == complex)
    shape.push_back(2);

  Differences found{.elements = bytes.size() / got.type.bytes};
  for (uint64_t index = 0; index < found.elements; ++index) {
    if (got.type == wanted.type && got.bytesOf(index) == wanted.bytesOf(index))
      continue;
    if (got.type.kind != opaque) {
      Number scale = got.type.semantics() ? std::max<Number>(1, std::abs(wanted[index])) : 1;
      if (isClose(got[index], wanted[index], tolerance * scale))
        continue;
    }
    if (found.count++ < mostShown)
      found.first.push_back(llvm::formatv("{0}: got {1}, expected {2}", indexText(shape, index),
                                          got.textOf(index), wanted.textOf(index)));
  }
  return found;
}

} // namespace restep::device
