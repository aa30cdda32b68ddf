#include "frontends/hook/installation.h"

#include "frontends/common/environment.h"
#include "frontends/hook/settings.h"
#include "support/input_file.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

namespace restep::hook {
namespace {

namespace fs = llvm::sys::fs;
using Folders = std::vector<std::string>;
using enum Candidate::Route;

constexpr StringRef comgrRewriteName = "amd_comgr_hotswap_rewrite";

std::vector<std::string> filesIn(const std::string &folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    paths.push_back(file->path());
  llvm::sort(paths);
  return paths;
}

std::vector<std::string> partsOf(StringRef text, StringRef separators) {
  llvm::SmallVector<StringRef> parts;
  llvm::SplitString(text, parts, separators);
  return {parts.begin(), parts.end()};
}

/// Reads to the end, since the files of sysfs do not know their size.
std::vector<std::string> linesOf(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFileAsStream(path);
  return partsOf(buffer ? (*buffer)->getBuffer() : "", "\n");
}

std::optional<Gpu> gpuAt(const std::string &node) {
  llvm::StringMap<uint64_t> properties;
  for (const std::string &line : linesOf(node + "/properties")) {
    auto [name, text] = StringRef(line).split(' ');
    if (uint64_t value = 0; !text.getAsInteger(10, value))
      properties[name] = value;
  }
  Gpu gpu;
  uint64_t version = properties.lookup("gfx_target_version"); // 120500 is gfx1250; a CPU has 0.
  if (version == 0 || llvm::sys::path::filename(node).getAsInteger(10, gpu.node))
    return std::nullopt;
  gpu.processor =
      llvm::formatv("gfx{0}{1:x-}{2:x-}", version / 10000, version / 100 % 100, version % 100);
  // ROCr answers HSA_AMD_AGENT_INFO_ASIC_REVISION from these bits.
  if (properties.contains("capability"))
    gpu.revision = properties["capability"] >> 22 & 15;
  return gpu;
}

/// Where the dynamic linker looks for a bare name, leaving aside a program's own run path.
Folders searchPath() {
  Folders folders = partsOf(embed::variable("LD_LIBRARY_PATH"), ":;");
  for (const std::string &file : filesIn("/etc/ld.so.conf.d"))
    for (const std::string &line : linesOf(file))
      if (line.starts_with("/"))
        folders.push_back(line);
  llvm::append_values(folders, "/usr/lib64", "/usr/lib");
  return folders;
}

std::optional<std::string> findIn(const Folders &folders, ArrayRef<const char *> names) {
  for (const std::string &folder : folders)
    for (const char *name : names)
      if (std::string path = folder + "/" + name; fs::is_regular_file(path))
        return path;
  return std::nullopt;
}

/// A library shows what it can do by the names of the files and variables that it mentions.
bool mentions(const InputFile &library, StringRef text) {
  return asText(library.bytes()).contains(text);
}

Candidate candidate(Candidate::Route route, Folders folders, ArrayRef<const char *> names) {
  llvm::append_range(folders, searchPath());
  std::optional<std::string> path =
      StringRef(names[0]).contains('/') ? names[0] : findIn(folders, names);
  std::optional<InputFile> library =
      path ? llvm::expectedToOptional(InputFile::open(*path)) : std::nullopt;
  if (!library)
    return {route, Candidate::Kind::missing, names[0]};
  bool ours = mentions(*library, route == comgr ? "RESTEP_COMGR_LIBRARY" : tallyVariable);
  return {route, ours ? Candidate::Kind::restep : Candidate::Kind::foreign, *path,
          /*blockedBy=*/"",
          ours ||
              (route == comgr ? mentions(*library, comgrRewriteName) : isNamedAsTranslator(*path))};
}

/// Finds whether this ROCr takes one of its own two routes. HSA_HOTSWAP_ENABLE chooses between them
/// in a ROCr that has both, and asks for the only one in a later ROCr.
void applySwitches(Candidate &found, const InputFile &rocr) {
  bool knowsEnable = mentions(rocr, rocrEnableVariable);
  bool hasBoth = mentions(rocr, rocrLibraryName) && mentions(rocr, comgrRewriteName);
  std::string chosen = embed::variable(rocrEnableVariable);
  std::string needed = hasBoth && found.route == byName ? "2" : "1";
  if (isSwitchedOn(rocrDisableVariable) && (!knowsEnable || mentions(rocr, rocrDisableVariable))) {
    found.blockedBy = "HSA_HOTSWAP_DISABLE turns it off";
  } else if (knowsEnable && (hasBoth ? chosen != needed : !isSwitchedOn(rocrEnableVariable))) {
    found.mayBeDefault = hasBoth && chosen != "1" && chosen != "2";
    found.blockedBy = llvm::formatv("this ROCr {0} it only with HSA_HOTSWAP_ENABLE={1}",
                                    found.mayBeDefault ? "is sure to open" : "opens", needed);
  }
}

bool profilerCanHideTools(const InputFile &rocr) {
  return mentions(rocr, "HSA_TOOLS_DISABLE_REGISTER") &&
         embed::variable("HSA_TOOLS_ROCPROFILER_V1_TOOLS") != "1" &&
         embed::variable("HSA_TOOLS_DISABLE_REGISTER") != "1";
}

} // namespace

std::vector<Gpu> findGpus(const std::string &sysfs) {
  std::vector<Gpu> gpus;
  for (const std::string &node : filesIn(sysfs + "/class/kfd/kfd/topology/nodes"))
    if (std::optional<Gpu> gpu = gpuAt(node))
      gpus.push_back(std::move(*gpu));
  std::ranges::sort(gpus, {}, &Gpu::node);
  return gpus;
}

std::optional<std::string> findRocr() {
  Folders folders = searchPath();
  if (std::string root = embed::variable("ROCM_PATH"); !root.empty())
    folders.push_back(root + "/lib");
  folders.emplace_back("/opt/rocm/lib");
  return findIn(folders, {"libhsa-runtime64.so.1", "libhsa-runtime64.so"});
}

std::vector<std::string> listedTools() { return partsOf(embed::variable("HSA_TOOLS_LIB"), " "); }

bool isNamedAsTranslator(StringRef path) {
  return llvm::sys::path::filename(path).contains("hotswap");
}

Expected<std::vector<Candidate>> findCandidates(const std::optional<std::string> &rocr) {
  std::vector<Candidate> candidates;
  bool toolsHidden = false;
  if (rocr) {
    TRY_ASSIGN(InputFile library, InputFile::open(*rocr));
    std::string beside = llvm::sys::path::parent_path(*rocr).str();
    if (beside.empty())
      beside = ".";
    if (mentions(library, rocrLibraryName))
      candidates.push_back(candidate(byName, {beside}, {rocrLibraryName}));
    if (mentions(library, comgrRewriteName))
      candidates.push_back(candidate(comgr, {beside, beside + "/../lib", beside + "/../lib64"},
                                     {"libamd_comgr.so.3", "libamd_comgr.so"}));
    for (Candidate &found : candidates)
      applySwitches(found, library);
    toolsHidden = profilerCanHideTools(library);
  }
  for (const std::string &name : listedTools()) {
    candidates.push_back(candidate(toolsList, {}, {name.c_str()}));
    if (toolsHidden)
      candidates.back().blockedBy = "ROCr skips HSA_TOOLS_LIB once a profiler registers; set "
                                    "HSA_TOOLS_ROCPROFILER_V1_TOOLS=1";
  }
  if (std::string variable = Settings::fromEnvironment().disabledBy; !variable.empty())
    for (Candidate &found : candidates)
      if (found.route != comgr && found.kind == Candidate::Kind::restep)
        found.blockedBy = variable + " turns it off";
  return candidates;
}

} // namespace restep::hook
