// Debug information is held against LLVM's own consumers, under address maps made up at random.
#include "formats/elf/writer.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/ELF.h>

#include <random>

namespace restep::object {
namespace {

using namespace restep::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char *program = R"(
  static inline int mix(int x, global int *p) { return x * p[x & 15] + (x >> 3); }
  static inline int twice(int x, global int *p) {
    int sum = 0;
    for (int i = 0; i < p[0]; ++i)
      sum += mix(x + i, p);
    return sum ^ mix(sum, p);
  }
  __attribute__((noinline)) int NAME(called)(int x, global int *p) { return twice(x, p) + 1; }
  kernel void NAME(k)(global int *p, int n) {
    int first = twice(n, p);
    if (first > 7)
      p[1] = NAME(called)(first, p) + mix(n, p);
  }
)";

ByteVector compile(const std::string &suffix, const std::vector<std::string> &flags) {
  TempDir folder;
  std::vector<std::string> command = {llvmTool("clang"),       "--target=amdgcn-amd-amdhsa",
                                      "-mcpu=gfx1250",         "-nogpulib",
                                      "-cl-no-stdinc",         "-O2",
                                      "-DNAME(x)=x##" + suffix};
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(),
                 {"-c", folder.write("in.cl", StringRef(program)), "-o", folder.path("out.o")});
  outputOf(command);
  return readFile(folder.path("out.o"));
}

/// A rewrite that changes where words are, and nothing else.
struct Shuffle {
  /// Puts padding before some words. From the middle on, the code of a linked object is appended.
  static Shuffle spread(ByteVector file, unsigned oneIn = 4) {
    Shuffle result(std::move(file));
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): repeatable.
    for (const Section &text : result.input.sections) {
      if (!text.isCode() || text.size == 0)
        continue;
      result.changes.code.push_back({result.input.indexOf(text)});
      for (uint64_t at = text.address; at < text.end(); at += 4) {
        bool appended = !result.input.relocatable && at >= result.input.kernels.back().entry;
        Image &image = appended ? result.changes.appended : result.changes.code.back().contents;
        uint64_t base = appended ? appendAddress(result.input) : text.address;
        uint32_t padding = random() % oneIn ? 0 : appended || result.input.relocatable ? 400 : 8;
        if (padding)
          result.changes.addresses.runs.push_back({at, base + image.size(), 0, padding});
        result.changes.addresses.runs.push_back({at, base + image.size() + padding, 4, 4, true});
        result.pairs.emplace_back(at, base + image.size());
        result.pairs.emplace_back(at, base + image.size() + padding);
        image.padTo(image.size() + padding);
        image.appendView(text.bytes.slice(at - text.address, 4));
      }
    }
    return std::move(result.write());
  }

  /// Puts the functions in another order, each with a word inserted, and gives padding no run, or
  /// an empty one. In a linked object the first is appended, and leaves a jump behind.
  static Shuffle permute(ByteVector file, unsigned seed, bool leavesJump = true) {
    Shuffle result(std::move(file));
    std::mt19937 random(seed);
    AddressMap &map = result.changes.addresses;
    for (const Section &text : result.input.sections) {
      std::vector<Symbol> functions;
      for (const Symbol &symbol : result.input.symbols)
        if (text.isCode() && text.contains(symbol.address) && symbol.size)
          functions.push_back(symbol);
      if (functions.empty())
        continue;
      std::ranges::sort(functions, {}, &Symbol::address);
      Image &kept = result.changes.code.emplace_back(result.input.indexOf(text)).contents;
      if (!result.input.relocatable && leavesJump) {
        map.detours.push_back({text.address, text.address, 0, 4});
        result.pairs.emplace_back(text.address, text.address);
        kept.padTo(4);
      }
      for (auto [function, next] : llvm::zip(functions, llvm::drop_begin(functions)))
        if (uint64_t end = function.address + function.size; end < next.address && random() % 2)
          map.runs.push_back({end, end, uint32_t(next.address - end), 0});
      std::ranges::shuffle(functions, random);
      for (const Symbol &function : functions) {
        bool appended =
            !result.input.relocatable && (function.address == text.address || random() % 3 == 0);
        Image &image = appended ? result.changes.appended : kept;
        uint64_t to = image.size() + (appended ? appendAddress(result.input) : text.address);
        auto size = uint32_t(function.size);
        map.runs.push_back({function.address, to, 0, 4});
        map.runs.push_back({function.address, to + 4, size, size, true});
        for (uint32_t at = 0; at < size; at += 4)
          result.pairs.emplace_back(function.address + at, to + 4 + at);
        image.padTo(image.size() + 4);
        image.appendView(text.bytes.slice(function.address - text.address, size));
      }
    }
    std::ranges::sort(map.runs, {},
                      [](auto &run) { return std::pair(run.oldAddress, run.oldSize); });
    return std::move(result.write());
  }

  /// Gives every fifth word a trampoline, which also holds the two words after it.
  static Shuffle detour(ByteVector file) {
    Shuffle result(std::move(file));
    const Section &text = *result.input.sectionAt(result.input.kernels[0].entry);
    uint64_t next = appendAddress(result.input);
    for (const Symbol &symbol : result.input.symbols) {
      for (uint64_t at = symbol.address;
           text.contains(at) && at + 12 <= symbol.address + symbol.size; at += 20, next += 24) {
        result.changes.addresses.detours.push_back({at, next, 4, 16});
        result.changes.addresses.detours.push_back({at + 4, next + 16, 8, 8, true});
        result.pairs.insert(result.pairs.end(),
                            {{at, at}, {at, next}, {at, next + 12}, {at + 8, next + 20}});
      }
    }
    // One more lies amid the code of the first function, and stands for the last.
    uint64_t amid = text.address + 4, origin = result.pairs.back().first;
    result.changes.addresses.detours.push_back({origin, amid, 4, 4});
    result.pairs.emplace_back(origin, amid);
    result.changes.appended.padTo(next - appendAddress(result.input));
    return std::move(result.write());
  }

  explicit Shuffle(ByteVector file)
      : inputFile(std::move(file)), input(must(CodeObject::parse(inputFile))) {}

  Shuffle &write() {
    outputFile = must(writeObject(input, changes, false, warnings)).toBytes();
    return *this;
  }

  ByteVector inputFile, outputFile;
  CodeObject input;
  ObjectChanges changes;
  std::vector<std::string> warnings;
  std::vector<std::pair<uint64_t, uint64_t>> pairs; ///< An old address and a new one for it.
};

std::string tool(const std::string &name, Bytes object, std::vector<std::string> arguments) {
  TempDir folder;
  std::string path = folder.write("in.co", object);
  arguments.insert(arguments.begin(),
                   {llvmTool(name), name == "llvm-symbolizer" ? "--obj=" + path : path});
  Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.err, "");
  return outcome.out;
}

/// Moves the addresses of `shuffle.pairs` by `offset` before it looks them up.
void expectSameSource(const Shuffle &shuffle, Bytes before, Bytes after, uint64_t offset = 0) {
  EXPECT_THAT(shuffle.warnings, IsEmpty());
  EXPECT_THAT(tool("llvm-dwarfdump", after, {"--verify"}), HasSubstr("No errors"));
  std::vector<std::string> old = {"--functions=short"}, moved = old;
  for (auto [from, to] : shuffle.pairs) {
    bool inFunction = llvm::any_of(shuffle.input.symbols, [&](const Symbol &symbol) {
      return from - symbol.address < symbol.size;
    });
    if (inFunction) {
      old.push_back(std::to_string(from + offset));
      moved.push_back(std::to_string(to + offset));
    }
  }
  std::string expected = tool("llvm-symbolizer", before, old);
  EXPECT_THAT(expected, HasSubstr("mix\n"));
  EXPECT_TRUE(tool("llvm-symbolizer", after, moved) == expected);
}

/// The numbers of each "[0x..., 0x...)" that llvm-dwarfdump prints.
std::vector<uint64_t> rangesIn(const std::string &dump) {
  std::vector<uint64_t> numbers;
  for (size_t at = dump.find("[0x"); at != std::string::npos; at = dump.find("[0x", at + 1))
    if (dump.compare(at + 19, 4, ", 0x") == 0)
      for (size_t number : {at + 1, at + 21})
        numbers.push_back(std::stoull(dump.substr(number, 18), nullptr, 16));
  return numbers;
}

TEST(DebugInformation, FollowsBothLayouts) {
  for (const char *version : {"-gdwarf-4", "-gdwarf-5"}) {
    std::vector<ByteVector> objects = {
        compile("a", {version, "-fdebug-macro"}),
        compile("b", {version, "-ffunction-sections", "-gdwarf-aranges"})};
    for (std::string packing : {"none", "zlib", "zstd"}) {
      SCOPED_TRACE(version + packing);
      ByteVector linked = link(objects, {"--compress-debug-sections=" + packing});
      Shuffle spread = Shuffle::spread(linked), detour = Shuffle::detour(linked);
      expectSameSource(spread, linked, spread.outputFile);
      expectSameSource(detour, linked, detour.outputFile);

      // The symbolizer reads neither the locations of variables nor the ranges of blocks.
      std::vector<uint64_t> ranges = rangesIn(tool("llvm-dwarfdump", linked, {"--debug-info"}));
      ASSERT_GT(ranges.size(), 40U);
      const AddressMap &map = spread.changes.addresses;
      for (size_t at = 0; at < ranges.size(); at += 2) {
        ranges[at + 1] =
            ranges[at] == ranges[at + 1] ? map.start(ranges[at]) : map.end(ranges[at + 1]);
        ranges[at] = map.start(ranges[at]);
      }
      EXPECT_EQ(rangesIn(tool("llvm-dwarfdump", spread.outputFile, {"--debug-info"})), ranges);
    }
  }
}

TEST(DebugInformation, FollowsInARelocatableObject) {
  for (const char *version : {"-gdwarf-4", "-gdwarf-5"}) {
    Shuffle shuffle = Shuffle::spread(compile("a", {version, "-gz=zlib"}));
    std::vector<std::string> flags = {"--section-start=.text=0x100000"};
    uint64_t text = shuffle.input.sectionAt(shuffle.input.kernels[0].entry)->address;
    expectSameSource(shuffle, link({shuffle.inputFile}, flags), link({shuffle.outputFile}, flags),
                     0x100000 - text);
  }
}

/// The same for the locations of variables, which lie within a function.
std::vector<uint64_t> locationsIn(Bytes object) {
  std::string lists;
  std::string dump = tool("llvm-dwarfdump", object, {"--debug-info"});
  for (StringRef line : llvm::split(dump, '\n'))
    if (line.contains("): DW_OP") && line.trim().substr(1, 18) != line.trim().substr(21, 18))
      lists += line;
  return rangesIn(lists);
}

TEST(DebugInformation, FollowsFunctionsThatChangePlaces) {
  unsigned seed = 0;
  for (const char *version : {"-gdwarf-3", "-gdwarf-4", "-gdwarf-5"}) {
    // Units with one range, with one for each function, and with one for each of two sections.
    TempDir folder;
    std::string header = folder.write(
        "more.h", "__attribute__((section(\".text.more\"))) int NAME(more)(int x) { return x; }");
    std::vector<ByteVector> objects = {compile("a", {version, "-gdwarf-aranges"}),
                                       compile("b", {version, "-ffunction-sections"}),
                                       compile("c", {version, "-include", header})};
    ByteVector linked = link(objects);
    for (unsigned round = 0; round < 2; ++round) {
      SCOPED_TRACE(version + (" " + std::to_string(++seed)));
      Shuffle shuffle = Shuffle::permute(linked, seed);
      expectSameSource(shuffle, linked, shuffle.outputFile);

      const AddressMap &map = shuffle.changes.addresses;
      std::vector<uint64_t> locations = locationsIn(linked);
      ASSERT_GT(locations.size(), 20U);
      for (auto [index, address] : llvm::enumerate(locations))
        address = index % 2 ? map.end(address) : map.start(address);
      EXPECT_EQ(locationsIn(shuffle.outputFile), locations);

      CodeObject output = must(CodeObject::parse(shuffle.outputFile));
      for (auto [before, after] : llvm::zip(shuffle.input.symbols, output.symbols))
        if (before.type == llvm::ELF::STT_FUNC) {
          EXPECT_EQ(after.address, map.start(before.address));
          EXPECT_EQ(after.size, before.size + 4);
          EXPECT_TRUE(output.sections[after.section].contains(after.address));
        }

      // Without a jump to describe, .debug_aranges is edited and not written anew.
      Shuffle plain = Shuffle::permute(linked, seed, false);
      if (version != StringRef("-gdwarf-3"))
        expectSameSource(plain, linked, plain.outputFile);

      const ByteVector &object = objects[round * 2];
      Shuffle unlinked = Shuffle::permute(object, seed);
      std::vector<std::string> flags = {"--section-start=.text=0x100000"};
      uint64_t text = unlinked.input.sectionAt(unlinked.input.kernels[0].entry)->address;
      std::erase_if(unlinked.pairs, [&](auto pair) { return pair.first - text >= 0x10000; });
      expectSameSource(unlinked, link({object}, flags), link({unlinked.outputFile}, flags),
                       0x100000 - text);
    }
  }
}

ByteVector withFrames(const std::string &section, const std::vector<std::string> &flags = {}) {
  return assemble(".cfi_sections " + section + kernelSource(R"(
    .cfi_startproc
    .cfi_def_cfa 64, 0
    .fill 10, 4, 0xbf800000
    .cfi_def_cfa_offset 16
    .fill 100, 4, 0xbf800000
    .cfi_def_cfa_offset 32
    s_nop 0
    .cfi_endproc)"),
                  flags);
}

std::string frameRow(uint64_t address, StringRef rule) {
  return llvm::formatv("{0:x}: CFA=SGPR32{1}\n", address, rule);
}

TEST(CallFrames, RowsFollowTheCode) {
  for (bool loaded : {false, true}) {
    Shuffle shuffle = loaded ? Shuffle::spread(withFrames(".eh_frame", {"--eh-frame-hdr"}), 100)
                             : Shuffle::spread(withFrames(".debug_frame"));
    EXPECT_THAT(shuffle.warnings, IsEmpty());
    std::string dump = tool("llvm-dwarfdump", shuffle.outputFile, {"--debug-frame"});
    auto moved = [&](uint64_t offset) {
      return shuffle.changes.addresses.start(shuffle.input.kernels[0].entry + offset);
    };
    EXPECT_THAT(dump, HasSubstr(frameRow(moved(0), "")));
    EXPECT_THAT(dump, HasSubstr(frameRow(moved(40), "+16")));
    EXPECT_THAT(dump, HasSubstr(frameRow(moved(440), "+32")));
    if (loaded)
      EXPECT_THAT(
          tool("llvm-readelf", shuffle.outputFile, {"--unwind"}),
          HasSubstr(llvm::formatv("initial_location: {0:x}\n      address", moved(0)).str()));
  }
}

TEST(CallFrames, IndexStaysSortedWhenFunctionsChangePlaces) {
  std::string source = ".cfi_sections .eh_frame, .debug_frame\n";
  for (unsigned index = 0; index < 6; ++index)
    source += llvm::formatv("f{0}: .cfi_startproc\n .cfi_def_cfa 64, {0}\n s_nop 0\n .cfi_endproc\n"
                            ".size f{0}, 4\n .p2align 4\n",
                            index + 1);
  Shuffle shuffle = Shuffle::permute(assemble(source, {"--eh-frame-hdr"}), 1);
  EXPECT_THAT(shuffle.warnings, IsEmpty());
  std::string frames = tool("llvm-dwarfdump", shuffle.outputFile, {"--debug-frame"});
  std::vector<uint64_t> entries, indexed;
  for (const Symbol &symbol : shuffle.input.symbols)
    if (symbol.size) {
      entries.push_back(shuffle.changes.addresses.start(symbol.address));
      EXPECT_EQ(
          StringRef(frames).count(frameRow(entries.back(), "+" + symbol.name.drop_front().str())),
          2U);
    }
  EXPECT_THAT(frames, HasSubstr(frameRow(shuffle.changes.addresses.detours[0].newAddress, "+1")));
  std::string index = tool("llvm-readelf", shuffle.outputFile, {"--unwind"});
  for (StringRef line : llvm::split(StringRef(index).split(".eh_frame section").first, '\n'))
    if (line.consume_front("      initial_location: "))
      indexed.push_back(std::stoull(line.str(), nullptr, 16));
  EXPECT_FALSE(std::ranges::is_sorted(entries));
  std::ranges::sort(entries);
  EXPECT_EQ(indexed, entries);
}

TEST(CallFrames, TrampolineHasTheRulesOfItsSite) {
  Shuffle shuffle = Shuffle::detour(withFrames(".debug_frame"));
  std::string dump = tool("llvm-dwarfdump", shuffle.outputFile, {"--debug-frame"});
  uint64_t first = appendAddress(shuffle.input);
  EXPECT_THAT(dump, HasSubstr(frameRow(first, "")));
  EXPECT_THAT(dump, HasSubstr(frameRow(first + 48, "+16")));
}

TEST(DebugInformation, IsDroppedIfItCannotBeRead) {
  std::string source =
      ".cfi_sections .debug_frame" + kernelSource(".cfi_startproc\ns_nop 0\n.cfi_endproc") + R"(
    .section .debug_info
    .long 8, 0xdeadbeef, .debug_str
    .section .debug_str
    .asciz "name"
  )";
  for (const ByteVector &file : {assemble(source), assembleObject(source)}) {
    Shuffle shuffle = Shuffle::spread(file);
    EXPECT_THAT(shuffle.warnings, ElementsAre(HasSubstr("dropped the debug information")));
    std::string listing = tool("llvm-readelf", shuffle.outputFile, {"--all"});
    EXPECT_THAT(listing, Not(HasSubstr(".debug_info")));
    EXPECT_THAT(listing, HasSubstr(".debug_frame"));
    if (shuffle.input.relocatable)
      EXPECT_THAT(disassemble(link({shuffle.outputFile})), HasSubstr("s_endpgm"));
  }
}

} // namespace
} // namespace restep::object
