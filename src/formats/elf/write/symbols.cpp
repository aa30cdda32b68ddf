// Symbols follow the code, and generated code gets symbols of its own.
#include "formats/elf/write/steps.h"

#include <llvm/Support/LEB128.h>

#include <algorithm>

namespace restep::object {

using namespace llvm::ELF;

namespace {

bool followsCode(const CodeObject &object, const Symbol &symbol) {
  if (symbol.section >= object.sections.size() || symbol.type == STT_SECTION)
    return false;
  const Section &section = object.sections[symbol.section];
  return section.isCode() && symbol.address - section.address <= section.size;
}

uint64_t endOf(const Draft &draft, unsigned index) {
  return draft.address(index) + draft.size(index);
}

/// The last section that starts at or before `address`: code may have grown past its old end.
unsigned sectionFor(const Draft &draft, uint64_t address) {
  if (draft.appended && address >= draft.address(draft.appended))
    return draft.appended;
  const std::vector<unsigned> &sections = draft.object.sectionsByAddress;
  auto after = std::ranges::upper_bound(sections, address, {},
                                        [&](unsigned section) { return draft.address(section); });
  return after == sections.begin() ? 0 : after[-1];
}

void place(Elf64_Sym &raw, const Draft &draft, Location where) {
  raw.st_shndx = where.section;
  raw.st_value = where.address - (draft.object.relocatable ? draft.address(where.section) : 0);
}

/// A size stops at the end of the section, should the rest of the symbol have gone elsewhere.
uint64_t movedSize(const Draft &draft, const AddressMap &map, const Symbol &symbol,
                   Location start) {
  uint64_t room = draft.object.sections[symbol.section].end() - symbol.address;
  if (symbol.size == 0 || room == 0)
    return 0;
  // Padding at its end may have been left behind.
  uint64_t oldEnd = symbol.address + std::min(symbol.size, room);
  auto last = std::ranges::lower_bound(map.runs, oldEnd, {}, &AddressMap::Run::oldAddress);
  while (last != map.runs.begin() && last[-1].newSize == 0 && last[-1].oldAddress > symbol.address)
    --last;
  if (last != map.runs.begin() && last[-1].oldAddress + last[-1].oldSize > symbol.address)
    oldEnd = std::min(oldEnd, last[-1].oldAddress + last[-1].oldSize);
  return std::clamp(map.end(oldEnd), start.address, endOf(draft, start.section)) - start.address;
}

bool isRenumberable(uint32_t type) {
  return type == SHT_RELA || type == SHT_REL || type == SHT_GROUP || type == SHT_LLVM_ADDRSIG ||
         type == SHT_LLVM_CALL_GRAPH_PROFILE; // The last names symbols through relocations.
}

ByteVector renumberList(Bytes list, llvm::function_ref<uint32_t(uint32_t)> renumber) {
  ByteVector result;
  const char *fault = nullptr;
  for (const uint8_t *at = list.begin(); at != list.end() && !fault;) {
    uint8_t encoded[10];
    uint32_t symbol = renumber(llvm::decodeULEB128AndInc(at, list.end(), &fault));
    result.insert(result.end(), encoded, encoded + llvm::encodeULEB128(symbol, encoded));
  }
  return result;
}

void renumberUses(Draft &draft, unsigned user, llvm::function_ref<uint32_t(uint32_t)> renumber) {
  auto relink = [&](auto &record, size_t) { record.setSymbol(renumber(record.getSymbol())); };
  Elf64_Shdr &header = draft.header(user);
  if (header.sh_type == SHT_RELA)
    updateRecords<Elf64_Rela>(draft.edit(user), relink);
  else if (header.sh_type == SHT_REL)
    updateRecords<Elf64_Rel>(draft.edit(user), relink);
  else if (header.sh_type == SHT_GROUP)
    header.sh_info = renumber(header.sh_info);
  else if (header.sh_type == SHT_LLVM_ADDRSIG)
    draft.edit(user) = renumberList(draft.edit(user), renumber);
}

} // namespace

Location locate(const Draft &draft, const AddressMap &map, unsigned index, uint64_t address) {
  const Section &section = draft.object.sections[index];
  if (!section.isCode() || section.size == 0)
    return {index, address};
  // The analysis takes a symbol to stand for the word that holds it.
  uint64_t moved =
      address == section.end() ? map.end(address) : map.start(address - address % 4) + address % 4;
  if (moved != endOf(draft, index) || address != section.end())
    if (unsigned home = sectionFor(draft, moved);
        home >= draft.object.sections.size() || draft.object.sections[home].isCode())
      index = home;
  return {index, std::clamp(moved, draft.address(index), endOf(draft, index))};
}

uint64_t locate(const Draft &draft, const AddressMap &map, const Symbol &symbol) {
  if (!followsCode(draft.object, symbol) || map.jumpAt(symbol.address))
    return symbol.address;
  return locate(draft, map, symbol.section, symbol.address).address;
}

void moveSymbols(Draft &draft, const AddressMap &map) {
  const CodeObject &object = draft.object;
  for (unsigned table = 0; table < object.sections.size() && !map.runs.empty(); ++table) {
    uint32_t type = object.sections[table].type;
    if (type != SHT_SYMTAB && type != SHT_DYNSYM)
      continue;
    const std::vector<Symbol> &symbols =
        type == SHT_SYMTAB ? object.symbols : object.dynamicSymbols;
    updateRecords<Elf64_Sym>(draft.edit(table), [&](Elf64_Sym &raw, size_t index) {
      const Symbol &symbol = symbols[index];
      if (!followsCode(object, symbol))
        return;
      if (uint32_t jump = map.jumpAt(symbol.address);
          jump && (object.relocatable || type == SHT_DYNSYM)) {
        raw.st_size = std::min<uint64_t>(symbol.size, jump);
        return;
      }
      Location start = locate(draft, map, symbol.section, symbol.address);
      place(raw, draft, start);
      raw.st_size = movedSize(draft, map, symbol, start);
    });
  }
}

// Local symbols come first in a table, so every global one gets a new number. The added symbols
// are only for people: they are left out where that cannot be done.
void addSymbols(Draft &draft, ArrayRef<ObjectChanges::LocalFunction> functions) {
  const CodeObject &object = draft.object;
  auto table = std::ranges::find(object.sections, SHT_SYMTAB, &Section::type);
  if (functions.empty() || table == object.sections.end() || table->info == 0)
    return;
  unsigned tableIndex = table - object.sections.begin();
  std::vector<unsigned> users;
  for (unsigned index = 0; index < object.sections.size(); ++index) {
    if (object.sections[index].link != tableIndex || draft.isDropped(index))
      continue;
    if (!isRenumberable(object.sections[index].type) || object.sections[index].isAllocated())
      return;
    users.push_back(index);
  }

  ByteVector names, records(functions.size() * sizeof(Elf64_Sym));
  updateRecords<Elf64_Sym>(records, [&](Elf64_Sym &raw, size_t index) {
    const ObjectChanges::LocalFunction &function = functions[index];
    raw.st_name = draft.size(table->link) + names.size();
    names.insert(names.end(), function.name.begin(), function.name.end());
    names.push_back(0);
    raw.setBindingAndType(STB_LOCAL, STT_FUNC);
    raw.st_size = function.size;
    place(raw, draft, {sectionFor(draft, function.address), function.address});
  });
  draft.append(table->link, std::move(names));
  ByteVector &symbols = draft.edit(tableIndex);
  symbols.insert(symbols.begin() + ptrdiff_t(table->info * sizeof(Elf64_Sym)), records.begin(),
                 records.end());
  draft.header(tableIndex).sh_info += functions.size();

  for (unsigned user : users)
    renumberUses(draft, user, [&](uint32_t symbol) -> uint32_t {
      return symbol < table->info ? symbol : symbol + functions.size();
    });
}

} // namespace restep::object
