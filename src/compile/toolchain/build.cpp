#include "compile/toolchain/build.h"

#include "compile/toolchain/tools.h"
#include "compile/toolchain/work_items.h"
#include "support/input_file.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>

namespace restep::toolchain {
namespace {

using Arguments = std::vector<std::string>;

bool isBitcode(StringRef contents) {
  return contents.starts_with("BC\xC0\xDE") || contents.starts_with("\xDE\xC0\x17\x0B");
}

Expected<std::string> languageOf(StringRef path, StringRef contents) {
  StringRef suffix = llvm::sys::path::extension(path);
  if (isBitcode(contents))
    return "llvm";
  if (suffix == ".S") // The one suffix whose case has a meaning.
    return "asm-cpp";
  const char *language = llvm::StringSwitch<const char *>(suffix)
                             .CasesLower({".ll", ".bc"}, "llvm")
                             .CasesLower({".s", ".asm"}, "asm")
                             .CaseLower(".cl", "opencl")
                             .CasesLower({".hip", ".cu", ".cpp"}, "hip")
                             .Default(nullptr);
  if (!language)
    return badInput(
        "its language is unknown: name it .ll, .bc, .s, .cl or .hip, or give --language");
  return language;
}

void replaceAll(std::string &text, StringRef from, StringRef to) {
  llvm::SmallVector<StringRef> parts;
  StringRef(text).split(parts, from);
  text = llvm::join(parts, to);
}

/// Some of clang's flags are options for LLVM itself, which the passes that run later must see.
struct SortedFlags {
  Arguments forLlvm, forClangOnly;
  unsigned dwarfVersion = 0; ///< For the assembler.
};

SortedFlags sortFlags(ArrayRef<std::string> flags, bool forAssembly) {
  SortedFlags sorted;
  while (!flags.empty()) {
    StringRef flag = flags.consume_front();
    if (flag == "-mllvm" && !flags.empty() && flags.front() != "-Xclang")
      sorted.forLlvm.push_back(flags.consume_front());
    else if (flag.consume_front("-mllvm="))
      sorted.forLlvm.push_back(flag.str());
    else if (forAssembly && llvm::Regex("^-g(dwarf(-[2-5])?|gdb|lldb|[0-3])?$").match(flag))
      sorted.dwarfVersion = flag == "-g0"                    ? 0
                            : flag.consume_front("-gdwarf-") ? flag.front() - '0'
                                                             : 5;
    else
      sorted.forClangOnly.push_back(flag.str());
  }
  return sorted;
}

} // namespace

std::string plainText(StringRef contents) {
  std::string text;
  ArrayRef<char> raw(contents.data(), contents.size());
  if (!llvm::hasUTF16ByteOrderMark(raw) || !llvm::convertUTF16ToUTF8String(raw, text)) {
    contents.consume_front("\xEF\xBB\xBF");
    text = contents;
  }
  replaceAll(text, "\r\n", "\n");
  if (!StringRef(text).ends_with("\n"))
    text += '\n';
  return text;
}

Error Build::prepare() {
  TRY_ASSIGN(InputFile file, InputFile::open(request.path));
  StringRef contents = asText(file.bytes());
  if (contents.starts_with("\x7f"
                           "ELF"))
    return within(request.path, badInput("it is compiled already; did you mean 'restep rewrite'?"));
  if (request.language.empty()) {
    Expected<std::string> language = languageOf(request.path, contents);
    if (!language)
      return within(request.path, language.takeError());
    request.language = *language;
  }
  prepared = source = isBitcode(contents) ? contents.str() : plainText(contents);
  if (StringRef(source).trim().empty())
    messages += request.path + ": warning: the file is empty\n";
  if (!hasFrontEnd() && request.language != "asm-cpp") {
    for (const std::string &flag : sortFlags(request.clangFlags, isAssembly()).forClangOnly)
      messages += llvm::formatv(
          "{0}: warning: '{1}' is ignored, as clang does not read this file\n", request.path, flag);
    return Error::success();
  }

  std::string earlier = messages;
  TRY(runClang(request.explain));
  if (!lacksWorkItemFunctions())
    return Error::success();
  messages = earlier;
  TRY_ASSIGN(MemoryFile text, MemoryFile::create(workItemSource));
  Arguments arguments = languageFlags();
  llvm::append_values(arguments, text.path(), "-o", "-");
  TRY_ASSIGN(library, run(Tool::clang, arguments, messages));
  return runClang(request.explain);
}

bool Build::lacksWorkItemFunctions() const {
  bool linksOwn = llvm::any_of(request.clangFlags, [](StringRef flag) {
    return flag.starts_with("-mlink-") || flag == "-mcode-object-version=4";
  });
  StringRef triple = request.target.triple;
  return request.language == "opencl" && !usesRocm() && !linksOwn &&
         (triple.empty() || triple.contains("amdhsa")) &&
         llvm::any_of(workItemSymbols,
                      [&](StringRef name) { return StringRef(prepared).contains(name); });
}

bool Build::usesRocm() const {
  return isRocmInstalled() || llvm::any_of(request.clangFlags, [](StringRef flag) {
           return flag.starts_with("--rocm-") || flag.starts_with("--hip-device-lib");
         });
}

Arguments Build::languageFlags() const {
  const Target &target = request.target;
  Arguments flags;
  if (request.language == "hip") {
    flags = {"-x", "hip", "--offload-arch=" + target.id, "--offload-device-only",
             "--no-gpu-bundle-output"};
    // Without HIP's headers, these are enough to write a kernel.
    if (!usesRocm()) {
      flags.emplace_back("-nogpuinc");
      for (const char *word : {"global", "device", "host", "shared", "constant"})
        flags.push_back(llvm::formatv("-D__{0}__=__attribute__(({0}))", word));
    }
  } else {
    flags = {"-x", hasFrontEnd() ? "cl" : "assembler-with-cpp", "-mcpu=" + target.id,
             "--target=" + (target.triple.empty() ? "amdgcn-amd-amdhsa" : target.triple)};
  }
  if (!hasFrontEnd()) {
    llvm::append_values(flags, "-E", "-nogpulib");
    return flags;
  }
  if (!usesRocm())
    flags.emplace_back("-nogpulib");
  // Use lists steer the optimiser, so keeping their order keeps the code that clang would make.
  llvm::append_values(flags, "-c", "-emit-llvm", "-O" + std::to_string(request.level), "-Xclang",
                      "-disable-llvm-passes", "-Xclang", "-emit-llvm-uselists",
                      "-fno-discard-value-names");
  for (const std::string &feature : target.features) {
    if (feature == "+wavefrontsize64")
      flags.emplace_back("-mwavefrontsize64");
    else
      llvm::append_values(flags, "-Xclang", "-target-feature", "-Xclang", feature);
  }
  return flags;
}

Error Build::runClang(bool locations) {
  Arguments arguments = languageFlags();
  llvm::append_values(arguments, "-fno-crash-diagnostics", "-Wno-unused-command-line-argument");
  if (locations) // Asking for remarks makes clang record lines, without emitting DWARF.
    arguments.emplace_back("-Rpass=restep");
  for (const std::string &folder : request.includeFolders)
    llvm::append_values(arguments, "-I", folder);
  for (const std::string &macro : request.macros)
    llvm::append_values(arguments, "-D", macro);
  llvm::append_range(arguments, request.clangFlags);
  TRY_ASSIGN(MemoryFile bitcode, MemoryFile::create(library));
  if (!library.empty())
    llvm::append_values(arguments, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", bitcode.path());

  // clang finds headers beside the file, but reads the text that we have decoded.
  TRY_ASSIGN(MemoryFile text, MemoryFile::create(source));
  std::string path = request.path;
  if (path == "-" || !llvm::sys::fs::is_regular_file(path))
    path = text.path();
  else if (path.starts_with('-') || path.starts_with('@'))
    path.insert(0, "./");
  if (path != text.path() && path.find(';') == std::string::npos)
    llvm::append_values(arguments, "-Xclang", "-remap-file", "-Xclang", path + ";" + text.path());
  llvm::append_values(arguments, path, "-o", "-");

  Expected<std::string> output = run(Tool::clang, arguments, messages);
  replaceAll(messages, text.path(), request.path);
  if (!output)
    return within(request.path, output.takeError());
  if (output->empty())
    return within(request.path, badInput("clang made no code; check the flags after --"));
  prepared = std::move(*output);
  return Error::success();
}

Expected<std::string> Build::runCompiler(Arguments arguments, std::string &said,
                                         bool *crashed) const {
  TRY_ASSIGN(MemoryFile input, MemoryFile::create(prepared));
  const Target &target = request.target;
  llvm::append_values(arguments, input.path(), "--restep-name=" + request.path,
                      "--restep-gpu=" + target.processor, "--restep-triple=" + target.triple,
                      "--restep-features=" + llvm::join(target.features, ","),
                      "--restep-level=" + std::to_string(request.level));
  SortedFlags flags = sortFlags(request.clangFlags, isAssembly());
  if (isAssembly())
    llvm::append_values(arguments, "--restep-assemble",
                        "--restep-dwarf=" + std::to_string(flags.dwarfVersion));
  for (const std::string &folder : request.includeFolders)
    arguments.push_back("--restep-include=" + folder);
  arguments.push_back("--restep-include=" + llvm::sys::path::parent_path(request.path).str());
  if (request.language == "asm")
    for (const std::string &macro : request.macros)
      arguments.push_back("--restep-define=" + macro);
  // A HIP file is a whole program unless it is to be linked with others.
  if (request.language == "hip" && !llvm::is_contained(request.clangFlags, "-fgpu-rdc"))
    arguments.emplace_back("--amdgpu-internalize-symbols");
  llvm::append_range(arguments, flags.forLlvm);

  Expected<std::string> output = run(Tool::compiler, arguments, said, crashed);
  if (!output)
    return within(request.path, output.takeError());
  return output;
}

/// A crash does not tell whose code caused it, so each is then tried alone.
Expected<std::string> Build::tryCandidates(StringRef emit, std::string &said) {
  // What the user has placed is not judged, nor is the bare effect of the passes on the IR.
  bool judged = request.place == "auto" && (request.level > 0 || emit != "llvm");
  Arguments order = judged ? Arguments{"both", "clang", "ours"} : Arguments{"ours", "clang"};
  std::string firstFailure;
  for (StringRef candidates : order) {
    TRY_ASSIGN(MemoryFile remarks, MemoryFile::create());
    bool crashed = false;
    said.clear();
    Expected<std::string> output = runCompiler(
        {"--restep-emit=" + emit.str(), "--restep-place=" + request.place,
         "--restep-remarks=" + remarks.path(), "--restep-candidates=" + candidates.str()},
        said, &crashed);
    if (crashed && !isAssembly() && candidates != order.back()) {
      std::string cause = takeFailure(output.takeError()).cause;
      if (firstFailure.empty())
        firstFailure = said.empty() ? cause : StringRef(said).trim().split('\n').first.str();
      continue;
    }
    if (!output)
      return output;
    TRY_ASSIGN(explanation, remarks.read());
    if (candidates == "clang") {
      std::string line = "clang's result is kept, as ours crashes: " + firstFailure + "\n";
      explanation += line;
      said += judged ? "" : request.path + ": warning: " + line;
    }
    return output;
  }
  llvm_unreachable("the last candidate ends the loop");
}

Expected<std::string> Build::compile(StringRef emit) {
  if (emit == "llvm" && isAssembly())
    return within(request.path, badInput("assembly cannot be turned into LLVM IR"));
  std::string said;
  Expected<std::string> output = tryCandidates(emit, said);
  if (!output && hasFrontEnd() && !request.explain) {
    // Lines cost time, so they are recorded only now that there is an error to place.
    std::string earlier = messages;
    llvm::consumeError(runClang(true));
    messages = earlier;
    llvm::consumeError(tryCandidates(emit, said).takeError());
  }
  messages += said;
  return output;
}

Expected<std::string> Build::compileStock() {
  std::string said;
  Expected<std::string> output = runCompiler({"--restep-candidates=stock"}, said);
  if (!output && !said.empty()) {
    llvm::consumeError(output.takeError());
    return badInput("{0}", StringRef(said).split('\n').first);
  }
  return output;
}

Expected<std::string> Build::link(StringRef object) {
  TRY_ASSIGN(MemoryFile input, MemoryFile::create(object));
  std::string said;
  Expected<std::string> output = run(
      Tool::linker, {"-shared", "--no-undefined", "--threads=1", input.path(), "-o", "-"}, said);
  replaceAll(said, input.path(), request.path);
  messages += said;
  if (output)
    return output;
  if (hasFrontEnd() && !usesRocm() && StringRef(said).contains("undefined"))
    messages +=
        "note: most built-in functions come from ROCm's device libraries, which were not found; "
        "set ROCM_PATH, or give -- --rocm-device-lib-path=FOLDER\n";
  return within(request.path, output.takeError());
}

} // namespace restep::toolchain
