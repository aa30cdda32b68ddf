#include "frontends/hook/journal.h"

#include "driver/report/json.h"
#include "frontends/common/guest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>

#include <atomic>
#include <chrono>
#include <fcntl.h>
#include <set>
#include <unistd.h>

namespace restep::hook {
namespace {

constexpr StringRef outcomeNames[outcomeCount] = {"rewritten", "safe", "forwarded", "refused"};
constexpr StringRef sourceNames[] = {"rewriter", "memo", "cache"};

std::string lineOf(StringRef event, llvm::function_ref<void(report::Json &)> fields) {
  std::string line;
  llvm::raw_string_ostream out(line);
  report::Json json(out);
  json.object([&] {
    json.attribute("format", "restep-hook");
    json.attribute("version", 1);
    json.attribute("event", event);
    json.attribute("time_ms", std::chrono::system_clock::now().time_since_epoch() /
                                  std::chrono::milliseconds(1));
    json.attribute("pid", getpid());
    json.attribute("program", report::jsonText(program_invocation_short_name));
    fields(json);
  });
  return line + "\n";
}

/// The file is opened for each line, since programs close descriptors that they do not know. One
/// write in append mode keeps the lines of several processes apart.
bool appendTo(const std::string &path, int flags, StringRef line) {
  // A named pipe without a reader must fail, not hang. One that is only full is waited for.
  int descriptor = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | flags, 0666);
  if (descriptor < 0)
    return false;
  bool written =
      fcntl(descriptor, F_SETFL, O_APPEND) == 0 && embed::writeAll(descriptor, asBytes(line));
  return close(descriptor) == 0 && written;
}

} // namespace

void Journal::append(const std::string &line) const {
  static std::atomic_flag warned;
  if (!tally.empty())
    appendTo(tally, 0, line);
  if (!report.empty() && !appendTo(report, O_CREAT, line) && !warned.test_and_set())
    embed::printLine("restep: warning: ", "cannot write " + report + ": " + llvm::sys::StrError());
}

void Journal::recordStart() const {
  append(lineOf("start", [](report::Json &) {}));
}

void Journal::record(const Load &load) const {
  if (report.empty() && tally.empty())
    return;
  append(lineOf("load", [&](report::Json &json) {
    json.attribute("outcome", outcomeNames[static_cast<size_t>(load.outcome)]);
    json.attribute("status", load.status);
    json.attribute("input_bytes", load.inputBytes);
    if (!load.reason.empty())
      json.attribute("reason", report::jsonText(load.reason));
    if (load.object.empty())
      return;
    json.attribute("object", load.object);
    json.attribute("source", sourceNames[static_cast<size_t>(load.source)]);
    json.attribute("output_bytes", load.outputBytes);
    json.attribute("sites", load.sites);
    json.attribute("microseconds", load.microseconds);
  }));
}

Tally Tally::of(StringRef journal) {
  Tally tally;
  std::set<int64_t> processes;
  std::set<std::pair<size_t, std::string>> seen;
  for (StringRef line : llvm::split(journal, '\n')) {
    std::optional<llvm::json::Value> value = llvm::expectedToOptional(llvm::json::parse(line));
    const llvm::json::Object *event = value ? value->getAsObject() : nullptr;
    if (!event)
      continue;
    processes.insert(event->getInteger("pid").value_or(0));
    size_t outcome = llvm::find(outcomeNames, event->getString("outcome")) - outcomeNames;
    if (outcome == outcomeCount)
      continue;
    ++tally.loads;
    tally.failedLoads +=
        static_cast<Outcome>(outcome) != Outcome::refused && event->getInteger("status") != 0;
    std::optional<StringRef> object = event->getString("object");
    tally.objects[outcome] += !object || seen.emplace(outcome, *object).second;
  }
  tally.processes = processes.size();
  return tally;
}

} // namespace restep::hook
