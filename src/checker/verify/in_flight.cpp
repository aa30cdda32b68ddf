// One forward dataflow for each instruction in flight. Its state is how many younger operations
// have joined the counters that guard it: on a counter that falls in order, a wait for N covers
// everything but the N youngest. Where paths meet, the lower numbers win.
#include "checker/verify/in_flight.h"

namespace restep::verify {
namespace {

using mc::Format;

Accesses select(const Accesses &accesses, llvm::function_ref<bool(const Access &)> keep) {
  Accesses kept;
  llvm::copy_if(accesses, std::back_inserter(kept), keep);
  return kept;
}

std::optional<Counter> completionOf(const Decoded &instruction) {
  for (Counter counter : {Counter::load, Counter::store, Counter::ds, Counter::km})
    if (instruction.raises(counter))
      return counter;
  return std::nullopt;
}

struct Age {
  uint8_t completion = 0; ///< Younger operations on the counter of Flight::completion.
  uint8_t guard = 0;      ///< The same for the counter or slots that the hazard has of its own.
  /// A bit for each of Flight::registers that a replay could still read as it was.
  uint8_t intact = 0xFF;

  Age joined(Age other) const {
    return {std::min(completion, other.completion), std::min(guard, other.guard),
            static_cast<uint8_t>(intact | other.intact)};
  }
  bool operator==(const Age &) const = default;
};

class Search {
public:
  Search(const Program &program, NodeId producer, const Flight &flight)
      : program(program), producer(program[producer]), flight(flight),
        scalar(this->producer.instruction->format == Format::smem) {}

  void run(NodeId start, llvm::function_ref<void(NodeId, Register)> collide) {
    for (goOn(start, {}); !pending.empty();) {
      auto [id, age] = pending.pop_back_val();
      const Node &node = program[id];
      if (endsBefore(*node.instruction, age))
        continue;
      reportCollisions(id, age, collide);
      if (passes(node, age))
        goOn(id, age);
    }
  }

private:
  void goOn(NodeId from, Age age) {
    const Node &node = program[from];
    auto arrive = [&](NodeId id) {
      Age lowest = age;
      if (node.flow != Flow::next || program.predecessors(id).size() != 1) {
        auto [known, isNew] = atJoins.try_emplace(id, age);
        Age &old = known->second;
        if (!isNew && old.joined(age) == old)
          return;
        lowest = old = old.joined(age);
      }
      pending.emplace_back(id, lowest);
    };
    // A jump, a call and a return all drain xcnt. An untaken branch may not.
    if (flight.hazard != Hazard::replaySource)
      program.forEachFollower(from, arrive);
    else if (node.flow == Flow::next || node.flow == Flow::branch)
      arrive(node.next);
  }

  bool endsBefore(const Decoded &instruction, Age age) const {
    const Waits &waits = instruction.waits;
    if (flight.completion &&
        waits[*flight.completion] <= (flight.completion == Counter::km ? 0 : age.completion))
      return true;
    switch (flight.hazard) {
    case Hazard::replaySource:
      // In single-group mode, whatever cannot join the group waits for it.
      if (!producer.mode.mayReplay && !instruction.raises(Counter::x) &&
          instruction.filler != Filler::bankSwitch)
        return true;
      return waits[Counter::x] <= (scalar ? 0 : age.guard) || instruction.drainsTranslations ||
             (scalar ? mc::isVectorMemory(instruction.format) : instruction.format == Format::smem);
    case Hazard::valuInFlight: return waits[Counter::vaVdst] <= age.guard;
    case Hazard::sourceInFlight: return waits[Counter::vmVsrc] <= age.guard;
    case Hazard::scratchBase: return !waits[Counter::saSdst] && !waits[Counter::vaSdst];
    default: return false;
    }
  }

  bool collides(const Decoded &instruction, const Access &earlier, const Access &later) const {
    bool inOrder = flight.completion && flight.completion != Counter::km &&
                   completionOf(instruction) == flight.completion &&
                   instruction.format != Format::flat &&
                   producer.instruction->format != Format::flat;
    switch (flight.hazard) {
    case Hazard::pendingLoad: return later.read || !inOrder;
    case Hazard::replaySource:
      // Vector addresses are translated in order, before any data returns.
      return later.written && !(producer.mode.mayReplay && mc::isVectorMemory(instruction.format));
    case Hazard::valuInFlight:
      return instruction.accessesMemory() && (earlier.written || later.written);
    case Hazard::sourceInFlight: return later.written && !inOrder;
    case Hazard::transcendental:
      return mc::isVectorAlu(instruction.format) && !instruction.isTranscendental &&
             (earlier.written || later.written);
    default: return later.read;
    }
  }

  void reportCollisions(NodeId id, Age &age,
                        llvm::function_ref<void(NodeId, Register)> collide) const {
    const Decoded &instruction = *program[id].instruction;
    if (instruction.filler == Filler::bankSwitch &&
        (flight.hazard == Hazard::lostBankSwitch ||
         (flight.hazard == Hazard::replaySource && !scalar)))
      collide(id, registerCount);
    if (instruction.filler != Filler::no || instruction.isPrefetch)
      return;
    for (const Access &later : program[id].accesses()) {
      for (auto [index, earlier] : llvm::enumerate(flight.registers)) {
        uint8_t bit = index < 8 ? 1 << index : 0;
        if ((bit & ~age.intact) || !earlier.overlaps(later) ||
            !collides(instruction, earlier, later))
          continue;
        for (unsigned name = std::max(earlier.first, later.first);
             name < std::min(earlier.end(), later.end()); ++name)
          collide(id, name);
        // Only the first write of a source does the damage.
        if (flight.hazard == Hazard::replaySource && earlier.count == 1)
          age.intact &= ~bit;
      }
    }
  }

  /// Ages the flight by one instruction. False if it is then over.
  bool passes(const Node &node, Age &age) const {
    constexpr unsigned deepestCounter = 63, deepestValu = 15, scratchBaseWrites = 10;
    const Decoded &instruction = *node.instruction;
    auto count = [](uint8_t &younger, bool joins) { younger += joins && younger < deepestCounter; };
    if (flight.completion && flight.completion != Counter::km)
      count(age.completion, instruction.raises(*flight.completion));
    switch (flight.hazard) {
    case Hazard::replaySource: count(age.guard, instruction.raises(Counter::x)); break;
    case Hazard::valuInFlight:
      count(age.guard, instruction.raises(Counter::vaVdst));
      return age.guard < deepestValu;
    case Hazard::sourceInFlight: count(age.guard, instruction.raises(Counter::vmVsrc)); break;
    case Hazard::transcendental: return !mc::isVectorAlu(instruction.format);
    case Hazard::lostBankSwitch: return false;
    case Hazard::scratchBase:
      count(age.guard, instruction.find(mc::Role::sdst) && !instruction.accessesMemory());
      return age.guard < scratchBaseWrites;
    case Hazard::pendingLoad: break;
    }
    // Issue stalls rather than overflow a counter.
    return age.completion < deepestCounter;
  }

  const Program &program;
  const Node &producer;
  const Flight &flight;
  bool scalar;
  llvm::SmallVector<std::pair<NodeId, Age>, 8> pending;
  llvm::SmallDenseMap<NodeId, Age, 8> atJoins;
};

} // namespace

llvm::SmallVector<Flight, 3> flightsOf(const Node &node) {
  const Decoded &instruction = *node.instruction;
  llvm::SmallVector<Flight, 3> flights;
  if (instruction.filler != Filler::no || instruction.isPrefetch)
    return flights;
  Accesses accesses = node.accesses();
  auto add = [&](Hazard hazard, llvm::function_ref<bool(const Access &)> keep,
                 std::optional<Counter> completion = std::nullopt) {
    if (Accesses registers = select(accesses, keep); !registers.empty())
      flights.push_back({hazard, std::move(registers), completion});
  };

  for (Counter counter : {Counter::load, Counter::ds, Counter::km})
    if (instruction.raises(counter))
      add(Hazard::pendingLoad, [](const Access &access) { return access.written; }, counter);
  if (instruction.raises(Counter::x))
    add(
        Hazard::replaySource, [](const Access &access) { return access.read; },
        completionOf(instruction));
  if (node.mode.mayBeExpert && mc::isVectorAlu(instruction.format))
    add(Hazard::valuInFlight, [](const Access &access) { return access.isVector(); });
  if (node.mode.mayBeExpert && instruction.raises(Counter::vmVsrc))
    add(
        Hazard::sourceInFlight,
        [](const Access &access) { return access.isVector() && access.read; },
        completionOf(instruction));
  if (instruction.isTranscendental)
    add(Hazard::transcendental, [](const Access &access) { return access.isVector(); });
  if (instruction.writesMode())
    flights.push_back({Hazard::lostBankSwitch});
  for (Register half = 0; half < 2; ++half)
    if (llvm::any_of(accesses, [&](const Access &access) {
          return access.written && access.covers(102 + half);
        }))
      flights.push_back(
          {Hazard::scratchBase, {{static_cast<Register>(mc::code::scratchBaseLo + half)}}});
  return flights;
}

void findCollisions(const Program &program, NodeId producer, const Flight &flight,
                    llvm::function_ref<void(NodeId, Register)> collide) {
  Search(program, producer, flight).run(producer, collide);
}

} // namespace restep::verify
