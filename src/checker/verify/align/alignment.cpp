// Looking things up in an alignment.
#include "checker/verify/align/alignment.h"

namespace restep::verify {

Alignment::Alignment(const Program &input, const Program &output)
    : matched(input.code.size()), seen(input.code.size()), input(input), output(output),
      lastRun(input.blocks.size(), ~0u) {}

void Alignment::addRun(Pair start, Pos words) {
  uint32_t &last = lastRun[input.blockAt(start.input)];
  if (Run *run = last == ~0u ? nullptr : &runs[last];
      run && Pair{run->start.input + run->words, run->start.output + run->words} == start) {
    run->words += words;
  } else {
    runs.push_back({start, words, last});
    last = runs.size() - 1;
  }
  for (Bitmap *marks : {&matched, &seen})
    marks->copy(start.input, input.walk.starts, start.input, words);
  instructions += input.walk.starts.count(start.input, start.input + words);
}

Pos Alignment::counterpartOf(Pos at) const {
  if (!matched[at])
    return noPos;
  for (uint32_t index = lastRun[input.blockAt(at)]; index != ~0u; index = runs[index].earlier)
    if (const Run &run = runs[index]; at - run.start.input < run.words)
      return run.start.output + (at - run.start.input);
  return noPos;
}

Pos Alignment::originOf(Pos at) const {
  if (runsByOutput.empty()) {
    runsByOutput.reserve(runs.size());
    for (auto [index, run] : llvm::enumerate(runs))
      runsByOutput.emplace_back(run.start.output, index);
    std::ranges::sort(runsByOutput);
  }
  // Questions come mostly in order of position.
  constexpr size_t nearby = 8;
  ArrayRef near = ArrayRef(runsByOutput).drop_front(recentRun).take_front(nearby);
  if (near.empty() || at < near.front().first || at >= near.back().first)
    near = runsByOutput;
  const auto *later = std::ranges::upper_bound(near, std::pair(at, ~0u));
  if (later == runsByOutput.data())
    return noPos;
  recentRun = later - 1 - runsByOutput.data();
  const Run &run = runs[later[-1].second];
  return at - run.start.output < run.words ? run.start.input + (at - run.start.output) : noPos;
}

const Edit *Alignment::editAround(Pos at) const {
  if (editsByOutput.empty()) {
    for (auto [index, edit] : llvm::enumerate(edits))
      for (Pos each : after(edit))
        editsByOutput.emplace_back(each, index);
    std::ranges::sort(editsByOutput);
  }
  auto found = std::ranges::lower_bound(editsByOutput, std::pair(at, 0u));
  return found != editsByOutput.end() && found->first == at ? &edits[found->second] : nullptr;
}

Pair Alignment::placeOf(Pos at) const {
  const Edit *edit = editAround(at);
  if (!edit)
    return {originOf(at), at};
  // The same instruction if it was left as it was, or else the site that has as many operations
  // before it.
  unsigned position = 0, operations = 0;
  for (Pos earlier : after(*edit).take_until([&](Pos each) { return each == at; }))
    position += operationsIn(output.code.instructionAt(earlier));
  Pos site = edit->end.input;
  for (Pos each : before(*edit)) {
    Instruction instruction = input.code.instructionAt(each);
    if (instruction == output.code.instructionAt(at) && operations >= position)
      return {each, at};
    if (instruction->site && operations <= position)
      site = each;
    operations += operationsIn(instruction);
  }
  return {site, at};
}

} // namespace restep::verify
