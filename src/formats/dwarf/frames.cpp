// Call frame information.
//
// A frame description (FDE) covers one function. Its instructions change the unwinding rules and
// advance through the code, and only the advances depend on the layout. A trampoline gets a
// description of its own, with the rules that hold at its site.
#include "formats/dwarf/dwarf.h"

#include <llvm/DebugInfo/DWARF/LowLevel/DWARFCFIProgram.h>

#include <algorithm>

namespace restep::object::debug {

using namespace dwarf;

namespace {

constexpr uint8_t relative32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4;

/// What a common entry (CIE) says about the descriptions that use it.
struct Common {
  uint64_t unit = 0;
  bool augmented = false, relative = false;
};

/// From `address` on, the rules are the first `ruleBytes` of the function's.
struct Row {
  uint64_t address = 0, ruleBytes = 0;
};

void appendAdvance(ByteVector &out, uint64_t units) {
  if (units < 64)
    return out.push_back(DW_CFA_advance_loc | units);
  unsigned log = units <= UINT8_MAX ? 0 : units <= UINT16_MAX ? 1 : 2;
  out.push_back(DW_CFA_advance_loc1 + log);
  appendFixed(out, units, 1 << log);
}

class Frames {
public:
  Frames(DebugSection &section, const Addresses &addresses, std::optional<uint64_t> loadedAt)
      : section(section), addresses(addresses), loadedAt(loadedAt),
        roomLeft(16 * addresses.draft.object.file.size()) {
    if (!loadedAt && !addresses.draft.object.relocatable)
      detours = addresses.map.detours;
    std::ranges::sort(detours, {}, [](const AddressMap::Run &run) {
      return std::pair(run.oldAddress, run.newAddress);
    });
  }

  Error follow() {
    for (Reader reader(section.bytes()); !reader.atEnd();) {
      Contribution entry(reader);
      if (!reader.failed && entry.length.value == 0)
        continue;
      Field link = entry.body.fixed(loadedAt ? 4 : entry.offsetBytes());
      bool common = link.value == (loadedAt ? 0 : llvm::maxUIntN(8 * link.size));
      if (!(common ? readCommon(entry) : followDescription(entry, link)))
        return badInput("cannot follow the entry at {0:x}", entry.start);
    }
    section.seal();
    for (const auto &[entry, link] : descriptions) {
      section.resize(entry);
      if (!loadedAt)
        section.patch(link, section.moved(link.value));
    }
    for (const Trampoline &trampoline : trampolines)
      append(trampoline);
    return Error::success();
  }

private:
  struct Trampoline {
    uint64_t common = 0, address = 0, end = 0;
    ByteVector rules;
  };

  bool readCommon(Contribution &entry) {
    Reader &reader = entry.body;
    uint64_t version = reader.fixed(1).value;
    // AMD's compiler names its extensions to expressions in brackets.
    StringRef augmentation = reader.text().split('[').first;
    if (version >= 4 && reader.fixed(2).value != addressBytes)
      return false;
    Common &common = commons[entry.start];
    common.unit = reader.leb().value;
    reader.leb();                                  // The unit of data.
    version == 1 ? reader.fixed(1) : reader.leb(); // The return address.
    if (augmentation == "zR") {
      reader.leb();
      uint64_t encoding = reader.fixed(1).value;
      common.augmented = true;
      common.relative = encoding == relative32;
      return loadedAt && common.relative && common.unit && !reader.failed;
    }
    return augmentation.empty() && !loadedAt && common.unit && !reader.failed;
  }

  /// Patches the address and length of a description, and returns them as they were.
  std::pair<uint64_t, uint64_t> followRange(Reader &reader, const Common &common) {
    unsigned size = common.relative ? 4 : addressBytes;
    Field start = reader.fixed(size), length = reader.fixed(size);
    uint64_t begin = start.value;
    if (std::optional<uint64_t> linked = section.relocatedAt(start.offset)) {
      begin = *linked;
    } else if (common.relative) {
      uint64_t place = loadedAt.value_or(0) + start.offset;
      begin = place + int32_t(start.value);
      auto distance = int64_t(addresses.start(begin) - place);
      reader.failed |= !llvm::isInt<32>(distance);
      section.patch(start, uint32_t(distance));
    } else {
      section.patch(start, addresses.start(begin));
    }
    section.patch(length, addresses.length(begin, length.value));
    return {begin, begin + length.value};
  }

  bool followDescription(Contribution &entry, const Field &link) {
    Reader &reader = entry.body;
    auto found = commons.find(loadedAt ? link.offset - link.value : link.value);
    if (found == commons.end())
      return false;
    const Common &common = found->second;
    auto [begin, end] = followRange(reader, common);
    if (common.augmented)
      reader.skip(reader.leb().value);
    descriptions.emplace_back(entry, link);
    if (reader.failed || !addresses.isCode(begin))
      return !reader.failed;

    uint64_t first = reader.offset(), oldSize = entry.end() - first;
    if (!translate(reader, common.unit, begin, end))
      return false;
    if (program.size() > oldSize && loadedAt)
      return false;
    uint64_t growth = program.size() > oldSize ? program.size() - oldSize : 0;
    program.resize(oldSize + llvm::alignTo(growth, addressBytes), DW_CFA_nop);
    if (oldSize)
      section.replace(first, oldSize, program);
    return addTrampolines(link.value, begin, end);
  }

  /// Fills `program` with the new instructions, and `rules` and `rows` with their meaning.
  bool translate(Reader &reader, uint64_t unit, uint64_t begin, uint64_t end) {
    program.clear();
    rules.clear();
    rows = {{begin, 0}};
    llvm::DWARFDataExtractorSimple data(reader.bytes, true, addressBytes);
    while (!reader.atEnd()) {
      uint64_t at = reader.offset(), next = at;
      CFIProgram one(unit, 1, llvm::Triple::amdgcn);
      if (llvm::errorToBool(one.parse(data, &next, at + 1)) || one.empty() || next <= at ||
          !reader.skip(next - at))
        return false;
      const CFIProgram::Instruction &instruction = *one.begin();
      switch (instruction.Opcode) {
      case DW_CFA_nop: break;
      case DW_CFA_set_loc: return false;
      case DW_CFA_advance_loc:
      case DW_CFA_advance_loc1:
      case DW_CFA_advance_loc2:
      case DW_CFA_advance_loc4: {
        uint64_t from = rows.back().address, to = from + instruction.Ops[0] * unit;
        auto moved = [&](uint64_t address) {
          return address >= end ? addresses.end(begin, address) : addresses.start(address);
        };
        uint64_t distance = moved(to) - moved(from);
        if (to < from || distance % unit || distance / unit > UINT32_MAX)
          return false;
        appendAdvance(program, distance / unit);
        rows.push_back({to, rules.size()});
        break;
      }
      default:
        llvm::append_range(program, reader.bytes.slice(at, next - at));
        llvm::append_range(rules, reader.bytes.slice(at, next - at));
        rows.back().ruleBytes = rules.size();
      }
    }
    return true;
  }

  bool addTrampolines(uint64_t common, uint64_t begin, uint64_t end) {
    auto detour = std::ranges::lower_bound(detours, begin, {}, &AddressMap::Run::oldAddress);
    for (; detour != detours.end() && detour->oldAddress < end; ++detour) {
      auto row = std::ranges::upper_bound(rows, detour->oldAddress, {}, &Row::address) - 1;
      // Instructions that were moved as they are can span several rows.
      for (uint64_t done = 0; done < detour->newSize; ++row) {
        uint64_t upTo = detour->newSize;
        if (detour->kept && row + 1 != rows.end())
          upTo = std::min(upTo, row[1].address - detour->oldAddress);
        if (!addTrampoline(common, detour->newAddress + done, detour->newAddress + upTo,
                           Bytes(rules).take_front(row->ruleBytes)))
          return false;
        done = upTo;
      }
    }
    return true;
  }

  bool addTrampoline(uint64_t common, uint64_t address, uint64_t end, Bytes holding) {
    Trampoline *last = trampolines.empty() ? nullptr : &trampolines.back();
    bool continues =
        last && last->end == address && last->common == common && Bytes(last->rules) == holding;
    uint64_t cost = continues ? 1 : 32 + holding.size();
    if (cost > roomLeft)
      return false;
    roomLeft -= cost;
    if (continues)
      last->end = end;
    else if (address != end)
      trampolines.push_back({common, address, end, holding.vec()});
    return true;
  }

  void append(const Trampoline &trampoline) {
    ByteVector entry(4);
    appendFixed(entry, section.moved(trampoline.common), 4);
    appendFixed(entry, trampoline.address, addressBytes);
    appendFixed(entry, trampoline.end - trampoline.address, addressBytes);
    llvm::append_range(entry, trampoline.rules);
    entry.resize(llvm::alignTo(entry.size(), addressBytes), DW_CFA_nop);
    store<uint32_t>(entry.data(), entry.size() - 4);
    section.append(entry);
  }

  DebugSection &section;
  const Addresses &addresses;
  std::optional<uint64_t> loadedAt;
  uint64_t roomLeft; ///< For the descriptions of trampolines, which repeat their function's rules.
  std::vector<AddressMap::Run> detours; ///< By old address.
  std::map<uint64_t, Common> commons;
  std::vector<std::pair<Contribution, Field>> descriptions;
  std::vector<Trampoline> trampolines;

  ByteVector program, rules;
  std::vector<Row> rows;
};

} // namespace

Error followFrames(DebugSection &frames, const Addresses &addresses,
                   std::optional<uint64_t> loadedAt) {
  return Frames(frames, addresses, loadedAt).follow();
}

// .eh_frame_hdr is a table for binary search, of each function's address and description.
Error followFrameIndex(DebugSection &index, const Addresses &addresses, uint64_t loadedAt) {
  constexpr uint8_t header[] = {1, relative32, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
  if (!asText(index.bytes()).starts_with(asText(header)))
    return badInput("its index has an unknown encoding");
  Reader reader(index.bytes(), sizeof header + 4);
  uint64_t count = reader.fixed(4).value;
  Reader places = reader;
  std::vector<std::pair<int64_t, uint64_t>> entries;
  for (; count && !reader.failed; --count) {
    auto distance = int64_t(addresses.start(loadedAt + int32_t(reader.fixed(4).value)) - loadedAt);
    entries.emplace_back(distance, reader.fixed(4).value);
    reader.failed |= !llvm::isInt<32>(distance);
  }
  std::ranges::sort(entries);
  for (auto [distance, description] : entries) {
    index.patch(places.fixed(4), uint32_t(distance));
    index.patch(places.fixed(4), description);
  }
  return reader.failed ? badInput("cannot follow its index") : Error::success();
}

} // namespace restep::object::debug
