// What --print-after shows: a function as the stages so far have left it.
#include "rewriter/state.h"

namespace restep::rewrite {
namespace {

using analysis::Pos;
using Line = Listing::Line;

std::vector<uint32_t> wordsOf(Bytes bytes) {
  std::vector<uint32_t> words(bytes.size() / 4);
  std::copy_n(bytes.data(), words.size() * 4, reinterpret_cast<uint8_t *>(words.data()));
  return words;
}

/// Before there are functions, the symbols have to do.
void listBySymbol(const State &state, StringRef stage) {
  for (const object::Symbol &symbol :
       state.object.symbols.empty() ? state.object.dynamicSymbols : state.object.symbols) {
    const object::Section *section = state.object.sectionAt(symbol.address);
    if (!symbol.size || !section || !section->isCode())
      continue;
    Bytes code =
        section->bytes.drop_front(symbol.address - section->address).take_front(symbol.size);
    state.options.observer.onListing({stage, symbol.name.str(), {{symbol.address, wordsOf(code)}}});
  }
}

std::string noteOn(const edit::Function &function, Pos at) {
  std::string note;
  for (const edit::Site &site : std::ranges::equal_range(function.sites, at, {}, &edit::Site::at))
    note += (note.empty() ? "" : ", ") + rules::nameOf(site.rule).str();
  return note;
}

std::vector<Line> editedLines(const State &state, const edit::Function &function) {
  const analysis::Text &text = state.program.text;
  std::vector<Line> lines;
  for (Pos at = function.extent.begin; at < function.extent.end;) {
    const Pos next = text.starts.next(at + 1, function.extent.end);
    const edit::Edit *edit = function.editAt(at);
    Line line{text.addressOf(at), {}, true, noteOn(function, at)};
    for (const isa::Inst &inst : edit ? function.codeOf(*edit) : ArrayRef<isa::Inst>())
      llvm::append_range(line.words, layout::wordsOf(inst));
    if (edit)
      lines.push_back(std::exchange(line, {line.address}));
    if (!edit || !edit->replacedWords)
      lines.push_back(
          {line.address, wordsOf({text.bytesAt(at), text.bytesAt(next)}), false, line.note});
    at = next;
  }
  return lines;
}

/// The code as it was laid out: the function itself, and then what runs in its stead elsewhere.
std::vector<Line> placedLines(const State &state, const object::CodeObject &output,
                              const object::AddressMap &map, const analysis::Function &extent) {
  std::vector<Line> lines;
  auto add = [&](uint64_t address, uint64_t size, bool isAdded) {
    if (const object::Section *section = output.sectionAt(address))
      lines.push_back(
          {address, wordsOf(section->bytes.drop_front(address - section->address).take_front(size)),
           isAdded});
  };
  const uint64_t begin = state.program.text.addressOf(extent.begin);
  const uint64_t end = begin + uint64_t{extent.end - extent.begin} * 4;
  add(map.start(begin), map.end(end) - map.start(begin), false);
  for (const object::AddressMap::Run &detour : map.detours)
    if (detour.oldAddress >= begin && detour.oldAddress < end)
      add(detour.newAddress, detour.newSize, true);
  return lines;
}

} // namespace

void listFunctions(const State &state, StringRef stage) {
  if (state.functions.empty())
    return listBySymbol(state, stage);

  // Once the code has its place, the simplest true account of it is the file that it would make.
  ByteVector file;
  std::optional<object::CodeObject> output;
  if (state.result.output) {
    file = state.result.output->toBytes();
  } else if (state.changes) {
    object::ObjectChanges copy = *state.changes;
    std::vector<std::string> ignored;
    if (auto image = llvm::expectedToStdOptional(writeObject(state.object, copy, false, ignored)))
      file = image->toBytes();
  }
  if (!file.empty())
    output = llvm::expectedToStdOptional(object::CodeObject::parse(file));

  for (const edit::Function &function : state.functions) {
    if (function.extent.begin == function.extent.end)
      continue;
    state.options.observer.onListing(
        {stage, state.program.nameOf(state.program.ownerOf(function.extent.begin)),
         output
             ? placedLines(state, *output,
                           state.result.output ? state.result.addresses : state.changes->addresses,
                           function.extent)
             : editedLines(state, function)});
  }
}

} // namespace restep::rewrite
