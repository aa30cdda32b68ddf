#include "harness/toolchain.h"

namespace restep::testing {

std::string kernelSource(const std::string &body, const KernelShape &shape) {
  return llvm::formatv(R"(
    .text
    .globl {0}
    .protected {0}
    .p2align 8
    .type {0},@function
  {0}:
    {1}
    s_endpgm
    .size {0}, . - {0}
    .rodata
    .p2align 6
    .amdhsa_kernel {0}
      .amdhsa_next_free_vgpr {2}
      .amdhsa_next_free_sgpr {3}
      .amdhsa_group_segment_fixed_size {4}
      .amdhsa_private_segment_fixed_size {5}
      .amdhsa_enable_private_segment {6}
      .amdhsa_kernarg_size {7}
      .amdhsa_user_sgpr_kernarg_segment_ptr 1
      .amdhsa_wavefront_size32 1
      {8}
    .end_amdhsa_kernel
    .text
  )",
                       shape.name, body, shape.vgprs, shape.sgprs, shape.ldsBytes,
                       shape.scratchBytes, shape.scratchBytes ? 1 : 0, shape.buffers * 8,
                       shape.directives);
}

std::string metadataSource(const std::vector<KernelShape> &shapes) {
  std::string text = "\n.amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n";
  for (const KernelShape &shape : shapes) {
    std::string arguments;
    for (unsigned index = 0; index < shape.buffers; ++index)
      arguments += llvm::formatv("{0}{{.offset: {1}, .size: 8, .value_kind: global_buffer, "
                                 ".address_space: global}",
                                 index ? ", " : "", index * 8);
    text += llvm::formatv(
        "  - {{.name: {0}, .symbol: {0}.kd, .vgpr_count: {1}, .sgpr_count: {2}, "
        ".group_segment_fixed_size: {3}, .private_segment_fixed_size: {4}, "
        ".max_flat_workgroup_size: {5}, .kernarg_segment_size: {6}, .kernarg_segment_align: 8, "
        ".wavefront_size: 32, .args: [{7}]{8}{9}}\n",
        shape.name, shape.vgprs, shape.sgprs, shape.ldsBytes, shape.scratchBytes,
        shape.maxWorkgroupSize, shape.buffers * 8, arguments, shape.metadata.empty() ? "" : ", ",
        shape.metadata);
  }
  return text + ".end_amdgpu_metadata\n";
}

ByteVector assembleObject(const std::string &source) {
  TempDir folder;
  outputOf({llvmTool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj",
            folder.write("in.s", source), "-o", folder.path("out.o")});
  return readFile(folder.path("out.o"));
}

ByteVector link(const std::vector<ByteVector> &objects, const std::vector<std::string> &flags) {
  TempDir folder;
  std::vector<std::string> command = {llvmTool("ld.lld"), "-shared", "-o", folder.path("out.co")};
  command.insert(command.end(), flags.begin(), flags.end());
  for (const ByteVector &object : objects)
    command.push_back(folder.write(std::to_string(command.size()) + ".o", object));
  outputOf(command);
  return readFile(folder.path("out.co"));
}

ByteVector assemble(const std::string &source, const std::vector<std::string> &linkFlags) {
  return link({assembleObject(source)}, linkFlags);
}

ByteVector assembleKernel(const std::string &body, const KernelShape &shape,
                          const std::string &after) {
  return assemble(kernelSource(body, shape) + after + metadataSource({shape}));
}

ByteVector compileOpenCl(const std::string &source, const std::vector<std::string> &flags) {
  TempDir folder;
  std::vector<std::string> command = {llvmTool("clang"), "--target=amdgcn-amd-amdhsa",
                                      "-mcpu=gfx1250", "-nogpulib", "-c"};
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), {folder.write("in.cl", source), "-o", folder.path("out.o")});
  outputOf(command);
  return link({readFile(folder.path("out.o"))});
}

std::string disassemble(Bytes object) {
  TempDir folder;
  return outputOf({llvmTool("llvm-objdump"), "-d", folder.write("in.co", object)});
}

} // namespace restep::testing
