#include "frontends/hook/library/translator.h"

#include "driver/checked/checked.h"
#include "frontends/hook/library/diagnostics.h"

#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/MathExtras.h>

#include <link.h>
#include <numeric>

/// The linker points this at the ELF header of the library that refers to it.
extern "C" __attribute__((visibility("hidden"))) const ElfW(Ehdr) ownHeader asm("__ehdr_start");

namespace restep::hook {
namespace {

/// The hash that the linker took of this library, or nothing if it took none.
ByteVector buildId() {
  const auto *base = reinterpret_cast<const uint8_t *>(&ownHeader);
  ArrayRef segments(reinterpret_cast<const ElfW(Phdr) *>(base + ownHeader.e_phoff),
                    ownHeader.e_phnum);
  for (const ElfW(Phdr) &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    for (uint64_t at = segment.p_vaddr; at < segment.p_vaddr + segment.p_filesz;) {
      auto note = load<ElfW(Nhdr)>(base + at);
      uint64_t contents = llvm::alignTo(at + sizeof note + note.n_namesz, segment.p_align);
      if (note.n_type == NT_GNU_BUILD_ID)
        return {base + contents, base + contents + note.n_descsz};
      at = llvm::alignTo(contents + note.n_descsz, segment.p_align);
    }
  }
  return {};
}

} // namespace

// Without a build ID, another version's entries could pass for ours.
Translator::Translator(const Settings &settings)
    : options(settings.rewrite), verifies(settings.verifies), verbose(settings.verbose),
      build(buildId()), memo(settings.memoBytes),
      cache(build.empty() ? CacheSettings{CacheSettings::Use::never} : settings.cache) {}

Key Translator::keyOf(Bytes object) const {
  uint64_t choices[] = {options.layout ? 1 + static_cast<uint64_t>(*options.layout) : 0,
                        options.rules.mask(),
                        static_cast<uint64_t>(options.e5m3),
                        options.cautious,
                        verifies,
                        build.size()};
  llvm::BLAKE3 hash;
  hash.update(Bytes(reinterpret_cast<const uint8_t *>(choices), sizeof choices));
  hash.update(build);
  hash.update(object);
  return hash.final();
}

Translation Translator::rewrite(Bytes object) const {
  Expected<driver::Checked> rewritten = driver::rewriteChecked(object, options, verifies);
  if (!rewritten)
    return {.failure = takeFailure(rewritten.takeError())};
  if (verbose)
    llvm::for_each(rewritten->findings.warnings, printWarning);
  else if (rewritten->verified == driver::Verified::undecided)
    printWarning(rewritten->findings.warnings.back());
  if (!rewritten->output)
    return {};
  const rewrite::SiteCounts &counts = rewritten->findings.counts;
  return {rewritten->output->toBytes(options.jobs),
          std::accumulate(counts.begin(), counts.end(), uint64_t{0})};
}

Translator::Result Translator::translate(Bytes object) {
  Result result{.key = keyOf(object)};
  result.translation = memo.get(result.key, [&] {
    if (std::optional<Translation> stored = cache.find(result.key)) {
      result.source = Source::cache;
      return std::move(*stored);
    }
    result.source = Source::rewriter;
    Cache::Clock::time_point start = Cache::Clock::now();
    Translation translation = rewrite(object);
    cache.offer(result.key, translation, Cache::Clock::now() - start);
    return translation;
  });
  return result;
}

} // namespace restep::hook
