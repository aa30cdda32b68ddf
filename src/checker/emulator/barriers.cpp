#include "checker/emulator/barriers.h"

namespace restep::emulator {

bool Barrier::signal() {
  bool first = signals++ == 0;
  completeIfFull();
  return first;
}

void Barrier::leave() {
  members -= members > 0;
  completeIfFull();
}

bool Barrier::admits(uint64_t &seenRounds) const {
  if (seenRounds == rounds)
    return false;
  seenRounds = rounds;
  return true;
}

void Barrier::completeIfFull() {
  if (members && signals >= members) {
    signals = 0;
    ++rounds;
  }
}

Barrier *Barriers::find(int id) const {
  if (id == clusterId)
    return shared->cluster;
  if (shared->waves == 1)
    return nullptr;
  if (id == workgroupId)
    return &shared->whole;
  return id > 0 && id <= static_cast<int>(shared->namedCount) ? &shared->named[id - 1] : nullptr;
}

bool Barriers::wait(int id) {
  // A wave can wait on no named barrier but the one that it joined.
  const Barrier *barrier = find(id > 0 ? joined : id);
  uint64_t &seen = id == workgroupId ? seenWhole : id == clusterId ? seenCluster : seenNamed;
  blocked = barrier && !barrier->admits(seen);
  return !blocked;
}

void Barriers::join(int id) {
  joined = id > 0 ? id : 0;
  if (const Barrier *barrier = find(joined))
    seenNamed = barrier->rounds;
}

bool Barriers::leave() {
  Barrier *barrier = find(joined);
  joined = 0;
  if (barrier)
    barrier->leave();
  return !barrier || !barrier->members;
}

void Barriers::endWave() {
  shared->whole.leave();
  if (!shared->whole.members && shared->cluster)
    shared->cluster->leave();
}

} // namespace restep::emulator
