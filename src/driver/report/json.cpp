#include "driver/report/json.h"

#include "support/version.h"

namespace restep::report {

llvm::json::Value jsonText(StringRef text) {
  if (llvm::json::isUTF8(text))
    return text;
  return llvm::json::fixUTF8(text);
}

void writeJsonDocument(llvm::raw_ostream &out, StringRef kind,
                       llvm::function_ref<void(Json &)> fields) {
  Json json(out);
  json.object([&] {
    json.attribute("format", "restep-" + kind.str());
    json.attribute("version", 1);
    json.attribute("restep_version", version());
    fields(json);
  });
  out << '\n';
}

void writePlace(Json &json, const Place &place) {
  json.attribute("function", jsonText(place.function));
  json.attribute("offset", place.offset);
  json.attribute("instruction", jsonText(place.instruction));
  json.attribute("rule", jsonText(place.rule));
}

void writeFailure(Json &json, const Failure &failure) {
  json.object([&] {
    json.attribute("status", static_cast<int>(failure.status));
    json.attribute("message", jsonText(failure.message()));
    json.attribute("cause", jsonText(failure.cause));
    if (failure.place)
      writePlace(json, *failure.place);
  });
}

} // namespace restep::report
