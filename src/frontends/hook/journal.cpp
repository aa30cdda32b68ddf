#include "frontends/hook/journal.h"

#include "driver/report/json.h"
#include "frontends/common/guest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/SHA256.h>

#include <atomic>
#include <chrono>
#include <fcntl.h>
#include <set>
#include <sys/utsname.h>
#include <unistd.h>

namespace restep::hook {
namespace {

constexpr StringRef outcomeNames[outcomeCount] = {"rewritten", "safe", "forwarded", "refused"};
constexpr StringRef sourceNames[] = {"rewriter", "memo", "cache"};

std::string hostName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

void writeAgent(report::Json &json, const AgentInfo &agent) {
  json.attribute("processor", report::jsonText(agent.processor));
  if (agent.node)
    json.attribute("node", *agent.node);
  if (!agent.uuid.empty())
    json.attribute("uuid", report::jsonText(agent.uuid));
  if (agent.revision)
    json.attribute("revision", *agent.revision);
  if (agent.reportsA0() || agent.reported == Board::b0)
    json.attribute("stepping", agent.reportsA0() ? "a0" : "b0");
}

/// What an event shows of code that was refused or not looked at, or nothing.
std::string gapIn(const llvm::json::Object &event) {
  StringRef what;
  if (event.getString("event") == "disabled")
    what = "ran without the hook";
  else if (event.getString("outcome") == outcomeNames[static_cast<size_t>(Outcome::refused)])
    what = "had a load refused";
  else if (event.getBoolean("bypassed") == true)
    what = "loaded unexamined code on an A0";
  else
    return "";
  return llvm::formatv("{0} {1}: {2}", event.getString("program").value_or("a process"), what,
                       event.getString("reason").value_or(""));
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

void Journal::append(StringRef event, llvm::function_ref<void(report::Json &)> fields) const {
  if (report.empty() && tally.empty())
    return;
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
    json.attribute("host", report::jsonText(hostName()));
    json.attribute("restep_version", RESTEP_VERSION);
    json.attributeObject("overrides", [&] {
      for (const auto &[name, value] : overrides)
        json.attribute(name, report::jsonText(value));
    });
    fields(json);
  });
  line += "\n";

  static std::atomic_flag warned;
  if (!tally.empty())
    appendTo(tally, 0, line);
  if (!report.empty() && !appendTo(report, O_CREAT, line) && !warned.test_and_set())
    embed::printLine("restep: warning: ", "cannot write " + report + ": " + llvm::sys::StrError());
}

void Journal::recordStart() const {
  append("start", [](report::Json &) {});
}

void Journal::recordDisabled(StringRef reason) const {
  append("disabled", [&](report::Json &json) { json.attribute("reason", reason); });
}

void Journal::record(const Load &load) const {
  append("load", [&](report::Json &json) {
    json.attribute("outcome", outcomeNames[static_cast<size_t>(load.outcome)]);
    json.attribute("status", load.status);
    json.attribute("input_bytes", load.input.size());
    // This hash takes longer than a rewrite, so a mere tally goes without.
    if (!report.empty() && !load.input.empty())
      json.attribute("sha256", llvm::toHex(llvm::SHA256::hash(load.input), /*LowerCase=*/true));
    if (!load.agent.processor.empty())
      json.attributeObject("board", [&] { writeAgent(json, load.agent); });
    if (load.bypassed)
      json.attribute("bypassed", true);
    if (!load.reason.empty())
      json.attribute("reason", report::jsonText(load.reason));
    if (load.object.empty())
      return;
    json.attribute("object", load.object);
    json.attribute("source", sourceNames[static_cast<size_t>(load.source)]);
    json.attribute("output_bytes", load.outputBytes);
    json.attribute("sites", load.sites);
    json.attribute("microseconds", load.microseconds);
  });
}

Tally Tally::of(StringRef journal) {
  Tally tally;
  std::set<int64_t> processes;
  std::set<std::string> gaps;
  std::set<std::pair<size_t, std::string>> seen;
  for (StringRef line : llvm::split(journal, '\n')) {
    std::optional<llvm::json::Value> value = llvm::expectedToOptional(llvm::json::parse(line));
    const llvm::json::Object *event = value ? value->getAsObject() : nullptr;
    if (!event)
      continue;
    if (std::string gap = gapIn(*event); !gap.empty() && gaps.insert(gap).second)
      tally.gaps.push_back(gap);
    if (event->getString("event") != "disabled")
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
