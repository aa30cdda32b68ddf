// Finding a kernel in a file of any format, by whichever of its names the user knows.
#pragma once

#include "formats/elf/kernel.h"

namespace restep::device {

struct FoundKernel {
  ByteVector object;
  std::string location; ///< Of the object in the file; empty if it is the file.
  std::string symbol;
  /// The explicit ones, if there is metadata. They refer to `object`.
  std::vector<object::KernelArgument> parameters;
};

/// `name` is the symbol or, failing that, a C++ name with or without its parameters and template
/// arguments. Where different objects have the kernel, `choice` counts them from 1.
Expected<FoundKernel> findKernel(Bytes file, StringRef name, std::optional<uint64_t> choice);

} // namespace restep::device
