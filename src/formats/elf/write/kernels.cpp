// A kernel's entry and resources, in both of its descriptions.
//
// The GPU reads the descriptor and HIP reads the metadata, so the two change together. Metadata is
// spliced, not encoded again: what restep does not know stays as it was, byte for byte.
#include "formats/elf/notes.h"
#include "formats/elf/write/steps.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/BinaryFormat/MsgPackWriter.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>

namespace restep::object {

using namespace llvm::ELF;
using Resources = ObjectChanges::Resources;

namespace {

constexpr unsigned maxVgprs = 1024;

const Resources &resourcesOf(const ObjectChanges &changes, size_t kernel) {
  static const Resources unchanged;
  return changes.kernels.empty() ? unchanged : changes.kernels[kernel];
}

/// A value that is too large becomes the largest.
void setField(uint32_t &word, uint32_t mask, uint32_t value) {
  word = (word & ~mask) | std::min(value, fieldOf(mask, mask)) << std::countr_zero(mask);
}

void grow(Descriptor &descriptor, const Resources &resources) {
  if (resources.vgprs > descriptor.vgprs())
    setField(descriptor.rsrc1, amdhsa::COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT,
             llvm::divideCeil(resources.vgprs, 16) - 1);
  if (resources.scratchBytes > descriptor.scratchBytes) {
    descriptor.scratchBytes = resources.scratchBytes;
    descriptor.rsrc2 |= amdhsa::COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT;
  }
  if (resources.prefetchBytes)
    setField(descriptor.rsrc3, amdhsa::COMPUTE_PGM_RSRC3_GFX12_PLUS_INST_PREF_SIZE,
             llvm::divideCeil(*resources.prefetchBytes, 128));
}

/// In a relocatable object the linker fills in each entry offset. These relocations, by place.
llvm::DenseMap<uint64_t, const Relocation *> entryRelocations(const CodeObject &object) {
  llvm::DenseMap<uint64_t, const Relocation *> found;
  if (object.relocatable)
    for (const Relocation &relocation : object.relocations)
      if (relocation.type == R_AMDGPU_REL64 && relocation.symbol)
        found[relocation.address] = &relocation;
  return found;
}

struct Splice {
  Bytes old; ///< Within the input.
  llvm::SmallString<8> replacement;
};

template <typename Value> Splice splice(Bytes old, Value value) {
  Splice result{old};
  llvm::raw_svector_ostream stream(result.replacement);
  llvm::msgpack::Writer(stream).write(value);
  return result;
}

Expected<std::vector<Splice>> metadataSplices(const CodeObject &object,
                                              const ObjectChanges &changes, bool tagAsA0) {
  std::vector<Splice> splices;
  auto raise = [&](Bytes encoded, uint32_t present, uint64_t wanted) {
    if (wanted > present && !encoded.empty())
      splices.push_back(splice(encoded, wanted));
  };
  for (auto [kernel, resources] : llvm::zip(object.kernels, changes.kernels)) {
    if (!kernel.metadata)
      continue;
    const KernelMetadata &metadata = *kernel.metadata;
    raise(metadata.encodedVgprs, metadata.vgprs, resources.vgprs);
    raise(metadata.encodedSgprs, metadata.sgprs, resources.sgprs);
    raise(metadata.encodedScratchBytes, metadata.scratchBytes, resources.scratchBytes);
    if (resources.scratchBytes > kernel.descriptor.scratchBytes &&
        metadata.encodedScratchBytes.empty())
      return refuse("kernel {0} needs scratch memory, but its metadata has no "
                    ".private_segment_fixed_size",
                    kernel.name);
  }
  if (tagAsA0)
    for (Bytes tag : object.revisionTags)
      splices.push_back(splice(tag, StringRef("A0")));
  std::ranges::sort(splices, {}, [](const Splice &splice) { return splice.old.begin(); });
  return splices;
}

/// Appends `note` to `out`, taking the splices that lie in it from the front of `splices`.
void appendSpliced(Image &out, const Note &note, ArrayRef<Splice> &splices) {
  Image contents;
  const uint8_t *from = note.contents.begin();
  while (!splices.empty() && splices.front().old.begin() < note.contents.end()) {
    const Splice &next = splices.consume_front();
    contents.appendView({from, next.old.begin()});
    contents.append(asBytes(next.replacement).vec());
    from = next.old.end();
  }
  contents.appendView({from, note.contents.end()});

  ByteVector header = note.header.vec();
  store<uint32_t>(&header[offsetof(Elf64_Nhdr, n_descsz)], contents.size());
  out.append(std::move(header));
  out.append(std::move(contents));
}

} // namespace

Error updateDescriptors(Draft &draft, const ObjectChanges &changes) {
  constexpr uint64_t entryField = offsetof(Descriptor, entryOffset);
  const CodeObject &object = draft.object;
  const AddressMap &map = changes.addresses;
  auto linked = entryRelocations(object);
  for (auto [index, kernel] : llvm::enumerate(object.kernels)) {
    const Resources &resources = resourcesOf(changes, index);
    if (resources.vgprs > maxVgprs)
      return refuse("kernel {0} would need {1} VGPRs", kernel.name, resources.vgprs);
    unsigned home = object.indexOf(*object.sectionAt(kernel.descriptorAddress));
    Location place = locate(draft, map, home, kernel.descriptorAddress);
    uint64_t offset = place.address - draft.address(place.section);
    if (!fitsWithin(offset, sizeof(Descriptor), draft.size(place.section)))
      return refuse("the descriptor of kernel {0} lies among code that moves", kernel.name);

    // Aliases share these bytes, so each starts from what the last one left.
    uint8_t *bytes = &draft.edit(place.section)[offset];
    auto descriptor = load<Descriptor>(bytes);
    uint64_t entry = resources.entry.value_or(map.start(kernel.entry));
    grow(descriptor, resources);
    if (const Relocation *relocation = linked.lookup(kernel.descriptorAddress + entryField))
      setAddend(draft, *relocation,
                int64_t(entry + entryField - locate(draft, map, *relocation->symbol)));
    else
      descriptor.entryOffset = int64_t(entry - place.address);
    store(bytes, descriptor);
    draft.prefetchEnd = std::max(draft.prefetchEnd, entry + descriptor.prefetchBytes());
  }
  return Error::success();
}

Error updateMetadata(Draft &draft, const ObjectChanges &changes, bool tagAsA0) {
  TRY_ASSIGN(std::vector<Splice> splices, metadataSplices(draft.object, changes, tagAsA0));
  for (const Section &section : draft.object.sections) {
    auto from = [&](const uint8_t *at) {
      return std::ranges::lower_bound(splices, at, {},
                                      [](const Splice &splice) { return splice.old.begin(); });
    };
    auto first = from(section.bytes.begin()), last = from(section.bytes.end());
    if (first == last)
      continue;
    ArrayRef<Splice> inside(&*first, last - first);
    TRY_ASSIGN(std::vector<Note> notes, readNotes(section));
    Image spliced;
    const uint8_t *kept = section.bytes.begin();
    for (const Note &note : notes) {
      if (inside.empty() || inside.front().old.begin() >= note.contents.end())
        continue;
      spliced.appendView({kept, note.header.begin()});
      appendSpliced(spliced, note, inside);
      spliced.padTo(llvm::alignTo(spliced.size(), noteAlignment(section)));
      uint64_t end =
          llvm::alignTo(note.contents.end() - section.bytes.begin(), noteAlignment(section));
      kept = section.bytes.take_front(end).end();
    }
    spliced.appendView({kept, section.bytes.end()});
    draft.replace(draft.object.indexOf(section), std::move(spliced));
  }
  return Error::success();
}

} // namespace restep::object
