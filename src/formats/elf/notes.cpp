// Metadata is a MessagePack tree, most of which describes kernel arguments. Building the tree would
// cost more than scanning the code, so it is read as a stream and the rest is stepped over.
#include "formats/elf/notes.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/BinaryFormat/MsgPackReader.h>

#include <algorithm>

namespace restep::object {
namespace {

namespace msgpack = llvm::msgpack;

/// The first bytes of the forms that hold their own length. Each runs up to the next.
constexpr uint8_t fixMap = 0x80, fixArray = 0x90, fixString = 0xa0, nil = 0xc0;

/// Reads values in order. After the first fault it yields only empty ones, so that a caller checks
/// once, at the end.
class Stream {
public:
  explicit Stream(Bytes bytes) : at(bytes.begin()), end(bytes.end()) {}

  const uint8_t *position() const { return at; }

  /// Calls `member` with each key of a map. It consumes the value, or returns false.
  void map(llvm::function_ref<bool(StringRef key)> member) {
    for (size_t left = length(msgpack::Type::Map); left && !fault; --left)
      if (!member(text()))
        skip();
  }

  void array(llvm::function_ref<void()> element) {
    for (size_t left = length(msgpack::Type::Array); left && !fault; --left)
      element();
  }

  /// Empty if the value is not a string.
  StringRef text() {
    // Every key is a short string.
    if (!fault && end - at > nil - fixString && *at >= fixString && *at < nil) {
      StringRef key = asText({at + 1, size_t(*at - fixString)});
      at = key.bytes_end();
      return key;
    }
    msgpack::Object value = whole();
    return value.Kind == msgpack::Type::String ? value.Raw : StringRef();
  }

  uint32_t count() {
    msgpack::Object value = whole();
    bool integer = value.Kind == msgpack::Type::Int || value.Kind == msgpack::Type::UInt;
    if (!integer || value.UInt > UINT32_MAX) {
      fail("a count is not an unsigned 32-bit integer");
      return 0;
    }
    return value.UInt;
  }

  uint32_t count(Bytes &encoded) {
    const uint8_t *first = at;
    uint32_t value = count();
    encoded = Bytes(first, at);
    return value;
  }

  bool flag() {
    msgpack::Object value = whole();
    return value.Kind == msgpack::Type::Boolean && value.Bool;
  }

  void skip() { skip(1); }

  Error finish() const {
    return fault ? badInput("malformed metadata: {0}", fault) : Error::success();
  }

private:
  void fail(const char *why) {
    if (!fault)
      fault = why;
  }

  msgpack::Object next() {
    msgpack::Object value;
    if (fault)
      return value;
    Expected<bool> read = msgpack::Reader(asText({at, end})).read(value);
    if (!read || !*read) {
      llvm::consumeError(read.takeError());
      fail("it is cut short, or is not MessagePack");
      return {};
    }
    // The reader does not tell its position.
    if (value.Kind == msgpack::Type::String || value.Kind == msgpack::Type::Binary)
      at = value.Raw.bytes_end();
    else if (value.Kind == msgpack::Type::Extension)
      at = value.Extension.Bytes.bytes_end();
    else
      at += 1 + payloadBytes(*at);
    return value;
  }

  /// The bytes after the first of a number, or of the header of an array or a map.
  static unsigned payloadBytes(uint8_t first) {
    if (first < 0xca || first > 0xdf)
      return 0;
    if (first <= 0xcb)
      return 4U << (first & 1); // Floats.
    if (first <= 0xd3)
      return 1U << (first & 3); // Integers.
    return 2U << (first & 1);
  }

  static uint64_t childrenOf(const msgpack::Object &value) {
    if (value.Kind == msgpack::Type::Map)
      return 2 * value.Length;
    return value.Kind == msgpack::Type::Array ? value.Length : 0;
  }

  /// The next value, with all that it contains stepped over. Depth costs no stack.
  msgpack::Object whole() {
    msgpack::Object value = next();
    skip(childrenOf(value));
    return value;
  }

  void skip(uint64_t values) {
    for (uint64_t left = skipShort(values); left && !fault;)
      left = skipShort(left - 1 + childrenOf(next()));
  }

  /// Steps over up to `left` values whose first byte tells their size, as that of nearly all does.
  /// Returns how many are left, with the members of those that it entered.
  uint64_t skipShort(uint64_t left) {
    const uint8_t *cursor = at;
    for (; left && end - cursor > nil - fixString && *cursor < nil; --left) {
      uint8_t first = *cursor++;
      if (first >= fixString)
        cursor += first - fixString;
      else if (first >= fixMap)
        left += first >= fixArray ? first - fixArray : 2 * (first - fixMap);
    }
    at = cursor;
    return left;
  }

  size_t length(msgpack::Type kind) {
    msgpack::Object value = next();
    if (value.Kind == kind && value.Length <= size_t(end - at))
      return value.Length;
    if (value.Kind != msgpack::Type::Nil)
      fail(kind == msgpack::Type::Map ? "expected a map" : "expected an array");
    return 0;
  }

  const uint8_t *at, *end;
  const char *fault = nullptr;
};

/// Reads one entry of `amdhsa.kernels`, and returns the symbol of its descriptor.
StringRef readKernel(Stream &stream, KernelMetadata &kernel, std::vector<Bytes> &revisionTags) {
  StringRef symbol;
  const uint8_t *first = stream.position();
  stream.map([&](StringRef key) {
    if (key == ".symbol")
      symbol = stream.text();
    else if (key == ".vgpr_count")
      kernel.vgprs = stream.count(kernel.encodedVgprs);
    else if (key == ".sgpr_count")
      kernel.sgprs = stream.count(kernel.encodedSgprs);
    else if (key == ".private_segment_fixed_size")
      kernel.scratchBytes = stream.count(kernel.encodedScratchBytes);
    else if (key == ".group_segment_fixed_size")
      kernel.ldsBytes = stream.count();
    else if (key == ".kernarg_segment_size")
      kernel.kernargBytes = stream.count();
    else if (key == ".max_flat_workgroup_size")
      kernel.maxWorkgroupSize = stream.count();
    else if (key == ".wavefront_size")
      kernel.wavefrontSize = stream.count();
    else if (key == ".uses_dynamic_stack")
      kernel.dynamicStack = stream.flag();
    else if (key == ".gfx1250_revision") {
      const uint8_t *value = stream.position();
      kernel.revision = stream.text();
      revisionTags.emplace_back(value, stream.position());
    } else
      return false;
    return true;
  });
  kernel.encoded = Bytes(first, stream.position());
  return symbol;
}

} // namespace

Expected<std::vector<Note>> readNotes(const Section &section) {
  std::vector<Note> notes;
  uint64_t alignment = noteAlignment(section);
  for (Bytes rest = section.bytes; !rest.empty();) {
    constexpr uint64_t fixedBytes = sizeof(llvm::ELF::Elf64_Nhdr);
    if (rest.size() < fixedBytes)
      return badInput("a note in section {0} is cut short", section.name);
    auto header = load<llvm::ELF::Elf64_Nhdr>(rest.data());
    uint64_t headerBytes = llvm::alignTo(fixedBytes + header.n_namesz, alignment);
    if (!fitsWithin(headerBytes, header.n_descsz, rest.size()))
      return badInput("a note runs past the end of section {0}", section.name);
    StringRef owner = asText(rest.slice(fixedBytes, header.n_namesz)).rtrim('\0');
    notes.push_back({rest.take_front(headerBytes), rest.slice(headerBytes, header.n_descsz),
                     owner == "AMDGPU" && header.n_type == llvm::ELF::NT_AMDGPU_METADATA});
    uint64_t size = llvm::alignTo(headerBytes + header.n_descsz, alignment);
    rest = rest.drop_front(std::min<uint64_t>(size, rest.size()));
  }
  return notes;
}

Error readMetadata(CodeObject &object) {
  // Local kernels of different input files can share a name. The linker keeps their notes in the
  // order of their descriptors, so each name has a stack with the lowest address on top.
  llvm::DenseMap<StringRef, llvm::SmallVector<Kernel *, 1>> waiting(object.kernels.size());
  for (Kernel &kernel : object.kernels)
    waiting[kernel.name].push_back(&kernel);
  for (auto &[name, kernels] : waiting)
    std::ranges::sort(kernels, std::greater(), &Kernel::descriptorAddress);

  auto readEntry = [&](Stream &stream) {
    KernelMetadata metadata;
    StringRef symbol = readKernel(stream, metadata, object.revisionTags);
    symbol.consume_back(".kd");
    auto found = waiting.find(symbol);
    if (found != waiting.end() && !found->second.empty())
      found->second.pop_back_val()->metadata = metadata;
  };

  for (const Section &section : object.sections) {
    if (section.type != llvm::ELF::SHT_NOTE)
      continue;
    TRY_ASSIGN(std::vector<Note> notes, readNotes(section));
    for (const Note &note : notes) {
      if (!note.isMetadata)
        continue;
      Stream stream(note.contents);
      stream.map([&](StringRef key) {
        if (key == "amdhsa.kernels")
          stream.array([&] { readEntry(stream); });
        return key == "amdhsa.kernels";
      });
      TRY(stream.finish());
    }
  }
  return Error::success();
}

Expected<std::vector<KernelArgument>> argumentsOf(const KernelMetadata &metadata) {
  constexpr size_t maxArguments = 1 << 16;
  std::vector<KernelArgument> arguments;
  Stream stream(metadata.encoded);
  auto readArgument = [&] {
    if (arguments.size() > maxArguments)
      return stream.skip();
    KernelArgument &argument = arguments.emplace_back();
    stream.map([&](StringRef key) {
      if (key == ".name")
        argument.name = stream.text();
      else if (key == ".value_kind")
        argument.valueKind = stream.text();
      else if (key == ".type_name")
        argument.typeName = stream.text();
      else if (key == ".offset")
        argument.offset = stream.count();
      else if (key == ".size")
        argument.size = stream.count();
      else if (key == ".pointee_align")
        argument.pointeeAlignment = stream.count();
      else
        return false;
      return true;
    });
  };
  stream.map([&](StringRef key) {
    if (key == ".args")
      stream.array(readArgument);
    return key == ".args";
  });
  TRY(stream.finish());
  if (arguments.size() > maxArguments)
    return badInput("a kernel has more than {0} arguments", maxArguments);
  return arguments;
}

} // namespace restep::object
