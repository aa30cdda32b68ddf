#include "compile/toolchain/assemble.h"

#include "compile/toolchain/build.h"
#include "compile/toolchain/tools.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

namespace restep::toolchain {
namespace {

/// A compiler's own .file and .loc would name the source that it read, so they are left out. The
/// first line, a preprocessor's marker, names the text instead.
std::string withOwnLines(StringRef path, StringRef text) {
  std::string result = path.ends_with(".S") ? "#line 1 \"" : "# 1 \"";
  for (char letter : path)
    result += letter == '"' || letter == '\\' || letter == '\n' ? '?' : letter;
  result += "\"\n";
  for (StringRef line : llvm::split(text, '\n')) {
    StringRef first = llvm::getToken(line).first;
    result += (first == ".file" || first == ".loc" ? "" : line.str()) + "\n";
  }
  return result;
}

} // namespace

Expected<std::optional<std::string>> assembleWithLines(StringRef path, Bytes contents) {
  StringRef suffix = llvm::sys::path::extension(path);
  if ((!suffix.equals_insensitive(".s") && !suffix.equals_insensitive(".asm")) ||
      asText(contents).starts_with("\177ELF"))
    return std::nullopt;
  TRY_ASSIGN(MemoryFile text, MemoryFile::create(withOwnLines(path, plainText(asText(contents)))));
  StringRef folder = llvm::sys::path::parent_path(path);
  std::string messages;
  Expected<std::string> object =
      run(Tool::clang,
          {"--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-c", "-gdwarf-4", "-x",
           suffix == ".S" ? "assembler-with-cpp" : "assembler",
           "-I" + (folder.empty() ? "." : folder.str()), "-fno-crash-diagnostics", text.path(),
           "-o", "-"},
          messages);
  if (object)
    return std::move(*object);
  for (StringRef line : llvm::split(messages, '\n')) {
    if (line.contains("error: ")) {
      llvm::consumeError(object.takeError());
      return badInput("it does not assemble for gfx1250: {0}", line);
    }
  }
  return object.takeError();
}

} // namespace restep::toolchain
