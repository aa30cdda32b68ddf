#include "formats/elf/code_object.h"
#include "harness/toolchain.h"

#include <gtest/gtest.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::object {
namespace {

using namespace llvm::ELF;
using namespace restep::testing;

/// Why `file` is bad input, or nothing.
std::string complaintAbout(Bytes file) {
  Expected<CodeObject> object = CodeObject::parse(file);
  if (object)
    return "";
  Failure failure = takeFailure(object.takeError());
  EXPECT_EQ(failure.status, Status::badInput);
  return failure.cause;
}

TEST(Reader, FindsKernelsWithAndWithoutSymtabInEveryVersion) {
  KernelShape shape{.vgprs = 40, .ldsBytes = 512, .buffers = 2};
  for (unsigned version : {4, 5, 6}) {
    ByteVector relocatable =
        assembleObject(llvm::formatv(".amdhsa_code_object_version {0}\n", version).str() +
                       kernelSource("s_mov_b32 s0, 1", shape) + metadataSource({shape}));
    for (const ByteVector &file : {relocatable, link({relocatable}), link({relocatable}, {"-s"})}) {
      CodeObject object = must(CodeObject::parse(file));
      EXPECT_EQ(object.abiVersion, version - 2);
      ASSERT_EQ(object.kernels.size(), 1U);
      const Kernel &kernel = object.kernels[0];
      EXPECT_EQ(kernel.name, "k");
      EXPECT_EQ(load<uint32_t>(object.sectionAt(kernel.entry)->bytes.data()), 0xbe800081);
      EXPECT_EQ(kernel.descriptor.vgprs(), 48U);
      ASSERT_TRUE(kernel.metadata);
      EXPECT_EQ(kernel.metadata->ldsBytes, 512U);
      EXPECT_EQ(must(argumentsOf(*kernel.metadata)).at(1).offset, 8U);
    }
  }
}

TEST(Reader, RejectsEveryTruncation) {
  ByteVector file = assembleKernel("");
  for (size_t size = 0; size < file.size(); ++size)
    ASSERT_NE(complaintAbout(Bytes(file).take_front(size)), "") << size;
}

TEST(Reader, NamesTheFieldThatLies) {
  ByteVector file = assembleKernel("", {}, ".data\n.quad k\n");
  CodeObject object = must(CodeObject::parse(file));
  auto named = [&](StringRef name) -> const Section & {
    return *std::ranges::find(object.sections, name, &Section::name);
  };
  auto headerOf = [&](StringRef name) {
    return load<Elf64_Ehdr>(file.data()).e_shoff + object.indexOf(named(name)) * sizeof(Elf64_Shdr);
  };
  auto symbolOffset = [&](StringRef name) {
    return (std::ranges::find(object.symbols, name, &Symbol::name) - object.symbols.begin()) *
           sizeof(Elf64_Sym);
  };
  struct Lie {
    uint64_t offset, value;
    StringRef complaint;
  };
  const Lie lies[] = {
      {headerOf(".text") + offsetof(Elf64_Shdr, sh_size), UINT64_MAX, "past the highest address"},
      {headerOf(".text") + offsetof(Elf64_Shdr, sh_offset), 1 << 30, "past the end of the file"},
      {headerOf(".text") + offsetof(Elf64_Shdr, sh_offset), 0, "overlap in the file"},
      {headerOf(".text") + offsetof(Elf64_Shdr, sh_addr), named(".rodata").address, "in memory"},
      {headerOf(".text") + offsetof(Elf64_Shdr, sh_addr), 1 << 30, "no segment loads"},
      {named(".rodata").offset + offsetof(Descriptor, entryOffset), 0, "not in the code"},
      {named(".rela.dyn").offset, 1 << 30, "outside its section"},
      {named(".rela.dyn").offset, named(".note").address, "patches a note"},
      {named(".symtab").offset + sizeof(Elf64_Sym), 1 << 30, "end of its string table"},
      {named(".symtab").offset + symbolOffset("k.kd") + offsetof(Elf64_Sym, st_value),
       named(".text").address, "outside .rodata"},
      {named(".symtab").offset + symbolOffset("k") + offsetof(Elf64_Sym, st_value), 1 << 30,
       "outside .text"},
      {named(".note").offset + offsetof(Elf64_Nhdr, n_descsz), 1 << 30, "a note runs past"},
      {named(".note").offset + 20, 0xffffffffdf, "malformed metadata"}};
  for (const Lie &lie : lies) {
    ByteVector damaged = file;
    store(&damaged[lie.offset], lie.value);
    std::string complaint = complaintAbout(damaged);
    EXPECT_TRUE(StringRef(complaint).contains(lie.complaint))
        << lie.complaint.str() << ": " << complaint;
  }
}

} // namespace
} // namespace restep::object
