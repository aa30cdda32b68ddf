#include "formats/elf/writer.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::object {
namespace {

using namespace llvm::ELF;
using namespace restep::testing;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr uint32_t nop = 0xbf800000;

/// Two kernels and a function, whose address is in a table.
std::string sampleSource() {
  KernelShape first{.name = "first", .metadata = ".gfx1250_revision: B0"};
  KernelShape second{.name = "second", .metadata = ".gfx1250_revision: B0"};
  return kernelSource("s_mov_b32 s0, 1", first) + kernelSource("s_mov_b32 s0, 2", second) + R"(
    .type helper,@function
  helper:
    s_set_pc_i64 s[30:31]
    .size helper, . - helper
    .data
    .globl table
  table:
    .quad helper
  )" + metadataSource({first, second});
}

const Section &sectionNamed(const CodeObject &object, StringRef name) {
  auto found = std::ranges::find(object.sections, name, &Section::name);
  if (found == object.sections.end())
    throw std::runtime_error("no section " + name.str());
  return *found;
}

const Symbol &symbolNamed(ArrayRef<Symbol> table, StringRef name) {
  const auto *found = std::ranges::find(table, name, &Symbol::name);
  if (found == table.end())
    throw std::runtime_error("no symbol " + name.str());
  return *found;
}

uint32_t wordAt(const CodeObject &object, uint64_t address) {
  const Section *section = object.sectionAt(address);
  return section ? load<uint32_t>(&section->bytes[address - section->address]) : 0;
}

/// Puts `nops` no-ops at the entry of `second`, and appends the code from `split` on.
ObjectChanges insertNops(const CodeObject &object, uint32_t nops, uint64_t split = UINT64_MAX) {
  const Section &text = sectionNamed(object, ".text");
  ObjectChanges changes;
  changes.code.push_back({object.indexOf(text)});
  uint64_t second = object.kernels[1].entry;
  auto emit = [&](uint64_t from, uint32_t oldSize, ByteVector bytes) {
    Image &image = from >= split ? changes.appended : changes.code[0].contents;
    uint64_t base = from >= split ? appendAddress(object) : text.address;
    changes.addresses.runs.push_back(
        {from, base + image.size(), oldSize, uint32_t(bytes.size()), oldSize != 0});
    image.append(std::move(bytes));
  };
  ByteVector padding(size_t{nops} * 4);
  for (size_t at = 0; at < padding.size(); at += 4)
    store(&padding[at], nop);
  emit(text.address, second - text.address, text.bytes.take_front(second - text.address).vec());
  emit(second, 0, padding);
  emit(second, text.end() - second, text.bytes.drop_front(second - text.address).vec());
  for (auto [index, relocation] : llvm::enumerate(object.relocations))
    if (relocation.type == R_AMDGPU_RELATIVE64)
      changes.relocations.push_back(
          {index, relocation.address, int64_t(changes.addresses.start(relocation.addend))});
  return changes;
}

/// What ROCr's loader assumes, and CodeObject::parse does not check.
void expectLoadable(const CodeObject &object) {
  auto header = load<Elf64_Ehdr>(object.file.data());
  EXPECT_EQ(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr), object.file.size());
  for (const Section &section : object.sections)
    EXPECT_LE(section.offset, header.e_shoff);
  uint64_t end = 0;
  for (const Segment &segment : object.segments) {
    if (segment.type == PT_NOTE) {
      EXPECT_EQ(segment.offset, sectionNamed(object, ".note").offset);
      EXPECT_EQ(segment.fileSize, sectionNamed(object, ".note").size);
    }
    if (segment.type != PT_LOAD)
      continue;
    EXPECT_TRUE(end ? segment.address >= end : segment.address == 0);
    EXPECT_EQ(segment.offset % segment.alignment, segment.address % segment.alignment);
    end = segment.address + segment.memorySize;
  }
  for (const Kernel &kernel : object.kernels)
    EXPECT_TRUE(object.relocatable || kernel.entry + kernel.descriptor.prefetchBytes() <= end);
}

class Writer : public ::testing::Test {
protected:
  void read(ByteVector file) {
    inputFile = std::move(file);
    input = must(CodeObject::parse(inputFile));
  }

  void write(ObjectChanges changes, bool tagAsA0 = true) {
    outputFile = must(writeObject(input, changes, tagAsA0, warnings)).toBytes();
    output = must(CodeObject::parse(outputFile));
    expectLoadable(output);
    TempDir folder;
    Outcome shown = run({llvmTool("llvm-readelf"), "--all", folder.write("out.co", outputFile)});
    EXPECT_EQ(shown.err, "");
    listing = shown.out;
  }

  /// Checks the sample after insertNops.
  static void expectFollowed(const CodeObject &object, uint32_t nops) {
    ASSERT_EQ(object.kernels.size(), 2U);
    EXPECT_EQ(wordAt(object, object.kernels[0].entry), 0xbe800081);
    uint64_t entry = object.kernels[1].entry;
    EXPECT_EQ(wordAt(object, entry), nop);
    EXPECT_EQ(wordAt(object, entry + uint64_t{nops} * 4), 0xbe800082);
    for (const auto *table : {&object.symbols, &object.dynamicSymbols}) {
      if (table->empty())
        continue;
      const Symbol &second = symbolNamed(*table, "second");
      EXPECT_EQ(second.address, entry);
      EXPECT_EQ(second.size, nops * 4 + 8);
      EXPECT_TRUE(object.sections[second.section].contains(entry));
    }
  }

  ByteVector inputFile, outputFile;
  CodeObject input, output;
  std::vector<std::string> warnings;
  std::string listing;
};

TEST_F(Writer, NoChangeGivesTheSameBytes) {
  read(assemble(sampleSource()));
  write({}, false);
  EXPECT_EQ(outputFile, inputFile);
}

TEST_F(Writer, CodeFollowsInEveryPlacementAndLinkStyle) {
  ByteVector object = assembleObject(sampleSource());
  for (const char *flag : {"-O1", "--strip-all", "--no-rosegment", "--apply-dynamic-relocs",
                           "-zseparate-code", "-zmax-page-size=65536"}) {
    read(link({object}, {flag}));
    for (uint64_t split : {UINT64_MAX, input.kernels[1].entry, uint64_t{0}}) {
      SCOPED_TRACE(flag + (" " + std::to_string(split)));
      uint32_t nops = split == UINT64_MAX ? 10 : 5000;
      write(insertNops(input, nops, split));
      expectFollowed(output, nops);
      EXPECT_EQ(wordAt(output, output.relocations.at(0).addend), 0xbe80481e);
      for (StringRef name : {".rodata", ".data", ".dynamic"})
        EXPECT_EQ(sectionNamed(output, name).address, sectionNamed(input, name).address);
    }
  }
}

TEST_F(Writer, CodeGrowsExactlyToItsLimit) {
  read(assemble(sampleSource()));
  const Section &text = sectionNamed(input, ".text");
  uint32_t room = (growthLimit(input, input.indexOf(text)) - text.end()) / 4;
  write(insertNops(input, room));
  expectFollowed(output, room);
  ObjectChanges tooMuch = insertNops(input, room + 1);
  EXPECT_THROW(must(writeObject(input, tooMuch, true, warnings)), std::runtime_error);
}

TEST_F(Writer, MovedCodeLeavesNoCopyBehind) {
  read(assemble(sampleSource() + ".text\n.fill 100000, 4, 0xbf800000\n"));
  write(insertNops(input, 1, 0));
  EXPECT_LT(outputFile.size(), inputFile.size() + 8192);
}

TEST_F(Writer, CountsGrowInDescriptorsAndInEveryNote) {
  KernelShape third{.name = "third", .metadata = ".gfx1250_revision: B0"};
  read(link({assembleObject(sampleSource()),
             assembleObject(kernelSource("", third) + metadataSource({third}))}));
  ObjectChanges changes = insertNops(input, 5000, input.kernels[1].entry);
  changes.kernels = {{.vgprs = 1, .sgprs = 1},
                     {.vgprs = 300, .sgprs = 50, .scratchBytes = 70000},
                     {.vgprs = 33, .prefetchBytes = 30000}};
  write(std::move(changes));

  auto counts = [&](size_t index) {
    const Kernel &kernel = output.kernels[index];
    KernelMetadata metadata = kernel.metadata.value_or(KernelMetadata{});
    EXPECT_EQ(metadata.revision, "A0");
    EXPECT_EQ(kernel.descriptor.scratchBytes, metadata.scratchBytes);
    EXPECT_EQ(kernel.descriptor.scratchEnabled(), metadata.scratchBytes != 0);
    return std::vector{kernel.descriptor.vgprs(), metadata.vgprs, metadata.sgprs,
                       metadata.scratchBytes};
  };
  EXPECT_THAT(counts(0), ::testing::ElementsAre(32, 32, 32, 0));
  EXPECT_THAT(counts(1), ::testing::ElementsAre(304, 300, 50, 70000));
  EXPECT_THAT(counts(2), ::testing::ElementsAre(48, 33, 32, 0));
  EXPECT_THAT(listing, HasSubstr(".vgpr_count:     300"));
  EXPECT_THAT(listing, Not(HasSubstr("revision: B0")));

  // The output, with its moved headers, is an input like any other.
  read(outputFile);
  write({}, false);
  EXPECT_EQ(outputFile.size(), inputFile.size());
}

TEST_F(Writer, RelocatableObjectStillLinks) {
  read(assembleObject(sampleSource() + ".addrsig\n.addrsig_sym table\n"));
  ObjectChanges changes = insertNops(input, 5000);
  changes.addedSymbols = {{"added", input.kernels[1].entry + 4, 8}};
  changes.kernels = {{}, {.vgprs = 300}};
  write(std::move(changes));
  ByteVector linkedFile = link({outputFile}, {"--icf=safe", "--fatal-warnings"});
  CodeObject linked = must(CodeObject::parse(linkedFile));
  expectFollowed(linked, 5000);
  EXPECT_EQ(symbolNamed(linked.symbols, "added").address, linked.kernels[1].entry + 4);
  EXPECT_EQ(linked.kernels[1].descriptor.vgprs(), 304U);
}

TEST_F(Writer, AddedSymbolsAreLocalAndStaleRelocationsGo) {
  read(assemble(sampleSource(), {"--emit-relocs", "--init=second"}));
  ObjectChanges changes = insertNops(input, 5000, 0);
  changes.addedSymbols = {{"added", appendAddress(input), 8}};
  write(std::move(changes));
  expectFollowed(output, 5000);
  const Symbol &added = symbolNamed(output.symbols, "added");
  EXPECT_EQ(added.binding, STB_LOCAL);
  EXPECT_EQ(output.sections[added.section].name, ".text.restep");
  EXPECT_THAT(listing, Not(HasSubstr("R_AMDGPU_REL64")));
  EXPECT_THAT(listing, ::testing::ContainsRegex(
                           llvm::formatv("INIT. +{0:x}", output.kernels[1].entry).str()));
  EXPECT_THAT(warnings, ::testing::ElementsAre(HasSubstr("--emit-relocs")));
}

} // namespace
} // namespace restep::object
