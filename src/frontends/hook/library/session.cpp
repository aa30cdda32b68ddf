#include "frontends/hook/library/session.h"

#include "formats/elf/code_object.h"
#include "frontends/hook/library/diagnostics.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <sys/stat.h>

namespace restep::hook {
namespace {

using enum hsa::Status;

constexpr StringRef otherTarget = "the object is not for gfx1250";
constexpr StringRef steppingUnknown = "the runtime does not tell the agent's stepping";

bool isGfx1250(Bytes object) { return object::targetOf(object) == object::Target::gfx1250; }

/// Bytes that the hook never saw may be anything.
bool mayBeGfx1250(const Load &record) { return record.input.empty() || isGfx1250(record.input); }

/// Why gfx1250 code is left as it is for this agent.
StringRef whyNotRewritten(const AgentInfo &agent) {
  if (agent.board == Board::other)
    return "the agent is not a gfx1250";
  if (agent.board == Board::strictA0)
    return "the agent calls itself gfx1250-strict";
  return agent.reportsA0() ? "RESTEP_STEPPING overrides the agent's stepping"
                           : "the agent is not an A0";
}

} // namespace

Session::Session(const hsa::TableVersion *core, Settings given)
    : runtime(core, given.stepping), settings(std::move(given)), journal(settings),
      translator(settings) {
  for (const std::string &warning : settings.warnings)
    printWarning(warning);
  journal.recordStart();
}

void Session::close() {
  translator.close();
  std::scoped_lock lock(mutex);
  readers.clear();
}

/// The application may close the file once it has a reader, so it is mapped now.
std::optional<Session::Contents> Session::contentsOf(int file, uint64_t offset,
                                                     std::optional<uint64_t> size) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !fitsWithin(offset, size.value_or(0), status.st_size))
    return std::nullopt;
  auto buffer = llvm::MemoryBuffer::getOpenFileSlice(file, "", size.value_or(status.st_size),
                                                     static_cast<int64_t>(offset));
  if (!buffer)
    return std::nullopt;
  Bytes bytes = asBytes((*buffer)->getBuffer());
  return Contents{bytes, std::move(*buffer)};
}

/// Handles are reused, so whatever was known about this one is dropped in any case.
void Session::remember(hsa::Reader reader, std::optional<Contents> contents) {
  std::scoped_lock lock(mutex);
  readers.erase(reader);
  if (contents)
    readers.emplace(reader, std::move(*contents));
}

std::optional<Session::Contents> Session::find(hsa::Reader reader) {
  std::scoped_lock lock(mutex);
  auto found = readers.find(reader);
  return found == readers.end() ? std::nullopt : std::optional(found->second);
}

hsa::Status Session::readMemory(const void *data, size_t size, hsa::Reader *reader) {
  hsa::Status status = runtime.call<hsa::ReadMemory>(data, size, reader);
  if (status == success)
    remember(*reader, Contents{{static_cast<const uint8_t *>(data), size}});
  return status;
}

hsa::Status Session::readFile(int file, hsa::Reader *reader) {
  hsa::Status status = runtime.call<hsa::ReadFile>(file, reader);
  if (status == success)
    remember(*reader, contentsOf(file, 0, std::nullopt));
  return status;
}

hsa::Status Session::readFileSlice(int file, size_t offset, size_t size, hsa::Reader *reader) {
  hsa::Status status = originalReadFileSlice.load()(file, offset, size, reader);
  if (status == success)
    remember(*reader, contentsOf(file, offset, size));
  return status;
}

/// Destroys `handle`, and moves its entries from `known` to `forgotten` if that succeeds. They are
/// taken out first: once a handle is destroyed, another thread can be given it.
template <typename Destroy, typename Map>
hsa::Status Session::destroy(typename Map::key_type handle, Map &known, Map &forgotten) {
  std::unique_lock lock(mutex);
  while (auto entry = known.extract(handle))
    forgotten.insert(std::move(entry));
  lock.unlock();
  hsa::Status status = runtime.call<Destroy>(handle);
  if (status != success) {
    lock.lock();
    known.merge(forgotten);
  }
  return status;
}

hsa::Status Session::destroyReader(hsa::Reader reader) {
  Readers forgotten;
  return destroy<hsa::DestroyReader>(reader, readers, forgotten);
}

hsa::Status Session::destroyExecutable(hsa::Executable executable) {
  Replacements forgotten;
  hsa::Status status = destroy<hsa::DestroyExecutable>(executable, replacements, forgotten);
  for (const Replacement &replacement : llvm::make_second_range(forgotten))
    runtime.call<hsa::DestroyReader>(replacement.reader);
  return status;
}

hsa::Status Session::forwarded(Load record, hsa::Status status, StringRef reason) const {
  record.outcome = Outcome::forwarded;
  record.reason = reason;
  record.status = static_cast<uint32_t>(status);
  record.bypassed = status == success && record.agent.reportsA0() && mayBeGfx1250(record);
  journal.record(record);
  return status;
}

hsa::Status Session::refuseLoad(Load record, hsa::Status status, StringRef reason) const {
  printError("refused to load a code object: " + reason.str());
  record.outcome = Outcome::refused;
  record.reason = reason;
  record.status = static_cast<uint32_t>(status);
  journal.record(record);
  return status;
}

hsa::Status Session::loadForAgent(hsa::Executable executable, hsa::Agent agent, hsa::Reader reader,
                                  const char *options, hsa::LoadedObject *loaded) {
  auto load = [&](hsa::Reader from) {
    return runtime.call<hsa::LoadForAgent>(executable, agent, from, options, loaded);
  };
  std::optional<Contents> contents = find(reader);
  Load record{.input = contents ? contents->bytes : Bytes(), .agent = runtime.describe(agent)};
  if (!mayBeGfx1250(record))
    return forwarded(record, load(reader), otherTarget);

  Board board = record.agent.board;
  if (board != Board::other && !settings.errors.empty())
    return refuseLoad(record, error, settings.errors.front());
  if (board == Board::unknown)
    return refuseLoad(record, invalidAgent, steppingUnknown);
  if (board != Board::a0) {
    hsa::Status status = load(reader);
    if (board == Board::strictA0 && status == success && contents && !warnedOfStrict.test_and_set())
      printWarning("a gfx1250-strict agent took gfx1250 code, which was not rewritten; "
                   "set RESTEP_STEPPING=a0 to rewrite it");
    return forwarded(record, status, whyNotRewritten(record.agent));
  }
  if (!contents)
    return refuseLoad(record, invalidReader, "the hook never saw the bytes of its reader");
  return loadOnA0(executable, reader, record, load);
}

hsa::Status Session::loadOnA0(hsa::Executable executable, hsa::Reader reader, Load record,
                              LoadReader load) {
  Bytes object = record.input;
  Cache::Clock::time_point start = Cache::Clock::now();
  Translator::Result result;
  try {
    result = translator.translate(object);
  } catch (const std::bad_alloc &) {
    printSummary(object, nullptr, outOfResources);
    return refuseLoad(record, outOfResources, "out of memory");
  }
  const Translation &translation = *result.translation;
  record.object = llvm::toHex(Bytes(result.key).take_front(16), /*LowerCase=*/true);
  record.source = result.source;
  record.outputBytes = translation.output.size();
  record.sites = translation.sites;
  record.microseconds = (Cache::Clock::now() - start) / std::chrono::microseconds(1);

  hsa::Status status = invalidCodeObject;
  if (translation.failure) {
    record.outcome = Outcome::refused;
    record.reason = translation.failure->forPeople();
    printError("refused to load a code object: " + record.reason);
    if (!settings.dumpFolder.empty() && result.source == Source::rewriter)
      dumpRefused(object, settings.dumpFolder);
  } else if (translation.output.empty()) {
    record.outcome = Outcome::safe;
    status = load(reader);
  } else {
    record.outcome = Outcome::rewritten;
    status = loadReplacement(executable, result.translation, load);
  }

  if (settings.verbose || status != success)
    printSummary(object, &result, status);
  record.status = static_cast<uint32_t>(status);
  journal.record(record);
  return status;
}

/// A reader of our own gives the loaded object a URI that leads a debugger to the rewritten bytes.
hsa::Status Session::loadReplacement(hsa::Executable executable,
                                     const SharedTranslation &translation, LoadReader load) {
  const ByteVector &bytes = translation->output;
  hsa::Reader reader{};
  hsa::Status status = runtime.call<hsa::ReadMemory>(bytes.data(), bytes.size(), &reader);
  if (status != success)
    return status;
  {
    // Held even if the load fails: ROCr may have recorded the object by then.
    std::scoped_lock lock(mutex);
    replacements.emplace(executable, Replacement{reader, translation});
  }
  return load(reader);
}

hsa::Status Session::loadForProgram(hsa::Executable executable, hsa::Reader reader,
                                    const char *options, hsa::LoadedObject *loaded) {
  std::optional<Contents> contents = find(reader);
  Load record{.input = contents ? contents->bytes : Bytes(), .agent = runtime.describeAny()};
  if (mayBeGfx1250(record) && record.agent.mayNeedRewriting())
    return refuseLoad(
        record, incompatibleArguments,
        "hsa_executable_load_program_code_object names no agent, and one may be an A0");
  return forwarded(record, runtime.call<hsa::LoadForProgram>(executable, reader, options, loaded),
                   mayBeGfx1250(record) && record.agent.reportsA0()
                       ? whyNotRewritten(record.agent)
                       : "the object cannot run on an A0 here");
}

hsa::Status Session::loadCodeObject(hsa::Executable executable, hsa::Agent agent,
                                    hsa::CodeObject object, const char *options) {
  // The null agent stands for the whole program.
  bool forProgram = agent == hsa::Agent{};
  Load record{.agent = forProgram ? runtime.describeAny() : runtime.describe(agent)};
  if (record.agent.board == Board::unknown && !forProgram)
    return refuseLoad(record, invalidAgent, steppingUnknown);
  if (record.agent.mayNeedRewriting())
    return refuseLoad(record, incompatibleArguments,
                      "hsa_executable_load_code_object gives no size; use a code object reader");
  return forwarded(record, runtime.call<hsa::LoadCodeObject>(executable, agent, object, options),
                   whyNotRewritten(record.agent));
}

} // namespace restep::hook
