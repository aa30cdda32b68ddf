// These tests replace objects with longer ones of their own making, so they need no rewriter.
#include "formats/containers/host_elf.h"
#include "formats/containers/walk.h"
#include "harness/containers.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/MD5.h>

#include <random>

namespace restep::containers {
namespace {

using namespace restep::testing;
using namespace ::testing;

const ByteVector &smallObject() {
  static const ByteVector object = assembleKernel("s_nop 0");
  return object;
}

/// Noise does not compress, so the object outgrows any padding.
ByteVector withNoise(ByteVector object, size_t size) {
  std::mt19937 random(size);
  std::generate_n(std::back_inserter(object), size, random);
  return object;
}

Expected<Replaced> replaceAll(Bytes file, const ByteVector &object, unsigned jobs = 1) {
  return replaceObjects(file,
                        [&](const FoundObject &found) -> Expected<std::optional<Image>> {
                          return found.isGfx1250 ? std::optional(Image(object)) : std::nullopt;
                        },
                        {jobs});
}

struct Listing {
  std::vector<ByteVector> ours, others;
  std::vector<std::string> locations;
  Inventory inventory;
};

Listing list(Bytes file) {
  Listing listing;
  listing.inventory = must(forEachObject(file, [&](const FoundObject &found) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(found.bytes.data()) % 8, 0u);
    (found.isGfx1250 ? listing.ours : listing.others).push_back(found.bytes.vec());
    listing.locations.push_back(found.location);
    return Error::success();
  }));
  return listing;
}

Error compare(Bytes before, Bytes after) {
  return forEachObjectPair(before, after, [](auto &, Bytes) { return Error::success(); })
      .takeError();
}

Failure failureOf(Bytes file) {
  Error error = replaceAll(file, smallObject()).takeError();
  return error ? takeFailure(std::move(error)) : Failure{Status::ok};
}

MATCHER_P(IsObject, object, "") { return arg == object; }

class EachKind : public TestWithParam<std::string> {};

TEST_P(EachKind, OtherToolsUnpackAnObjectThatGrew) {
  ContainerKind kind = containerKind(GetParam());
  ByteVector before = kind.make(smallObject()), grown = withNoise(smallObject(), 9001);
  Listing old = list(before);
  EXPECT_THAT(old.ours, AllOf(Not(IsEmpty()), Each(IsObject(smallObject()))));
  EXPECT_THAT(old.inventory.unexamined, IsEmpty());

  ByteVector after = must(replaceAll(before, grown)).output->toBytes();
  EXPECT_THAT(kind.unpack(after), AllOf(Not(IsEmpty()), Each(IsObject(grown))));
  Listing now = list(after);
  EXPECT_THAT(now.ours, Each(IsObject(grown)));
  EXPECT_TRUE(now.others == old.others);
  EXPECT_EQ(now.locations, old.locations);
  must(compare(before, after));

  // Damage may be accepted or refused, but never read out of bounds, which sanitizers would show.
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    ByteVector damaged = before;
    damaged[random() % std::min<size_t>(damaged.size(), round % 2 ? 256 : SIZE_MAX)] = random();
    if (Expected<Replaced> result = replaceAll(damaged, grown); !result)
      EXPECT_NE(takeFailure(result.takeError()).cause, "");
    else if (result->output)
      EXPECT_EQ(result->output->toBytes().size(), result->output->size());
  }
}

std::vector<std::string> kindNames() {
  std::vector<std::string> names;
  for (const ContainerKind &kind : containerKinds())
    names.push_back(kind.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, EachKind, ValuesIn(kindNames()),
                         [](const auto &info) { return info.param; });

TEST(HostBinary, ALargeSectionLeavesNoDeadCopyAndCanMoveAgain) {
  for (const char *name : {"library_bfd", "executable_lld"}) {
    SCOPED_TRACE(name);
    ContainerKind kind = containerKind(name);
    ByteVector before = kind.make(withNoise(smallObject(), 600'000));
    ByteVector grown = withNoise(smallObject(), 620'000);
    ByteVector once = must(replaceAll(before, grown)).output->toBytes();
    EXPECT_LT(once.size(), before.size() + 80'000);
    EXPECT_TRUE(once == must(replaceAll(before, grown, 4)).output->toBytes(4));
    EXPECT_THAT(kind.unpack(once), Each(IsObject(grown)));

    grown = withNoise(smallObject(), 640'000);
    EXPECT_THAT(kind.unpack(must(replaceAll(once, grown)).output->toBytes()),
                Each(IsObject(grown)));
  }
}

TEST(HostBinary, BundlesThatStillFitStayWhereTheyAre) {
  ContainerKind kind = containerKind("pie_bfd");
  ByteVector before = kind.make(withNoise(smallObject(), 5000));
  ByteVector after = must(replaceAll(before, smallObject())).output->toBytes();
  EXPECT_EQ(after.size(), before.size());
  EXPECT_THAT(kind.unpack(after), Each(IsObject(smallObject())));
}

TEST(HostBinary, AWrapperThatLeadsElsewhereIsNoticed) {
  ByteVector before = containerKind("executable_bfd").make(smallObject()), after = before;
  after[asText(after).find(StringRef("FPIH\1\0", 6)) + 8] += 8;
  EXPECT_EQ(takeFailure(compare(before, after)).status, Status::finding);

  Failure failure = takeFailure(replaceAll(after, withNoise(smallObject(), 9001)).takeError());
  EXPECT_EQ(failure.status, Status::refused);
  EXPECT_THAT(failure.cause, HasSubstr("no wrapper points to it"));
}

TEST(HostBinary, APointerWhoseRelocationCannotFollowIsRefused) {
  using namespace llvm::ELF;
  for (const char *name : {"pie_bfd", "openmp_pie"}) {
    ByteVector file = containerKind(name).make(smallObject());
    HostElf elf = must(HostElf::parse(file));
    for (const SectionHeader &table : elf.sections)
      if (table.sh_type == SHT_RELA)
        elf.forEach<ElfRelocation>(table, [&](uint64_t offset, ElfRelocation relocation) {
          if (relocation.getType() == R_X86_64_RELATIVE)
            relocation.setType(R_X86_64_IRELATIVE);
          store(&file[offset], relocation);
        });
    Failure failure = takeFailure(replaceAll(file, withNoise(smallObject(), 9001)).takeError());
    EXPECT_EQ(failure.status, Status::refused) << name;
    EXPECT_THAT(failure.cause, HasSubstr("cannot follow")) << name;
  }
}

TEST(HostBinary, NoTableIsPatchedWithinAnEmbeddedObject) {
  ByteVector file = containerKind("pie_bfd").make(smallObject());
  ByteVector grown = withNoise(smallObject(), 9001);
  auto header = load<llvm::ELF::Elf64_Ehdr>(file.data());
  ByteVector table = Bytes(file).drop_front(header.e_shoff).vec();
  const size_t start = file.size();
  llvm::append_range(file, otherGpuObject());
  const size_t end = file.size();
  llvm::append_range(file, table);
  header.e_shoff = end;
  store(file.data(), header);
  EXPECT_THAT(list(must(replaceAll(file, grown)).output->toBytes()).others,
              Contains(IsObject(otherGpuObject())));

  // Now the object's last section reaches over the host's section headers.
  uint8_t *last = &file[end - sizeof(SectionHeader)];
  auto section = load<SectionHeader>(last);
  section.sh_size = file.size() - start - section.sh_offset;
  store(last, section);
  EXPECT_THAT(takeFailure(replaceAll(file, grown).takeError()).cause, HasSubstr("overlap"));
}

TEST(HostBinary, NoFragmentIsMadeToLookWhole) {
  ByteVector file = containerKind("pie_bfd").make(smallObject());
  ByteVector grown = withNoise(smallObject(), 9001);
  file.resize(llvm::alignTo(file.size(), 4096) + 8);
  const size_t start = file.size();
  llvm::append_range(file,
                     Bytes(makeBundle(otherGpuObject(), {"-compress"}, "gfx90a")).take_front(64));
  // The padding before the moved section would supply the rest.
  store<uint64_t>(&file[start + 8], 128);
  EXPECT_THAT(takeFailure(replaceAll(file, grown).takeError()).cause, HasSubstr("misread"));
  store<uint64_t>(&file[start + 8], 1 << 20);
  EXPECT_THAT(list(must(replaceAll(file, grown)).output->toBytes()).ours,
              Contains(IsObject(grown)));
}

TEST(CompressedBundle, TheHashIsThatOfTheNewContents) {
  ByteVector grown = withNoise(smallObject(), 100);
  ByteVector after =
      must(replaceAll(makeBundle(smallObject(), {"-compress"}), grown)).output->toBytes();
  EXPECT_EQ(load<uint64_t>(&after[24]), llvm::MD5::hash(makeBundle(grown)).low());
}

/// Bytes that lie within a container, and in none of its entries.
const StringRef stray = "sixteen of these";

ByteVector withStrayAtEnd(const char *kind) {
  ByteVector file = containerKind(kind).make(smallObject());
  llvm::append_range(file, stray);
  return file;
}

void expectStrayIsKept(Bytes file) {
  ByteVector grown = withNoise(smallObject(), 9001);
  ByteVector after = must(replaceAll(file, grown)).output->toBytes();
  EXPECT_TRUE(asText(after).contains(stray));
  EXPECT_THAT(list(after).ours, ElementsAre(IsObject(grown)));
}

TEST(StrayBytes, AnOffloadBinaryKeepsThemAfterItsImage) {
  ByteVector file = withStrayAtEnd("offload_binary");
  store<uint64_t>(&file[8], file.size());
  expectStrayIsKept(file);
}

TEST(StrayBytes, AKpackKeepsThemAfterItsLastFrame) {
  ByteVector file = containerKind("kpack_zstd").make(smallObject());
  auto contents = load<uint64_t>(&file[8]);
  file.insert(file.begin() + static_cast<ptrdiff_t>(contents), stray.begin(), stray.end());
  store<uint64_t>(&file[8], contents + stray.size());
  constexpr StringRef sizeKey = "zstd_size\xcd";
  uint8_t *size = &file[asText(file).find(sizeKey) + sizeKey.size()];
  llvm::support::endian::write16be(size, llvm::support::endian::read16be(size) + stray.size());
  expectStrayIsKept(file);
}

TEST(StrayBytes, AKpackWithThemAfterItsTableIsRefused) {
  ByteVector file = withStrayAtEnd("kpack_zstd");
  EXPECT_THAT(failureOf(file).cause, HasSubstr("data after its table of contents"));
  std::ranges::fill(std::span(file).last(stray.size()), 0);
  EXPECT_EQ(failureOf(file).status, Status::ok);
}

TEST(StrayBytes, AZlibStreamWithThemIsBadInput) {
  ByteVector file = withStrayAtEnd("bundle_v2_zlib");
  store<uint32_t>(&file[8], file.size());
  EXPECT_THAT(failureOf(file).cause, HasSubstr("damaged"));
  std::ranges::fill(std::span(file).last(stray.size()), 0);
  EXPECT_EQ(failureOf(file).status, Status::ok);
}

TEST(Search, FindsObjectsAtAnyOffsetButCannotWriteThemBack) {
  for (const ByteVector &inner : {smallObject(), makeBundle(smallObject(), {"-compress"})})
    for (size_t offset : {1, 253, 254, 255, 256, 1000}) {
      ByteVector file(offset, 'x');
      llvm::append_range(file, inner);
      EXPECT_THAT(list(file).ours, ElementsAre(IsObject(smallObject()))) << offset;
      EXPECT_EQ(failureOf(file).status, Status::refused);
    }
}

TEST(Search, CoversWhatFollowsABundle) {
  ByteVector file = makeBundle(otherGpuObject(), {}, "gfx90a");
  llvm::append_range(file, smallObject());
  EXPECT_THAT(list(file).ours, SizeIs(1));
}

TEST(Inventory, ListsWhatWasNotExamined) {
  auto reasons = [](Bytes file) {
    std::string text;
    for (const Unexamined &each : list(file).inventory.unexamined)
      text += each.location + ": " + each.reason + "\n";
    return text;
  };
  Bytes bitcode = asBytes("BC\xc0\xde and more");
  EXPECT_THAT(reasons(makeBundle(bitcode, {}, "gfx1250:xnack+")),
              HasSubstr("gfx1250:xnack+: LLVM bitcode"));
  EXPECT_EQ(reasons(makeBundle(bitcode, {}, "gfx90a")), "");
  EXPECT_THAT(reasons(makeBundle(asBytes("text"))), HasSubstr("not a code object"));
  EXPECT_THAT(reasons(asBytes("\x04\x22\x4d\x18 and more")), HasSubstr("LZ4"));

  ByteVector cut = {'x'};
  llvm::append_range(cut, Bytes(smallObject()).take_front(200));
  EXPECT_THAT(reasons(cut), HasSubstr("the start of a gfx1250 code object"));
  EXPECT_FALSE(list(asBytes("KPAK is a format\n")).inventory.recognised);
}

TEST(Limits, SizesThatLieAreBadInput) {
  auto causeWith = [](ByteVector file, size_t offset, uint64_t value) {
    store(&file[offset], value);
    Failure failure = failureOf(file);
    EXPECT_EQ(failure.status, Status::badInput);
    return failure.cause;
  };
  ByteVector plain = makeBundle(smallObject()), packed = makeBundle(smallObject(), {"-compress"});
  size_t lastRecord = asText(plain).find("hipv4-amdgcn-amd-amdhsa--gfx1250") - 24;
  EXPECT_THAT(causeWith(plain, 24, UINT64_MAX), HasSubstr("the limit is 1000000"));
  EXPECT_THAT(causeWith(plain, lastRecord, 4096 + 8), HasSubstr("overlaps another"));
  EXPECT_THAT(causeWith(plain, lastRecord, 40), HasSubstr("overlaps the bundle's table"));
  EXPECT_THAT(causeWith(plain, lastRecord + 8, UINT64_MAX), HasSubstr("cut short"));
  EXPECT_THAT(causeWith(packed, 8, packed.size() + 1), HasSubstr("cut short"));
  EXPECT_THAT(causeWith(packed, 16, uint64_t{1} << 50), HasSubstr("the limit is"));
  EXPECT_THAT(causeWith(packed, 16, 1 << 30), HasSubstr("the limit for a file of its size"));
  EXPECT_THAT(causeWith(packed, 16, plain.size() + 1), HasSubstr("does not unpack to"));
}

TEST(Limits, NestingIsBounded) {
  ByteVector file = smallObject();
  for (int depth = 0; depth < 9; ++depth)
    file = makeBundle(file, {"-compress"});
  EXPECT_THAT(failureOf(file).cause, HasSubstr("nested more than 16 deep"));
}

} // namespace
} // namespace restep::containers
