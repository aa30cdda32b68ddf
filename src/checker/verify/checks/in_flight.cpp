// One forward dataflow for each instruction in flight. Its state is how many younger operations
// have joined the counters that guard it: on a counter that falls in order, a wait for N covers
// everything but the N youngest. Where paths meet, the lower numbers win.
#include "checker/verify/checks/in_flight.h"

namespace restep::verify {
namespace {

using mc::Format;

Accesses select(const Accesses &accesses, llvm::function_ref<bool(const Access &)> keep) {
  Accesses kept;
  llvm::copy_if(accesses, std::back_inserter(kept), keep);
  return kept;
}

std::optional<Counter> completionOf(const Form &instruction) {
  for (Counter counter : {Counter::load, Counter::store, Counter::ds, Counter::km})
    if (instruction.raises(counter))
      return counter;
  return std::nullopt;
}

struct Age {
  uint8_t completion = 0; ///< Younger operations on the counter of Flight::completion.
  uint8_t guard = 0;      ///< The same for the counter or slots that the hazard has of its own.
  /// A bit for each dword of Flight::registers that a replay could still read as it was.
  uint64_t intact = ~uint64_t{0};

  Age joined(Age other) const {
    return {std::min(completion, other.completion), std::min(guard, other.guard),
            intact | other.intact};
  }
  bool operator==(const Age &) const = default;
};

class Search {
public:
  Search(const Program &program, const Node &producer, Mode mode, const Flight &flight,
         Collide collide, const Bitmap *consumers)
      : program(program), producer(producer), mayReplay(mode.mayReplay), flight(flight),
        collide(collide),
        // Any write of a source spares the later ones.
        consumers(flight.hazard == Hazard::replaySource ? nullptr : consumers),
        scalar(producer->format == Format::smem) {
    for (const Access &access : flight.registers) {
      groups |= vgprGroupsOf(access);
      hasScalars |= !access.isVector();
    }
  }

  void run(Mode mode) {
    pass(program.blockAt(producer.at), producer.next, program.modeAfter(producer, mode), {});
    while (!pending.empty()) {
      auto [id, age] = pending.pop_back_val();
      pass(id, program.blocks[id].begin, program.blocks[id].mode, age);
    }
  }

private:
  /// Goes on from `at` to the end of its block.
  void pass(BlockId id, Pos at, Mode mode, Age age) {
    const Block &block = program.blocks[id];
    while (at <= block.last) {
      const Form &form = program.code.formAt(at);
      if (endsBefore(form, age))
        return;
      if (!consumers || (*consumers)[at])
        reportCollisions(program.code[at], mode, age);
      if (!passes(form, age))
        return;
      mode = form.changesMode ? program.modeAfter(program.code[at], mode) : mode;
      at += form.words;
    }
    auto arrive = [&](BlockId next) {
      auto [known, isNew] = atBlocks.try_emplace(next, age);
      if (Age &old = known->second; isNew || old.joined(age) != old)
        pending.emplace_back(next, old = old.joined(age));
    };
    // A jump, a call and a return all drain xcnt. An untaken branch may not.
    if (flight.hazard == Hazard::replaySource) {
      if (block.fallsThrough && !block.calls())
        arrive(id + 1);
    } else if (!program.forEachFollower(id, arrive) && flight.hazard == Hazard::pendingLoad) {
      for (const Access &access : flight.registers)
        for (unsigned name = access.first; name < access.end(); ++name)
          collide(program.code[block.last], name);
    }
  }

  bool endsBefore(const Form &instruction, Age age) const {
    const Waits &waits = instruction.waits;
    if (flight.completion &&
        waits[*flight.completion] <= (flight.completion == Counter::km ? 0 : age.completion))
      return true;
    switch (flight.hazard) {
    case Hazard::replaySource:
      // In single-group mode, whatever cannot join the group waits for it.
      if (!mayReplay && !instruction.raises(Counter::x) && instruction.filler != Filler::bankSwitch)
        return true;
      return waits[Counter::x] <= (scalar ? 0 : age.guard) || instruction.drainsTranslations ||
             (scalar ? mc::isVectorMemory(instruction.format) : instruction.format == Format::smem);
    case Hazard::valuInFlight: return waits[Counter::vaVdst] <= age.guard;
    case Hazard::sourceInFlight: return waits[Counter::vmVsrc] <= age.guard;
    case Hazard::scratchBase: return !waits[Counter::saSdst] && !waits[Counter::vaSdst];
    default: return false;
    }
  }

  bool collides(const Form &instruction, const Access &earlier, const Access &later) const {
    bool inOrder = flight.completion && flight.completion != Counter::km &&
                   completionOf(instruction) == flight.completion &&
                   instruction.format != Format::flat && producer->format != Format::flat;
    switch (flight.hazard) {
    case Hazard::pendingLoad: return later.read || !inOrder;
    case Hazard::replaySource:
      // Vector addresses are translated in order, before any data returns.
      return later.written && !(mayReplay && mc::isVectorMemory(instruction.format));
    case Hazard::valuInFlight:
      return instruction.accessesMemory() && (earlier.written || later.written);
    case Hazard::sourceInFlight: return later.written && !inOrder;
    case Hazard::transcendental:
      return mc::isVectorAlu(instruction.format) && !instruction.isTranscendental &&
             (earlier.written || later.written);
    default: return later.read;
    }
  }

  void reportCollisions(const Node &node, Mode mode, Age &age) const {
    if (node->filler == Filler::bankSwitch && (flight.hazard == Hazard::lostBankSwitch ||
                                               (flight.hazard == Hazard::replaySource && !scalar)))
      collide(node, registerCount);
    if (node->filler != Filler::no || node->isPrefetch ||
        (!hasScalars && !(groups & vgprGroupsOf(node, mode))))
      return;
    for (const Access &later : accessesOf(node, mode)) {
      unsigned first = 0;
      for (const Access &earlier : flight.registers) {
        unsigned offset = std::exchange(first, first + earlier.count);
        if (!earlier.overlaps(later) || !collides(*node.form, earlier, later))
          continue;
        for (unsigned name = std::max(earlier.first, later.first);
             name < std::min(earlier.end(), later.end()); ++name) {
          unsigned index = offset + name - earlier.first;
          uint64_t bit = index < 64 ? uint64_t{1} << index : 0;
          if (!(bit & ~age.intact))
            collide(node, name);
          // Only the first write of a source does the damage.
          if (flight.hazard == Hazard::replaySource)
            age.intact &= ~bit;
        }
      }
    }
  }

  /// Ages the flight by one instruction. False if it is then over.
  bool passes(const Form &instruction, Age &age) const {
    constexpr unsigned deepestCounter = 63, deepestValu = 15, scratchBaseWrites = 10;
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
      count(age.guard, instruction.sample.find(mc::Role::sdst) && !instruction.accessesMemory());
      return age.guard < scratchBaseWrites;
    case Hazard::pendingLoad: break;
    }
    // Issue stalls rather than overflow a counter.
    return age.completion < deepestCounter;
  }

  const Program &program;
  const Node &producer;
  bool mayReplay;
  const Flight &flight;
  Collide collide;
  const Bitmap *consumers;

  bool scalar, hasScalars = false;
  uint64_t groups = 0;
  llvm::SmallVector<std::pair<BlockId, Age>, 8> pending;
  llvm::SmallDenseMap<BlockId, Age, 8> atBlocks;
};

} // namespace

llvm::SmallVector<Flight, 3> flightsOf(const Node &node, Mode mode) {
  const Form &instruction = *node.form;
  llvm::SmallVector<Flight, 3> flights;
  if (instruction.filler != Filler::no || instruction.isPrefetch)
    return flights;
  Accesses accesses = accessesOf(node, mode);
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
  if (mode.mayBeExpert && mc::isVectorAlu(instruction.format))
    add(Hazard::valuInFlight, [](const Access &access) { return access.isVector(); });
  if (mode.mayBeExpert && instruction.raises(Counter::vmVsrc))
    add(
        Hazard::sourceInFlight,
        [](const Access &access) { return access.isVector() && access.read; },
        completionOf(instruction));
  if (instruction.isTranscendental)
    add(Hazard::transcendental, [](const Access &access) { return access.isVector(); });
  if (node.writesMode())
    flights.push_back({Hazard::lostBankSwitch});
  for (Register half = 0; half < 2; ++half)
    if (llvm::any_of(accesses, [&](const Access &access) {
          return access.written && access.covers(102 + half);
        }))
      flights.push_back(
          {Hazard::scratchBase, {{static_cast<Register>(mc::code::scratchBaseLo + half)}}});
  return flights;
}

void findCollisions(const Program &program, const Node &producer, Mode mode, const Flight &flight,
                    Collide collide, const Bitmap *consumers) {
  Search(program, producer, mode, flight, collide, consumers).run(mode);
}

} // namespace restep::verify
