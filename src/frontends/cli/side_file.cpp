#include "frontends/cli/side_file.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

namespace restep::cli {
namespace {

namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

bool isSamePlace(StringRef first, StringRef second) {
  return first == second || fs::equivalent(first, second) ||
         (isStandardOutput(first) && isStandardOutput(second)) ||
         (filename(first) == filename(second) && fs::equivalent(folderOf(first), folderOf(second)));
}

} // namespace

Expected<std::optional<OutputFile>> createSideFile(StringRef option, StringRef path,
                                                   ArrayRef<std::string> taken) {
  if (path.empty())
    return std::nullopt;
  for (const std::string &other : taken)
    if (isSamePlace(path, other))
      return badInput("{0} needs a file of its own, and '{1}' is taken", option, path);
  return OutputFile::create(path);
}

Error writeText(OutputFile &file, llvm::function_ref<void(llvm::raw_ostream &)> write) {
  std::string text;
  llvm::raw_string_ostream out(text);
  write(out);
  TRY(file.write(Image::viewOf(asBytes(text))));
  return file.commit();
}

} // namespace restep::cli
