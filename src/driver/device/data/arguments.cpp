#include "driver/device/data/arguments.h"

#include "driver/device/data/npy.h"
#include "support/limits.h"
#include "support/output_file.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::device {
namespace {

constexpr uint64_t maxPadding = 1 << 20;

class Parser {
public:
  explicit Parser(Job &job) : job(job) {}

  Expected<Argument> parse(StringRef word, const std::string &number) {
    if (!word.consume_front_insensitive("struct:"))
      return parseValue(word, number);
    Argument whole;
    size_t largest = 1, count = 0;
    for (StringRef text : llvm::split(word, ',')) {
      Expected<Argument> member = parseValue(text, number + "." + std::to_string(++count));
      TRY(within("member " + std::to_string(count), member.takeError()));
      // As in C, a scalar or pointer is aligned to its size, and the whole to its largest member.
      bool raw = text.starts_with_insensitive("bytes:") || text.starts_with_insensitive("pad:");
      size_t alignment = raw ? 1 : member->bytes.size();
      largest = std::max(largest, alignment);
      whole.bytes.resize(llvm::alignTo(whole.bytes.size(), alignment));
      for (Argument::Pointer pointer : member->pointers)
        whole.pointers.push_back({whole.bytes.size() + pointer.offset, pointer.buffer});
      llvm::append_range(whole.bytes, member->bytes);
    }
    whole.bytes.resize(llvm::alignTo(whole.bytes.size(), largest));
    return whole;
  }

  std::vector<Output> outputs;

private:
  Expected<Argument> parseValue(StringRef word, const std::string &number) {
    auto [prefix, rest] = word.split(':');
    std::string kind = prefix.lower();
    if (std::optional<ElementType> type = ElementType::named(kind)) {
      TRY_ASSIGN(ByteVector bytes, encodeScalar(*type, rest));
      return Argument{std::move(bytes)};
    }
    if (kind == "pad") {
      if (uint64_t size = 0; !rest.getAsInteger(10, size) && size <= maxPadding)
        return Argument{ByteVector(size)};
      return badInput("expected pad:BYTES, with at most {0} bytes", maxPadding);
    }
    if (kind == "out")
      return parseOutput(rest, number);
    if (kind != "in" && kind != "inout" && kind != "bytes")
      return badInput(
          "expected in:, out:, inout:, bytes:, struct:, or a type such as i32: or f32:");

    TRY_ASSIGN(Array array, readArray(rest));
    if (kind == "bytes")
      return Argument{std::move(array.bytes)};
    if (kind == "inout")
      outputs.push_back(
          {number, rest.str(), job.buffers.size(), array.layout, array.layout.has_value()});
    return addBuffer(std::move(array.bytes));
  }

  Expected<Argument> parseOutput(StringRef text, const std::string &number) {
    auto [path, sizeText] = text.rsplit(':');
    std::optional<Layout> layout = Layout::parse(sizeText);
    uint64_t size = layout ? layout->bytes() : 0;
    if (path.empty() || (!layout && sizeText.getAsInteger(10, size)) || size > limits::bufferBytes)
      return badInput("expected out:PATH:BYTES, or a shape and type as in out:PATH:16x64xf32, with "
                      "at most {0} bytes",
                      limits::bufferBytes);
    outputs.push_back({number, path.str(), job.buffers.size(), layout, hasNpyName(path)});
    return addBuffer(ByteVector(size));
  }

  Argument addBuffer(ByteVector contents) {
    job.buffers.push_back(std::move(contents));
    return Argument::pointerTo(job.buffers.size() - 1);
  }

  Job &job;
};

} // namespace

Expected<std::vector<Output>> parseArguments(ArrayRef<std::string> words, Job &job) {
  Parser parser(job);
  for (auto [index, word] : llvm::enumerate(words)) {
    Expected<Argument> argument = parser.parse(word, std::to_string(index + 1));
    TRY(within("argument '" + word + "'", argument.takeError()));
    job.arguments.push_back(std::move(*argument));
  }
  return std::move(parser.outputs);
}

Error writeOutputs(ArrayRef<Output> outputs, const Job &job) {
  std::vector<OutputFile> files;
  for (const Output &output : outputs) {
    Bytes contents = job.buffers[output.buffer];
    ByteVector npy;
    if (output.isNpy) {
      npy = npyHeader(output.layout.value_or(Layout{.shape = {contents.size()}}));
      llvm::append_range(npy, contents);
      contents = npy;
    }
    TRY_ASSIGN(OutputFile file, OutputFile::create(output.path));
    TRY(file.write(Image::viewOf(contents)));
    files.push_back(std::move(file));
  }
  for (OutputFile &file : files)
    TRY(file.commit());
  return Error::success();
}

} // namespace restep::device
