#include "driver/report/table.h"
#include "frontends/cli/commands.h"
#include "frontends/common/environment.h"
#include "frontends/hook/installation.h"
#include "frontends/hook/settings.h"
#include "frontends/hook/setup.h"
#include "support/text.h"

#include <llvm/Support/FileSystem.h>

namespace restep::cli {
namespace {

using hook::Candidate;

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

/// Returns whether a GPU is, or may be, an A0.
bool showGpus(ArrayRef<hook::Gpu> gpus, std::optional<hook::Board> assumed) {
  Section section("GPUs");
  bool anyA0 = false;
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
      anyA0 |= assumed ? assumed == hook::Board::a0 : gpu.revision.value_or(0) == 0;
    }
    section.line("node {0}: {1}", gpu.node, text);
  }
  section.otherwise("none that the amdgpu driver lists");
  return anyA0;
}

void showCandidates(ArrayRef<Candidate> candidates) {
  constexpr const char *routes[] = {"opened by name", "in HSA_TOOLS_LIB", "opened as Comgr"};
  constexpr const char *kinds[] = {"not found", "restep's", "not restep's"};
  Section section("Hooks");
  for (const Candidate &found : candidates) {
    section.line("{0} ({1}): {2}", found.name, routes[static_cast<int>(found.route)],
                 kinds[static_cast<int>(found.kind)]);
    if (!found.blockedBy.empty())
      section.line("  {0}", found.blockedBy);
    else if (found.route == Candidate::Route::byName && found.kind == Candidate::Kind::missing)
      section.line("  without it, hsa_init fails on an A0");
  }
  section.otherwise("ROCr would load none");
}

void showVariables(const hook::Settings &settings) {
  Section section("Variables");
  for (char **entry = environ; *entry; ++entry) {
    auto [name, value] = StringRef(*entry).split('=');
    if (name == "HSA_HOTSWAP_DISABLE" && settings.disabled)
      section.line("{0} turns the hook off", *entry);
    else if (name == "HSA_DISABLE_GFX12_STRICT" && value == "0" && !settings.stepping)
      section.line("{0} renames an A0, which the hook then leaves alone", *entry);
    else if (name == "RESTEP_STEPPING" && settings.stepping == hook::Board::b0)
      section.line("{0} turns rewriting off", *entry);
    else if (llvm::any_of(std::array{"RESTEP_", "HSA_HOTSWAP_", "HSA_TOOLS_", "AMD_COMGR_HOTSWAP_"},
                          [&](StringRef prefix) { return name.starts_with(prefix); }))
      section.line("{0}", *entry);
  }
  for (const std::string &error : settings.errors)
    section.line("{0}; every gfx1250 load will fail", error);
  for (const std::string &warning : settings.warnings)
    section.line("{0}; the default is used", warning);
  section.otherwise("none that affects the hook is set");
}

void showCache(const hook::CacheSettings &settings) {
  hook::Cache cache(settings);
  if (std::string obstacle = cache.obstacle(); !obstacle.empty())
    return Section("Cache").line("not used: {0}", obstacle);
  hook::Cache::Usage usage = cache.usage();
  Section("Cache").line("{0}: {1}, {2} of {3} bytes", settings.folder,
                        report::counted(usage.entries, "file"), report::number(usage.bytes),
                        report::number(settings.maxBytes));
}

Status showVerdict(bool anyA0, ArrayRef<Candidate> candidates, const hook::Settings &settings) {
  auto works = [&](auto matches) {
    return llvm::any_of(candidates, [&](const Candidate &found) {
      return found.blockedBy.empty() && matches(found);
    });
  };
  bool initFails = works([](const Candidate &found) {
    return found.route == Candidate::Route::byName && found.kind == Candidate::Kind::missing;
  });
  bool ours = works([](const Candidate &found) { return found.kind == Candidate::Kind::restep; });
  bool renamed = embed::variable("HSA_DISABLE_GFX12_STRICT") == "0" && !settings.stepping;

  Section section("Verdict");
  if (!anyA0) {
    section.line("no A0 board was found, so the hook has nothing to do here");
    return Status::ok;
  }
  if (ours && !initFails && !renamed && settings.errors.empty()) {
    section.line("restep rewrites what is loaded on the A0");
    return Status::ok;
  }
  section.line("restep would not rewrite what is loaded on the A0");
  section.line(settings.disabled || renamed || !settings.errors.empty()
                   ? "correct the variables above"
                   : "start programs with 'restep exec -- COMMAND'");
  return Status::finding;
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
  }

  Expected<Status> run() override {
    if (!sysfs.empty() && !llvm::sys::fs::is_directory(sysfs))
      return badInput("--sysfs: '{0}' is not a folder", sysfs);
    hook::Settings settings = hook::Settings::fromEnvironment();
    std::optional<std::string> rocr = rocrPath.empty() ? hook::findRocr() : rocrPath;
    TRY_ASSIGN(std::vector<Candidate> candidates, hook::findCandidates(rocr));

    bool anyA0 = showGpus(hook::findGpus(sysfs.empty() ? "/sys" : sysfs), settings.stepping);
    Section("ROCr").line("{0}", rocr.value_or("not found; name it with --rocr"));
    showCandidates(candidates);
    Expected<std::string> library = hook::findLibrary();
    Section("Our hook")
        .line("{0}", library ? *library : takeFailure(library.takeError()).message());
    showVariables(settings);
    showCache(settings.cache);
    return showVerdict(anyA0, candidates, settings);
  }

  std::string rocrPath, sysfs;
};

} // namespace

std::unique_ptr<Command> makeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

} // namespace restep::cli
