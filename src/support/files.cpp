#include "support/files.h"

#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

namespace restep {

Expected<InputFile> InputFile::open(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false,
                                                   /*RequiresNullTerminator=*/false);
  if (!buffer)
    return within(path, badInput("cannot read: {0}", buffer.getError().message()));
  InputFile file;
  file.contents = asBytes((*buffer)->getBuffer());
  file.owner = std::move(*buffer);
  return file;
}

Error writeFile(StringRef path, const Image &image, unsigned jobs) {
  return llvm::writeToOutput(path, [&](llvm::raw_ostream &out) {
    out << asText(image.toBytes(jobs));
    return Error::success();
  });
}

} // namespace restep
