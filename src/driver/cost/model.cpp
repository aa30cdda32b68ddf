#include "driver/cost/model.h"

#include <set>

namespace restep::cost {
namespace {

using emulator::Footprint;
using Trip = std::vector<Issue>;

void append(Trip &trip, ArrayRef<const Step *> steps, Pace pace) {
  for (const Step *step : steps)
    trip.push_back({step, pace});
}

} // namespace

void Additions::add(const driver::LoopCode::Edit &edit, Bytes replaced, Steps &steps) {
  for (auto [code, sign] : {std::pair(Bytes(edit.code), 1), {replaced, -1}}) {
    for (const Step *step : steps.allIn(code)) {
      instructions += sign;
      fullWaits += step->isFullWait() ? sign : 0;
      ldsWaits += step->mnemonic == "s_wait_dscnt" && step->constant == 0 ? sign : 0;
      lostClauses -= step->mnemonic == "s_clause" ? sign : 0;
    }
  }
}

LoopModel::LoopModel(const driver::LoopCode &code, Steps &steps) {
  Bytes original = code.original;
  size_t done = 0;
  for (const driver::LoopCode::Edit &edit : code.edits) {
    if (edit.offset < done || edit.offset + edit.size > original.size())
      continue;
    parts.push_back({steps.allIn(original.slice(done, edit.offset - done))});
    parts.push_back({steps.allIn(original.slice(edit.offset, edit.size)), steps.allIn(edit.code),
                     edit.rule.empty() ? otherEdits : edit.rule});
    done = edit.offset + edit.size;
  }
  parts.push_back({steps.allIn(original.drop_front(done))});
  for (const Part &part : parts) {
    instructions += part.before.size();
    matrices += llvm::count_if(part.before, [](const Step *step) { return step->isMatrix; });
  }
}

double LoopModel::cyclesOf(llvm::function_ref<void(const Part &, Trip &)> choose) const {
  Trip trip;
  for (const Part &part : parts)
    choose(part, trip);
  return cyclesPerTrip(trip);
}

Cycles LoopModel::cycles() const {
  // A compiler for A0 would have to emit a replacement's work too, but not what guards it. Where
  // that work is just the two halves of the original, it would also count them in its waits.
  auto atBest = [](const Part &part, Trip &trip) {
    auto isWork = [](const Step *step) { return step->isWork(); };
    auto isSplit = [](const Step *step) { return step->isSplitOnA0 || step->isMatrix; };
    size_t work = llvm::count_if(part.after, isWork), was = llvm::count_if(part.before, isWork);
    if (work <= was + llvm::count_if(part.before, isSplit))
      return append(trip, part.before, Pace::a0AtBest);
    for (const Step *step : part.after)
      if (step->isWork() || step->footprint.event == Footprint::Event::bankSwitch)
        trip.push_back({step, Pace::a0});
  };
  Cycles result{cyclesOf([](const Part &part, Trip &trip) { append(trip, part.before, Pace::b0); }),
                cyclesOf(atBest), cyclesOf([](const Part &part, Trip &trip) {
                  append(trip, part.rule.empty() ? part.before : part.after, Pace::a0);
                })};
  result.least = std::min(result.least, result.rewritten);
  return result;
}

std::vector<std::pair<StringRef, double>> LoopModel::split() const {
  std::set<StringRef> rules;
  for (const Part &part : parts)
    rules.insert(part.rule);
  std::vector<std::pair<StringRef, double>> shares;
  double sofar =
      cyclesOf([](const Part &part, Trip &trip) { append(trip, part.before, Pace::b0); });
  for (StringRef rule : rules) {
    double next = cyclesOf([&](const Part &part, Trip &trip) {
      append(trip, !part.rule.empty() && part.rule <= rule ? part.after : part.before, Pace::a0);
    });
    if (double share = next - std::exchange(sofar, next); share != 0)
      shares.emplace_back(rule.empty() ? slowerMatrices : rule, share);
  }
  llvm::sort(shares, [](auto a, auto b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return shares;
}

} // namespace restep::cost
