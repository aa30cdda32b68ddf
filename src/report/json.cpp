#include "report/json.h"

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
    fields(json);
  });
  out << '\n';
}

void writeFailure(Json &json, const Failure &failure) {
  json.object([&] {
    json.attribute("status", static_cast<int>(failure.status));
    json.attribute("message", jsonText(failure.message()));
    json.attribute("cause", jsonText(failure.cause));
    if (!failure.place)
      return;
    json.attribute("function", jsonText(failure.place->function));
    json.attribute("offset", failure.place->offset);
    json.attribute("instruction", jsonText(failure.place->instruction));
    json.attribute("rule", jsonText(failure.place->rule));
  });
}

} // namespace restep::report
