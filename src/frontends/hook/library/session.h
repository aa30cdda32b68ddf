// The hook's state from one hsa_init to its hsa_shut_down, and the calls that it wraps.
//
// A load names only a reader, which is opaque, so the bytes behind each reader are noted when it is
// made. ROCr, debuggers and profilers keep pointers into whatever was loaded, so rewritten bytes
// live until their executable is destroyed.
#pragma once

#include "frontends/hook/library/translator.h"

#include <atomic>

namespace restep::hook {

class Session {
public:
  Session(const hsa::TableVersion *core, Settings settings);

  hsa::Status readMemory(const void *data, size_t size, hsa::Reader *reader);
  hsa::Status readFile(int file, hsa::Reader *reader);
  hsa::Status readFileSlice(int file, size_t offset, size_t size, hsa::Reader *reader);
  hsa::Status destroyReader(hsa::Reader reader);

  hsa::Status loadForAgent(hsa::Executable executable, hsa::Agent agent, hsa::Reader reader,
                           const char *options, hsa::LoadedObject *loaded);
  hsa::Status loadForProgram(hsa::Executable executable, hsa::Reader reader, const char *options,
                             hsa::LoadedObject *loaded);
  hsa::Status loadCodeObject(hsa::Executable executable, hsa::Agent agent, hsa::CodeObject object,
                             const char *options);
  hsa::Status destroyExecutable(hsa::Executable executable);

  /// Frees everything but the bytes of executables that still exist.
  void close();

  const Runtime runtime;
  /// The loader extension's original, once someone has asked for its table.
  std::atomic<hsa::ReadFileSlice::Function *> originalReadFileSlice = nullptr;

private:
  struct Contents {
    Bytes bytes;
    std::shared_ptr<const void> owner; ///< Null for the application's own memory.
  };
  struct Replacement {
    hsa::Reader reader;
    SharedTranslation translation;
  };
  using Readers = std::map<hsa::Reader, Contents>;
  using Replacements = std::multimap<hsa::Executable, Replacement>;
  using LoadReader = llvm::function_ref<hsa::Status(hsa::Reader)>;

  static std::optional<Contents> contentsOf(int file, uint64_t offset,
                                            std::optional<uint64_t> size);
  void remember(hsa::Reader reader, std::optional<Contents> contents);
  std::optional<Contents> find(hsa::Reader reader);
  template <typename Destroy, typename Map>
  hsa::Status destroy(typename Map::key_type handle, Map &known, Map &forgotten);

  hsa::Status loadOnA0(hsa::Executable executable, hsa::Reader reader, Load record,
                       LoadReader load);
  hsa::Status loadReplacement(hsa::Executable executable, const SharedTranslation &translation,
                              LoadReader load);
  hsa::Status forwarded(Load record, hsa::Status status, StringRef reason) const;
  hsa::Status refuseLoad(Load record, hsa::Status status, StringRef reason) const;

  const Settings settings;
  const Journal journal;
  Translator translator;
  std::atomic_flag warnedOfStrict;

  std::mutex mutex;
  Readers readers;
  Replacements replacements;
};

} // namespace restep::hook
