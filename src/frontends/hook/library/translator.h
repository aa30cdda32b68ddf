// Gets an object's translation from the cheapest place that has it: memory, disk or the rewriter.
#pragma once

#include "frontends/hook/journal.h"
#include "frontends/hook/memo.h"
#include "frontends/hook/settings.h"

namespace restep::hook {

class Translator {
public:
  struct Result {
    SharedTranslation translation;
    Key key{};
    Source source = Source::memo;
  };

  explicit Translator(const Settings &settings);

  /// Thread-safe.
  Result translate(Bytes object);
  void close() { memo.close(); }

private:
  Key keyOf(Bytes object) const;
  Translation rewrite(Bytes object) const;

  const rewrite::Options options;
  const bool verifies, verbose;
  const ByteVector build;
  Memo memo;
  Cache cache;
};

} // namespace restep::hook
