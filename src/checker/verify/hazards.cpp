// No edit may introduce a hazard.
//
// Every wait of the input is kept, and edits only add to counters, so two anchors are as safe from
// each other as they were. That leaves the pairs in which either instruction lies within an edit.
// Hand-written code relies on timing that the model does not know, so such a pair is excused if the
// input has the same hazard, on the same register, between the same two places.
#include "checker/verify/comparison.h"

#include "checker/verify/in_flight.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/SetVector.h>

#include <set>

namespace restep::verify {
namespace {

/// An anchor of the input, and whether the segment before it is meant instead.
using Spot = std::pair<NodeId, bool>;
using Collision = std::tuple<Hazard, Spot, Register>;

std::string describe(Hazard hazard, Register name) {
  std::string text = registerName(name);
  switch (hazard) {
  case Hazard::pendingLoad: return "uses " + text + " before a wait for the load";
  case Hazard::replaySource:
    return (name == registerCount ? "switches banks" : "overwrites " + text) +
           " with no s_wait_xcnt after";
  case Hazard::valuInFlight: return "uses " + text + " with no wait for va_vdst after";
  case Hazard::sourceInFlight: return "overwrites " + text + " with no wait for vm_vsrc after";
  case Hazard::transcendental: return "uses " + text + " directly after";
  case Hazard::scratchBase: return "reads " + text + " too soon after";
  case Hazard::lostBankSwitch: return "is lost, as it directly follows";
  }
  llvm_unreachable("every hazard is described");
}

class HazardChecker {
public:
  explicit HazardChecker(Comparison &comparison)
      : comparison(comparison), input(comparison.input), output(comparison.output),
        alignment(comparison.alignment), findings(comparison.findings) {
    for (const Edit &edit : alignment.edits) {
      for (NodeId id : edit.before)
        if (!computesNothing(input[id]) || input[id].isFarJump())
          segmentBefore[edit.anchor.input].insert(id);
      for (NodeId id : edit.after)
        noteEdited(output[id]);
    }
  }

  void run() {
    for (NodeId id = 0; id < output.size(); ++id)
      if (alignment.origin[id] != noNode)
        for (const Flight &flight : flightsOf(output[id]))
          if (isEdited(id) || mayMeetAnEdit(flight))
            check(id, flight);
  }

private:
  bool isEdited(NodeId id) const { return comparison.editAround.contains(id); }
  Spot spotInOutput(NodeId id) const { return {alignment.origin[id], !alignment.isAnchor(id)}; }
  Spot spotInInput(NodeId id) const { return {anchorAfter(input, id), !isAnchor(input[id])}; }

  void noteEdited(const Node &node) {
    switchesBanks |= node.instruction->filler == Filler::bankSwitch;
    for (const Access &access : node.accesses()) {
      for (unsigned name = access.first; name < access.end(); ++name) {
        touched.set(name);
        written[name] = written[name] || access.written;
        touchedByMemory[name] = touchedByMemory[name] || node.instruction->accessesMemory();
      }
    }
  }

  /// Saves the search for what no edit anywhere could run into.
  bool mayMeetAnEdit(const Flight &flight) const {
    Hazard hazard = flight.hazard;
    if (switchesBanks && (hazard == Hazard::replaySource || hazard == Hazard::lostBankSwitch))
      return true;
    bool sources = hazard == Hazard::replaySource || hazard == Hazard::sourceInFlight;
    const auto &atRisk = sources                          ? written
                         : hazard == Hazard::valuInFlight ? touchedByMemory
                                                          : touched;
    return llvm::any_of(flight.registers, [&](const Access &access) {
      return llvm::any_of(llvm::seq<unsigned>(access.first, access.end()),
                          [&](unsigned name) { return atRisk[name]; });
    });
  }

  const std::set<Collision> &collisionsInInput(Spot spot) {
    auto [found, isNew] = excused.try_emplace(spot);
    std::set<Collision> &collisions = found->second;
    if (!isNew)
      return collisions;
    for (NodeId producer :
         spot.second ? segmentBefore[spot.first].getArrayRef() : ArrayRef(spot.first))
      for (const Flight &flight : flightsOf(input[producer]))
        findCollisions(input, producer, flight, [&](NodeId consumer, Register name) {
          collisions.emplace(flight.hazard, spotInInput(consumer), name);
        });
    return collisions;
  }

  void check(NodeId producer, const Flight &flight) {
    bool reported = false;
    findCollisions(output, producer, flight, [&](NodeId consumer, Register name) {
      if (reported || alignment.origin[consumer] == noNode ||
          (!isEdited(producer) && !isEdited(consumer)))
        return;
      if (collisionsInInput(spotInOutput(producer))
              .contains({flight.hazard, spotInOutput(consumer), name}))
        return;
      reported = true;
      findings.differs(Check::hazard, comparison.placeOf(isEdited(consumer) ? consumer : producer),
                       "{0} {1} {2}", findings.quote(output[consumer]),
                       describe(flight.hazard, name), findings.quote(output[producer]));
    });
  }

  const Comparison &comparison;
  const Program &input, &output;
  const Alignment &alignment;
  Findings &findings;
  std::map<NodeId, llvm::SmallSetVector<NodeId, 4>> segmentBefore;
  std::bitset<registerCount> touched, written, touchedByMemory;
  bool switchesBanks = false;
  std::map<Spot, std::set<Collision>> excused;
};

} // namespace

void checkHazards(Comparison &comparison) { HazardChecker(comparison).run(); }

} // namespace restep::verify
