// JSON that is written as it is made, and is valid whatever bytes a name holds.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <llvm/Support/JSON.h>

namespace restep::report {

using Json = llvm::json::OStream;

/// A string from an input, with U+FFFD for what is not UTF-8. It may refer to `text`.
llvm::json::Value jsonText(StringRef text);

/// Writes one object and a newline. It starts with `"format": "restep-KIND"`, `"version": 1` and
/// restep's own version; `fields` adds the rest.
void writeJsonDocument(llvm::raw_ostream &out, StringRef kind,
                       llvm::function_ref<void(Json &)> fields);

/// Writes an array of objects, each with the fields that `fields` gives it.
template <typename Items, typename Fields>
void writeObjects(Json &json, StringRef key, const Items &items, Fields fields) {
  json.attributeArray(key, [&] {
    for (const auto &item : items)
      json.object([&] { fields(item); });
  });
}

/// Adds the place's fields to the object that is being written.
void writePlace(Json &json, const Place &place);

/// Writes an object with the failure's status, message, cause and place.
void writeFailure(Json &json, const Failure &failure);

} // namespace restep::report
