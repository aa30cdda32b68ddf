// A fuzz target: something to do with any bytes, which must neither crash nor break a promise.
#pragma once

#include "formats/elf/code_object.h"

#include <llvm/Support/raw_ostream.h>

namespace restep::fuzz {

struct Target {
  StringRef name;
  void (*run)(Bytes input);
  /// The part of a test file that makes a good first input, or nothing.
  Bytes (*seed)(Bytes file);
};

ArrayRef<Target> parserTargets();
ArrayRef<Target> rewriterTargets();

/// Ends the run as a crash, which makes libFuzzer save the input.
inline void require(bool promise, const llvm::Twine &what) {
  if (promise)
    return;
  llvm::errs() << "broken promise: " << what << '\n';
  std::abort();
}

template <typename T> T require(Expected<T> value, const llvm::Twine &what) {
  if (!value)
    require(false, what + ": " + takeFailure(value.takeError()).message());
  return std::move(*value);
}

/// An error is a fine answer to a bad input.
template <typename T> std::optional<T> accepted(Expected<T> value) {
  return llvm::expectedToOptional(std::move(value));
}

inline Bytes wholeObject(Bytes file) {
  return object::targetOf(file) == object::Target::gfx1250 ? file : Bytes();
}

inline Bytes sectionOf(Bytes file, StringRef name) {
  if (std::optional<object::CodeObject> object = accepted(object::CodeObject::parse(file)))
    for (const object::Section &section : object->sections)
      if (section.name == name)
        return section.bytes;
  return {};
}

} // namespace restep::fuzz
