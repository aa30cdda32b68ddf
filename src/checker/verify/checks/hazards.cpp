// No edit may introduce a hazard.
//
// The input's waits still cover what they did, so two kept instructions are as safe from each other
// as they were. So is an operation that was only split. That leaves the pairs in which either
// instruction lies within another edit. Hand-written code relies on timing that the model does not
// know, so such a pair is excused if the input has the same hazard, on the same register, between
// the same two places.
#include "checker/verify/checks/in_flight.h"
#include "checker/verify/comparison.h"

#include <llvm/ADT/Sequence.h>

#include <map>
#include <set>

namespace restep::verify {
namespace {

using Collision = std::tuple<Hazard, Register, Pos>;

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

constexpr uint16_t bit(Counter counter) { return 1 << static_cast<unsigned>(counter); }
/// Stands for the hazards that end with the next VALU instruction.
constexpr uint16_t adjacent = 1 << counterCount;

class HazardChecker {
public:
  explicit HazardChecker(Comparison &comparison)
      : input(comparison.input), output(comparison.output), alignment(comparison.alignment),
        findings(comparison.findings), edited(output.code.size()), producers(output.code.size()),
        searched(output.blocks.size()) {}

  void run(ArrayRef<const Edit *> edits) {
    for (const Edit *edit : edits) {
      uint16_t counters = 0;
      for (Pos at : alignment.after(*edit))
        counters |= noteEdited(output.code[at]);
      findProducersBefore(edit->start.output, counters);
    }
    for (BlockId id = 0; id < output.blocks.size() && !findings.areEnough(); ++id) {
      const Block &block = output.blocks[id];
      if (producers.next(block.begin, block.last + 1) > block.last)
        continue;
      output.forEachNode(id, [&](const Node &node, Mode mode) {
        if (producers[node.at])
          for (const Flight &flight : flightsOf(node, mode))
            if (edited[node.at] || mayMeetAnEdit(flight))
              check(node, mode, flight);
      });
    }
  }

private:
  /// Returns the counters of the operations that it could run into.
  uint16_t noteEdited(const Node &node) {
    using enum Counter;
    edited.set(node.at);
    producers.set(node.at);
    Mode mode = output.modeAt(node.at);
    uint16_t counters = 0;
    if (node->filler == Filler::bankSwitch) {
      switchesBanks = true;
      counters = bit(x) | adjacent;
    }
    for (const Access &access : node->filler == Filler::no ? accessesOf(node, mode) : Accesses()) {
      for (unsigned name = access.first; name < access.end(); ++name) {
        touched.set(name);
        written[name] = written[name] || access.written;
        touchedByMemory[name] = touchedByMemory[name] || node->accessesMemory();
      }
      counters |= access.written ? bit(x) : 0;
      if (access.isVector())
        counters |=
            bit(load) | bit(ds) | adjacent | (mode.mayBeExpert ? bit(vaVdst) | bit(vmVsrc) : 0);
      else
        counters |= access.first - mc::code::scratchBaseLo < 2 ? bit(saSdst) : bit(km);
    }
    return counters;
  }

  /// Goes back until each counter has been waited for in full. No block is searched twice for one.
  void findProducersBefore(Pos start, uint16_t counters) {
    llvm::SmallVector<std::tuple<BlockId, Pos, uint16_t>, 8> pending = {
        {output.blockAt(start), start, counters}};
    while (!pending.empty()) {
      auto [id, at, open] = pending.pop_back_val();
      while (open && (at = output.walk.starts.previous(output.blocks[id].begin, at)) != noPos) {
        Instruction instruction = output.code.instructionAt(at);
        if ((instruction->counters & open) || (open & adjacent) || (open & bit(Counter::saSdst)))
          producers.set(at);
        for (unsigned each = 0; instruction->filler == Filler::wait && each < counterCount; ++each)
          if (auto counter = static_cast<Counter>(each); !instruction->waits[counter])
            open &= ~bit(counter);
        open &= mc::isVectorAlu(instruction->format) ? ~adjacent : ~0;
      }
      auto goBack = [&, id, open](BlockId earlier) {
        // A jump, a call and a return all drain xcnt.
        uint16_t news = open & ~searched[earlier] & (earlier + 1 == id ? ~0 : ~bit(Counter::x));
        searched[earlier] |= news;
        if (news)
          pending.emplace_back(earlier, output.blocks[earlier].last + 1, news);
      };
      if (open)
        output.forEachForerunner(id, goBack);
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

  /// The instructions of the input that one of the output may stand for.
  llvm::SmallVector<Pos, 4> originsOf(Pos at) const {
    if (const Edit *edit = alignment.editAround(at))
      return llvm::to_vector<4>(alignment.before(*edit));
    Pos origin = alignment.originOf(at);
    return llvm::SmallVector<Pos, 4>(origin != noPos, origin);
  }

  const std::set<Collision> &collisionsInInput(Pos producer) {
    llvm::SmallVector<Pos, 4> origins = originsOf(producer);
    auto [found, isNew] =
        excused.try_emplace({origins.empty() ? noPos : origins.front(), origins.size()});
    for (Pos at : isNew ? ArrayRef(origins) : ArrayRef<Pos>()) {
      Node node = input.code[at];
      Mode mode = input.modeAt(at);
      for (const Flight &flight : flightsOf(node, mode))
        findCollisions(input, node, mode, flight, [&](const Node &consumer, Register name) {
          found->second.emplace(flight.hazard, name, consumer.at);
        });
    }
    return found->second;
  }

  void check(const Node &producer, Mode mode, const Flight &flight) {
    bool reported = false;
    auto collide = [&](const Node &consumer, Register name) {
      if (reported || (!edited[producer.at] && !edited[consumer.at]))
        return;
      const std::set<Collision> &known = collisionsInInput(producer.at);
      if (llvm::any_of(originsOf(consumer.at),
                       [&](Pos at) { return known.contains({flight.hazard, name, at}); }))
        return;
      reported = true;
      findings.differs(Check::hazard,
                       alignment.placeOf(edited[consumer.at] ? consumer.at : producer.at),
                       "{0} {1} {2}", findings.quote(consumer), describe(flight.hazard, name),
                       findings.quote(producer));
    };
    findCollisions(output, producer, mode, flight, collide,
                   edited[producer.at] ? nullptr : &edited);
  }

  const Program &input, &output;
  const Alignment &alignment;
  Findings &findings;
  Bitmap edited, producers;
  std::vector<uint16_t> searched;
  std::bitset<registerCount> touched, written, touchedByMemory;
  bool switchesBanks = false;
  std::map<std::pair<Pos, size_t>, std::set<Collision>> excused;
};

} // namespace

void checkHazards(Comparison &comparison, const EditSummary &edits) {
  if (!edits.intrusive.empty())
    HazardChecker(comparison).run(edits.intrusive);
}

} // namespace restep::verify
