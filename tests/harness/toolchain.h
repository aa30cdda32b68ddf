// Test inputs, made with LLVM's own tools.
#pragma once

#include "harness/process.h"

namespace restep::testing {

/// What a test kernel declares. It gets the kernarg pointer in s[0:1].
struct KernelShape {
  std::string name = "k";
  unsigned vgprs = 32, sgprs = 32, ldsBytes = 0, scratchBytes = 0, maxWorkgroupSize = 256;
  unsigned buffers = 0;   ///< Pointer arguments.
  std::string directives; ///< More lines for `.amdhsa_kernel`.
  std::string metadata;   ///< More keys for its metadata, as in `.key: value, .other: value`.
};

/// Assembly for a kernel that runs `body` and ends, with its descriptor.
std::string kernelSource(const std::string &body, const KernelShape &shape = {});
/// Assembly for the metadata note of these kernels.
std::string metadataSource(const std::vector<KernelShape> &shapes);

/// A relocatable gfx1250 object.
ByteVector assembleObject(const std::string &source);
ByteVector link(const std::vector<ByteVector> &objects, const std::vector<std::string> &flags = {});
/// A linked gfx1250 object.
ByteVector assemble(const std::string &source, const std::vector<std::string> &linkFlags = {});
/// A linked object with one kernel and its metadata. `after` is more assembly to follow it.
ByteVector assembleKernel(const std::string &body, const KernelShape &shape = {},
                          const std::string &after = "");
/// A linked gfx1250 object from OpenCL C, without the device libraries.
ByteVector compileOpenCl(const std::string &source, const std::vector<std::string> &flags = {});

/// What llvm-objdump prints.
std::string disassemble(Bytes object);

} // namespace restep::testing
