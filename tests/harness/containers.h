// Containers for tests, made and unpacked by other code than restep's: LLVM's tools, the system's
// linkers, and tests/formats/containers/formats.py for what no installed tool writes.
#pragma once

#include "harness/process.h"

namespace restep::testing {

/// One way of wrapping a gfx1250 object, beside one for another GPU where the format allows.
struct ContainerKind {
  std::string name;
  std::function<ByteVector(Bytes object)> make;
  /// Every copy of the gfx1250 object.
  std::function<std::vector<ByteVector>(Bytes file)> unpack;
};

std::vector<ContainerKind> containerKinds();
ContainerKind containerKind(const std::string &name);

/// A small gfx942 object.
ByteVector otherGpuObject();
ByteVector makeBundle(Bytes object, const std::vector<std::string> &flags = {},
                      const std::string &gpu = "gfx1250");
/// A host object, as clang compiles a HIP file whose device side is `bundle`. It defines `name`.
ByteVector makeHostObject(Bytes bundle, const std::string &name, bool pic = true);
/// Runs tests/formats/containers/formats.py on `input`, and returns what it writes.
ByteVector runFormatScript(const std::string &action, const std::vector<ByteVector> &inputs);

} // namespace restep::testing
