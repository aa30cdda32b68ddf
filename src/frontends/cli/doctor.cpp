#include "driver/report/json.h"
#include "driver/report/table.h"
#include "frontends/cli/commands.h"
#include "frontends/hook/coverage.h"
#include "frontends/hook/setup.h"
#include "support/text.h"

#include <llvm/Support/FileSystem.h>

namespace restep::cli {
namespace {

using hook::Candidate;
using Verdict = hook::Coverage::Verdict;

/// What JSON calls a value, and what people are told.
struct Wording {
  const char *name, *text;
};
constexpr Wording routes[] = {{"by-name", "opened by name"},
                              {"tools-list", "in HSA_TOOLS_LIB"},
                              {"comgr", "opened as Comgr"}};
constexpr Wording kinds[] = {
    {"missing", "not found"}, {"restep", "restep's"}, {"foreign", "not restep's"}};
constexpr Wording verdicts[] = {
    {"no-a0", "no A0 board was found, so the hook has nothing to do here"},
    {"covered", "restep rewrites what is loaded on the A0"},
    {"comgr-only", "the A0 is not covered: this ROCr runs the original of whatever Comgr refuses"},
    {"uncovered", "restep would not rewrite what is loaded on the A0"}};

template <typename Enum> Wording wordingOf(Enum value, const Wording *all) {
  return all[static_cast<size_t>(value)];
}

struct Variable {
  StringRef name, value;
  const char *effect = "";
};

struct Diagnosis {
  hook::Settings settings = hook::Settings::fromEnvironment();
  std::vector<hook::Gpu> gpus;
  std::optional<std::string> rocr, ourHook;
  std::string whyNoHook;
  std::vector<Candidate> candidates;
  hook::Coverage coverage;
};

std::vector<Variable> relevantVariables(const hook::Settings &settings) {
  std::vector<Variable> variables;
  for (char **entry = environ; *entry; ++entry) {
    auto [name, value] = StringRef(*entry).split('=');
    if (name == settings.disabledBy && !name.empty())
      variables.push_back({name, value, " turns the hook off"});
    else if (name == "HSA_DISABLE_GFX12_STRICT" && hook::renamesA0(settings))
      variables.push_back({name, value, " renames an A0, which the hook then leaves alone"});
    else if (name == "RESTEP_STEPPING" && settings.stepping == hook::Board::b0)
      variables.push_back({name, value, " turns rewriting off"});
    else if (llvm::any_of(std::array{"RESTEP_", "HSA_HOTSWAP_", "HSA_TOOLS_", "AMD_COMGR_HOTSWAP_"},
                          [&](StringRef prefix) { return name.starts_with(prefix); }))
      variables.push_back({name, value});
  }
  return variables;
}

/// Lines under a heading, which only the first of them shows.
class Section {
public:
  explicit Section(StringRef heading) : heading(heading) {}

  template <typename... Args> void line(const char *format, Args &&...args) {
    llvm::outs() << llvm::formatv("{0,-11}", std::exchange(heading, ""))
                 << printable(llvm::formatv(format, std::forward<Args>(args)...).str()) << "\n";
  }
  void otherwise(const char *text) {
    if (!heading.empty())
      line("{0}", text);
  }

private:
  StringRef heading;
};

void showGpus(ArrayRef<hook::Gpu> gpus, std::optional<hook::Board> assumed) {
  Section section("GPUs");
  for (const hook::Gpu &gpu : gpus) {
    std::string text = gpu.processor;
    if (gpu.processor == "gfx1250") {
      text += !gpu.revision ? ", stepping not reported"
              : gpu.revision == 0
                  ? ", stepping A0 (revision 0)"
                  : ", stepping B0 or later (revision " + std::to_string(*gpu.revision) + ")";
      if (assumed)
        text +=
            assumed == hook::Board::a0 ? "; RESTEP_STEPPING says A0" : "; RESTEP_STEPPING says B0";
    }
    section.line("node {0}: {1}", gpu.node, text);
  }
  section.otherwise("none that the amdgpu driver lists");
}

void showCandidates(ArrayRef<Candidate> candidates) {
  Section section("Hooks");
  for (const Candidate &found : candidates) {
    section.line("{0} ({1}): {2}", found.name, wordingOf(found.route, routes).text,
                 wordingOf(found.kind, kinds).text);
    if (!found.isActive())
      section.line("  {0}", found.blockedBy);
    else if (found.route == Candidate::Route::byName && found.kind == Candidate::Kind::missing)
      section.line("  without it, hsa_init fails on an A0");
  }
  section.otherwise("ROCr would load none");
}

void showVariables(const hook::Settings &settings) {
  Section section("Variables");
  for (const Variable &variable : relevantVariables(settings))
    section.line("{0}={1}{2}", variable.name, variable.value, variable.effect);
  for (const std::string &error : settings.errors)
    section.line("{0}; every gfx1250 load will fail", error);
  for (const std::string &warning : settings.warnings)
    section.line("{0}; the default is used", warning);
  section.otherwise("none that affects the hook is set");
}

void showCache(const hook::CacheSettings &settings) {
  hook::Cache cache(settings);
  if (std::string reason = cache.whyUnused(); !reason.empty())
    return Section("Cache").line("not used: {0}", reason);
  hook::Cache::Usage usage = cache.usage();
  Section("Cache").line("{0}: {1}, {2} of {3} bytes", settings.folder,
                        report::counted(usage.entries, "file"), report::number(usage.bytes),
                        report::number(settings.maxBytes));
}

void show(const Diagnosis &found) {
  showGpus(found.gpus, found.settings.stepping);
  Section("ROCr").line("{0}", found.rocr.value_or("not found; name it with --rocr"));
  showCandidates(found.candidates);
  Section("Our hook").line("{0}", found.ourHook.value_or(found.whyNoHook));
  showVariables(found.settings);
  showCache(found.settings.cache);
  for (const std::string &warning : found.coverage.warnings)
    Section("Warning").line("{0}", warning);
  Section verdict("Verdict");
  verdict.line("{0}", wordingOf(found.coverage.verdict, verdicts).text);
  if (!found.coverage.remedy.empty())
    verdict.line("{0}", found.coverage.remedy);
}

llvm::json::Value textOrNull(StringRef text) {
  return text.empty() ? nullptr : report::jsonText(text);
}

void writeGpu(report::Json &json, const hook::Gpu &gpu) {
  json.attribute("node", gpu.node);
  json.attribute("processor", gpu.processor);
  json.attribute("revision", gpu.revision);
  bool known = gpu.processor == "gfx1250" && gpu.revision;
  json.attribute("stepping", textOrNull(!known ? "" : gpu.revision == 0 ? "a0" : "b0"));
}

void writeCandidate(report::Json &json, const Candidate &found) {
  json.attribute("name", report::jsonText(found.name));
  json.attribute("route", wordingOf(found.route, routes).name);
  json.attribute("kind", wordingOf(found.kind, kinds).name);
  json.attribute("translates", found.translates);
  json.attribute("blocked_by", textOrNull(found.blockedBy));
}

void writeCache(report::Json &json, const hook::CacheSettings &settings) {
  hook::Cache cache(settings);
  std::string reason = cache.whyUnused();
  hook::Cache::Usage usage = reason.empty() ? cache.usage() : hook::Cache::Usage{};
  json.attribute("folder", textOrNull(settings.folder));
  json.attribute("unused_because", textOrNull(reason));
  json.attribute("files", usage.entries);
  json.attribute("bytes", usage.bytes);
  json.attribute("max_bytes", settings.maxBytes);
}

void write(report::Json &json, const Diagnosis &found) {
  auto writeTexts = [&](StringRef key, auto &&texts) {
    json.attributeArray(key, [&] {
      for (const std::string &text : texts)
        json.value(report::jsonText(text));
    });
  };
  json.attribute("restep_version", RESTEP_VERSION);
  json.attribute("verdict", wordingOf(found.coverage.verdict, verdicts).name);
  json.attribute("remedy", textOrNull(found.coverage.remedy));
  writeTexts("errors", found.settings.errors);
  writeTexts("warnings",
             llvm::concat<const std::string>(found.coverage.warnings, found.settings.warnings));
  json.attributeArray("gpus", [&] {
    for (const hook::Gpu &gpu : found.gpus)
      json.object([&] { writeGpu(json, gpu); });
  });
  json.attribute("rocr", textOrNull(found.rocr.value_or("")));
  json.attributeArray("hooks", [&] {
    for (const Candidate &candidate : found.candidates)
      json.object([&] { writeCandidate(json, candidate); });
  });
  json.attribute("our_hook", textOrNull(found.ourHook.value_or("")));
  json.attributeObject("variables", [&] {
    for (const Variable &variable : relevantVariables(found.settings))
      json.attribute(*report::jsonText(variable.name).getAsString(),
                     report::jsonText(variable.value));
  });
  json.attributeObject("cache", [&] { writeCache(json, found.settings.cache); });
}

class DoctorCommand : public Command {
  Help help() const override {
    return {"doctor", "Show the GPUs, their steppings, and which hook ROCr would load",
            "restep exec -- restep doctor"};
  }

  void declare(Arguments &arguments) override {
    arguments
        .option("--rocr", rocrPath, "The libhsa-runtime64.so to ask about, such as PyTorch's own")
        .valueName("FILE");
    arguments.option("--sysfs", sysfs, "Where sysfs is mounted (default /sys)").valueName("DIR");
    arguments.flag("--json", asJson, "Print the findings as JSON");
  }

  Expected<Status> run() override {
    if (!sysfs.empty() && !llvm::sys::fs::is_directory(sysfs))
      return badInput("--sysfs: '{0}' is not a folder", sysfs);
    Diagnosis found{.gpus = hook::findGpus(sysfs.empty() ? "/sys" : sysfs),
                    .rocr = rocrPath.empty() ? hook::findRocr() : rocrPath};
    TRY_ASSIGN(found.candidates, hook::findCandidates(found.rocr));
    if (Expected<std::string> library = hook::findLibrary())
      found.ourHook = *library;
    else
      found.whyNoHook = takeFailure(library.takeError()).message();
    found.coverage = hook::Coverage::of(found.gpus, found.candidates, found.settings);

    if (asJson)
      report::writeJsonDocument(llvm::outs(), "doctor",
                                [&](report::Json &json) { write(json, found); });
    else
      show(found);
    Verdict verdict = found.coverage.verdict;
    return verdict == Verdict::noA0 || verdict == Verdict::covered ? Status::ok : Status::finding;
  }

  std::string rocrPath, sysfs;
  bool asJson = false;
};

} // namespace

std::unique_ptr<Command> makeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

} // namespace restep::cli
