// Debug information follows the code, or it goes.
//
// Stale debug information misleads, and unreadable debug information must not stop a rewrite. So
// each group of sections is either followed in full or dropped with a warning.
#include "formats/dwarf/dwarf.h"
#include "formats/elf/write/steps.h"

namespace restep::object {

using namespace debug;

namespace {

constexpr StringRef knownSections[] = {
    ".debug_abbrev",       ".debug_addr",     ".debug_aranges",    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes", ".debug_info",     ".debug_line",       ".debug_line_str",
    ".debug_loc",          ".debug_loclists", ".debug_macinfo",    ".debug_macro",
    ".debug_names",        ".debug_pubnames", ".debug_pubtypes",   ".debug_ranges",
    ".debug_rnglists",     ".debug_str",      ".debug_str_offsets"};

using Group = std::vector<const Section *>;

class Follower {
public:
  Follower(Draft &draft, const AddressMap &map)
      : draft(draft), addresses(draft, map), unpackBudget(unpackBudgetOf(draft.object)) {}

  Error source(const Group &group) {
    Sections sections;
    for (const Section *section : group) {
      if (!llvm::is_contained(knownSections, section->name))
        return badInput("{0} is not supported", section->name);
      if (sections[section->name].exists())
        return badInput("there are several {0} sections", section->name);
      TRY_ASSIGN(sections[section->name], open(*section));
    }
    TRY(followLineTables(sections[".debug_line"], addresses));
    TRY(followUnits(sections, addresses));
    TRY(followAddressTables(sections[".debug_addr"], addresses));
    TRY(followAddressRanges(sections[".debug_aranges"], addresses));
    ByteVector ranges = describeTrampolines(sections, addresses);
    if (addresses.gaveUp())
      return badInput("its ranges are out of all proportion");
    for (auto &[name, section] : sections.byName)
      TRY(section.commit(draft, addresses.map));
    if (!ranges.empty())
      replaceAddressRanges(group, std::move(ranges));
    return Error::success();
  }

  Error frames(const Group &group) {
    if (group.size() > 2)
      return badInput("there are several {0} sections", group.front()->name);
    for (const Section *input : group) {
      TRY_ASSIGN(DebugSection section, open(*input));
      if (input->name == ".eh_frame_hdr")
        TRY(followFrameIndex(section, addresses, input->address));
      else if (input->name == ".eh_frame")
        TRY(followFrames(section, addresses, input->address));
      else
        TRY(followFrames(section, addresses, std::nullopt));
      TRY(section.commit(draft, addresses.map));
    }
    return Error::success();
  }

  /// A loaded section cannot leave the file, so it is zeroed, which reads as an empty table.
  void drop(const Group &group) {
    for (const Section *section : group) {
      unsigned index = draft.object.indexOf(*section);
      if (section->isAllocated() && !draft.object.relocatable)
        draft.replace(index, Image(ByteVector(section->size)));
      else
        draft.drop(index);
    }
  }

private:
  void replaceAddressRanges(const Group &group, ByteVector contents) {
    constexpr StringRef name = ".debug_aranges";
    auto old = std::ranges::find(group, name, &Section::name);
    unsigned index =
        old != group.end()
            ? draft.object.indexOf(**old)
            : draft.add(name, {.sh_type = llvm::ELF::SHT_PROGBITS, .sh_addralign = 1}, {});
    draft.header(index).sh_flags &= ~uint64_t{llvm::ELF::SHF_COMPRESSED};
    draft.replace(index, Image(std::move(contents)));
  }

  Expected<DebugSection> open(const Section &section) {
    return DebugSection::open(addresses, section, unpackBudget);
  }

  Draft &draft;
  Addresses addresses;
  uint64_t unpackBudget;
};

} // namespace

void followDebugInformation(Draft &draft, const AddressMap &map,
                            std::vector<std::string> &warnings) {
  if (map.runs.empty() && map.detours.empty())
    return;
  Group source, frames, loadedFrames, links;
  for (const Section &section : draft.object.sections) {
    StringRef name = section.name;
    if (section.type != llvm::ELF::SHT_PROGBITS || section.isCode())
      continue;
    if (section.isUnwindTable())
      loadedFrames.push_back(&section);
    else if (section.isAllocated())
      continue;
    else if (name == ".debug_frame")
      frames.push_back(&section);
    else if (name.starts_with(".debug") || name.starts_with(".zdebug") || name == ".gdb_index")
      source.push_back(&section);
    else if (name == ".gnu_debuglink" && !map.runs.empty())
      links.push_back(&section);
  }

  if (source.empty() && frames.empty() && loadedFrames.empty() && links.empty())
    return;
  Follower follower(draft, map);
  auto settle = [&](StringRef what, const Group &group, Error error) {
    if (!error)
      return;
    warnings.push_back(("dropped " + what + ": " + takeFailure(std::move(error)).message()).str());
    follower.drop(group);
  };
  if (!source.empty())
    settle("the debug information", source, follower.source(source));
  settle(".debug_frame", frames, follower.frames(frames));
  settle(".eh_frame", loadedFrames, follower.frames(loadedFrames));
  if (!links.empty())
    settle(".gnu_debuglink", links, refuse("the separate file describes the old addresses"));
}

} // namespace restep::object
