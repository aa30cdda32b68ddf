#include "checker/verify/comparison.h"

namespace restep::verify {
namespace {

const object::CodeObject &placedLike(const object::CodeObject &before, object::CodeObject &after) {
  if (before.relocatable && after.relocatable)
    adoptAddresses(after, before);
  return after;
}

} // namespace

Comparison::Comparison(const object::CodeObject &before, object::CodeObject &after)
    : input(readInput(before)), output(placedLike(before, after), cache, landings, &input),
      findings(input, output, cache), alignment(align(input, output, landings, findings)) {
  for (const Edit &edit : alignment.edits)
    for (NodeId id : edit.after)
      editAround.try_emplace(id, &edit);
}

NodePair Comparison::placeOf(NodeId id) const {
  const Edit *edit = editAround.lookup(id);
  if (!edit)
    return {alignment.origin[id], id};
  // The same instruction if it was left as it was, or else the site that has as many operations
  // before it.
  unsigned position = 0;
  for (NodeId earlier : ArrayRef(edit->after).take_until([&](NodeId node) { return node == id; }))
    position += operationsIn(*output[earlier].instruction);
  NodeId site = edit->anchor.input;
  for (unsigned operations = 0; NodeId before : edit->before) {
    const Decoded &instruction = *input[before].instruction;
    if (&instruction == output[id].instruction && operations >= position)
      return {before, id};
    if (instruction.site && operations <= position)
      site = before;
    operations += operationsIn(instruction);
  }
  return {site, id};
}

Program Comparison::readInput(const object::CodeObject &object) {
  Program program(object, cache);
  if (program.computedJump == noNode)
    return program;
  for (const object::Section &section : object.sections) {
    for (uint64_t at = section.address; section.isCode() && at < section.end();) {
      const Decoded &instruction = program.code.at(at);
      if (instruction.flow < Flow::padding)
        landings.push_back(at);
      // What is known to be an instruction puts the sweep back in step after data.
      uint64_t end = at + instruction.size;
      do
        at += 4;
      while (at < end && program.nodeAt(at) == noNode);
    }
  }
  return {object, cache, landings};
}

} // namespace restep::verify
