// The two functions that ROCr calls in a tool library, and the wrappers that they put in its table.

#include "frontends/common/guest.h"
#include "frontends/hook/library/diagnostics.h"
#include "frontends/hook/library/session.h"

namespace restep::hook {
namespace {

/// No session is ever destroyed. Profilers read loaded objects from `atexit`, and a tool that
/// wrapped our wrappers may call them after OnUnload.
struct Installation {
  Session session;
  void *table;
  Installation *previous; ///< Keeps leak checkers content.
  bool active = true;
};

std::mutex installing;
std::atomic<Installation *> current = nullptr;

template <typename Body> hsa::Status guardedCall(Body body) noexcept {
  return embed::guarded(body, [](bool outOfMemory, const char *what) {
    printError(what);
    return outOfMemory ? hsa::Status::outOfResources : hsa::Status::error;
  });
}

/// A plain function that calls `Method` on the current session.
template <auto Method, typename... Args> hsa::Status wrapper(Args... args) {
  return guardedCall([&] { return (current.load()->session.*Method)(args...); });
}

void wrapLoaderTable(Session &session, uint16_t extension, uint16_t major, void *table) {
  if (extension != hsa::loaderExtension || major != hsa::loaderExtensionMajor)
    return;
  void *&slot = hsa::slotOf(table, hsa::ReadFileSlice::offset);
  hsa::ReadFileSlice::Function *ours = wrapper<&Session::readFileSlice>;
  auto *original = reinterpret_cast<hsa::ReadFileSlice::Function *>(slot);
  if (original && original != ours) {
    session.originalReadFileSlice = original;
    slot = reinterpret_cast<void *>(ours);
  }
}

hsa::Status getExtensionTable(uint16_t extension, uint16_t major, size_t bytes, void *table) {
  Session &session = current.load()->session;
  hsa::Status status = session.runtime.call<hsa::GetExtensionTable>(extension, major, bytes, table);
  if (status == hsa::Status::success && bytes >= hsa::ReadFileSlice::offset + sizeof(void *))
    wrapLoaderTable(session, extension, major, table);
  return status;
}

/// The older way to ask, in which the minor version decides how long the table is.
hsa::Status getVersionedTable(uint16_t extension, uint16_t major, uint16_t minor, void *table) {
  Session &session = current.load()->session;
  hsa::Status status = session.runtime.call<hsa::GetVersionedTable>(extension, major, minor, table);
  if (status == hsa::Status::success && minor >= hsa::firstMinorWithFileSlices)
    wrapLoaderTable(session, extension, major, table);
  return status;
}

struct Wrapped {
  size_t offset;
  void *original, *ours;
};

template <typename Entry> Wrapped wrap(const Runtime &runtime, typename Entry::Function *ours) {
  return {Entry::offset, reinterpret_cast<void *>(runtime.original<Entry>()),
          reinterpret_cast<void *>(ours)};
}

std::array<Wrapped, 9> wrappedEntries(const Runtime &runtime) {
  return {wrap<hsa::ReadFile>(runtime, wrapper<&Session::readFile>),
          wrap<hsa::ReadMemory>(runtime, wrapper<&Session::readMemory>),
          wrap<hsa::DestroyReader>(runtime, wrapper<&Session::destroyReader>),
          wrap<hsa::LoadForAgent>(runtime, wrapper<&Session::loadForAgent>),
          wrap<hsa::LoadForProgram>(runtime, wrapper<&Session::loadForProgram>),
          wrap<hsa::LoadCodeObject>(runtime, wrapper<&Session::loadCodeObject>),
          wrap<hsa::DestroyExecutable>(runtime, wrapper<&Session::destroyExecutable>),
          wrap<hsa::GetExtensionTable>(runtime, getExtensionTable),
          wrap<hsa::GetVersionedTable>(runtime, getVersionedTable)};
}

/// An entry that another tool has wrapped since is left to that tool.
void unwrap(void *table, const Runtime &runtime) {
  for (const Wrapped &entry : wrappedEntries(runtime))
    if (void *&slot = hsa::slotOf(table, entry.offset); slot == entry.ours)
      slot = entry.original;
}

bool install(const hsa::ApiTable *api) {
  std::scoped_lock lock(installing);
  Installation *previous = current;
  // Users list the library in HSA_TOOLS_LIB although ROCr has opened it by name.
  if (previous && previous->active)
    return false;
  Settings settings = Settings::fromEnvironment();
  if (!api || !api->core || api->core->bytes < hsa::coreTableBytes) {
    constexpr StringRef reason = "this version of ROCr lacks functions that the hook needs";
    printError(reason.str() + "; nothing is rewritten");
    Journal(settings).recordDisabled(reason);
    return false;
  }
  if (!settings.disabledBy.empty()) {
    Journal(settings).recordDisabled(settings.disabledBy + " turns it off");
    return true;
  }

  void *table = api->core;
  // A tool that outlived us may have put our wrappers back. They must not come to call themselves.
  if (previous)
    unwrap(table, previous->session.runtime);
  auto *installation = new Installation{{api->core, std::move(settings)}, table, previous};
  // The application may still hold the extension table from before it shut the runtime down.
  if (previous)
    installation->session.originalReadFileSlice = previous->session.originalReadFileSlice.load();
  current = installation;
  for (const Wrapped &entry : wrappedEntries(installation->session.runtime))
    hsa::slotOf(table, entry.offset) = entry.ours;
  return true;
}

void uninstall() {
  std::scoped_lock lock(installing);
  Installation *installation = current;
  if (!installation || !std::exchange(installation->active, false))
    return;
  unwrap(installation->table, installation->session.runtime);
  installation->session.close();
}

} // namespace
} // namespace restep::hook

extern "C" __attribute__((visibility("default"))) bool
OnLoad(const restep::hsa::ApiTable *table, uint64_t /*runtimeVersion*/,
       uint64_t /*failedToolCount*/, const char *const * /*failedToolNames*/) {
  using namespace restep;
  using namespace restep::hook;
  return guardedCall([&] { return install(table) ? hsa::Status::success : hsa::Status::error; }) ==
         hsa::Status::success;
}

extern "C" __attribute__((visibility("default"))) void OnUnload() {
  using namespace restep;
  using namespace restep::hook;
  guardedCall([] {
    uninstall();
    return hsa::Status::success;
  });
}
