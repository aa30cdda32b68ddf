#include "driver/device/data/npy.h"

#include "support/input_file.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::device {
namespace {

using enum ElementType::Kind;

constexpr StringRef magic = "\x93NUMPY";

struct Header {
  Layout layout;
  bool bigEndian = false, columnMajor = false;
};

/// Reads the few kinds of Python literal that a header holds.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  Expected<Header> parse() {
    unsigned keysSeen = 0;
    if (!take("{"))
      return malformed();
    while (!take("}")) {
      StringRef key = quoted();
      if (!take(":"))
        return malformed();
      if (key == "descr") {
        TRY(readType());
        keysSeen |= 1;
      } else if (key == "fortran_order") {
        header.columnMajor = take("True");
        if (!header.columnMajor && !take("False"))
          return malformed();
        keysSeen |= 2;
      } else if (key == "shape" && readShape()) {
        keysSeen |= 4;
      } else {
        return malformed();
      }
      take(",");
    }
    if (keysSeen != 7)
      return malformed();
    return header;
  }

private:
  static Error malformed() { return badInput("its NumPy header is malformed"); }

  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  StringRef quoted() {
    StringRef text;
    for (StringRef quote : {"'", "\""})
      if (text.empty() && take(quote))
        std::tie(text, rest) = rest.split(quote);
    return text;
  }

  bool readShape() {
    std::vector<uint64_t> &shape = header.layout.shape;
    shape.clear();
    if (!take("("))
      return false;
    while (!take(")")) {
      if (shape.size() == Layout::maxDimensions || rest.consumeInteger(10, shape.emplace_back()))
        return false;
      take("L"); // As Python 2 wrote it.
      take(",");
    }
    return true;
  }

  Error readType() {
    if (take("["))
      return badInput("a structured array cannot be read; save array.view(numpy.uint8) instead");
    StringRef whole = quoted(), text = whole.ltrim("<>|=");
    header.bigEndian = whole.starts_with(">");
    ElementType &type = header.layout.type;
    if (!text.empty() && !text.drop_front().getAsInteger(10, type.bytes)) {
      type.kind = static_cast<ElementType::Kind>(text.front());
      // ml_dtypes saves float8_e5m2 as a float of one byte, and its other types as opaque.
      if (type == ElementType{real, 1})
        type.kind = opaque;
      bool plain = type.kind != brainFloat && ElementType::named(type.name());
      if (plain || type == ElementType{boolean, 1} || type == ElementType{complex, 8} ||
          type == ElementType{complex, 16} || (type.kind == opaque && type.bytes))
        return Error::success();
    }
    return badInput("NumPy's type '{0}' holds no numbers that a kernel can read", whole);
  }

  StringRef rest;
  Header header;
};

ByteVector transposed(Bytes columnMajor, const Layout &layout) {
  size_t size = layout.type.bytes, rank = layout.shape.size();
  std::vector<uint64_t> strides(rank, size), index(rank);
  for (size_t axis = 1; axis < rank; ++axis)
    strides[axis] = strides[axis - 1] * layout.shape[axis - 1];
  ByteVector rowMajor(columnMajor.size());
  for (uint64_t to = 0, from = 0; to < rowMajor.size(); to += size) {
    std::memcpy(&rowMajor[to], &columnMajor[from], size);
    for (size_t axis = rank; axis--;) {
      from += strides[axis];
      if (++index[axis] < layout.shape[axis])
        break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return rowMajor;
}

} // namespace

bool hasNpyName(StringRef path) { return path.ends_with_insensitive(".npy"); }

Expected<Array> decodeNpy(Bytes file) {
  constexpr size_t lengthAt = 8;
  if (file.size() < lengthAt + 4)
    return badInput("its NumPy header is cut short");
  unsigned version = file[magic.size()];
  if (version < 1 || version > 3)
    return badInput("version {0} of NumPy's format is not known", version);
  size_t start = lengthAt + (version == 1 ? 2 : 4);
  size_t length = version == 1 ? load<uint16_t>(&file[lengthAt]) : load<uint32_t>(&file[lengthAt]);
  if (!fitsWithin(start, length, file.size()))
    return badInput("its NumPy header is cut short");
  TRY_ASSIGN(Header header, HeaderParser(asText(file.slice(start, length))).parse());

  const Layout &layout = header.layout;
  Bytes data = file.drop_front(start + length);
  if (data.size() != layout.bytes())
    return badInput("an array of {0} takes {1} bytes, but the file holds {2}", layout.text(),
                    layout.bytes(), data.size());
  Array array{header.columnMajor ? transposed(data, layout) : data.vec(), layout};
  if (header.bigEndian && layout.type.kind != opaque) {
    size_t width = layout.type.bytes / (layout.type.kind == complex ? 2 : 1);
    for (size_t at = 0; at < array.bytes.size(); at += width)
      std::reverse(&array.bytes[at], &array.bytes[at] + width);
  }
  return array;
}

ByteVector npyHeader(const Layout &layout) {
  // NumPy has no bf16, and ml_dtypes stores it as opaque.
  ElementType::Kind kind = layout.type.kind == brainFloat ? opaque : layout.type.kind;
  std::string shape;
  for (uint64_t size : layout.shape)
    shape += (shape.empty() ? "" : ", ") + std::to_string(size);
  std::string text =
      llvm::formatv("{{'descr': '{0}{1}{2}', 'fortran_order': False, 'shape': ({3}{4}), }",
                    layout.type.bytes == 1 || kind == opaque ? '|' : '<', static_cast<char>(kind),
                    layout.type.bytes, shape, layout.shape.size() == 1 ? "," : "");
  constexpr size_t start = 10, alignment = 64;
  text.resize(llvm::alignTo(start + text.size() + 1, alignment) - start, ' ');
  text.back() = '\n';

  ByteVector header = asBytes(magic).vec();
  llvm::append_values(header, 1, 0, text.size() & 0xFF, text.size() >> 8);
  llvm::append_range(header, text);
  return header;
}

Expected<Array> readArray(StringRef path) {
  TRY_ASSIGN(InputFile input, InputFile::open(path));
  Bytes file = input.bytes();
  if (asText(file).starts_with(magic)) {
    Expected<Array> array = decodeNpy(file);
    TRY(within(displayPath(path), array.takeError()));
    return array;
  }
  if (hasNpyName(path))
    return badInput("{0} is named as a NumPy file, but has no NumPy header; rename it to pass its "
                    "bytes as they are",
                    path);
  if (path.ends_with_insensitive(".npz"))
    return badInput("{0} is an archive of arrays; save each with numpy.save", path);
  return Array{file.vec()};
}

} // namespace restep::device
