// Finding each region a trampoline, and a way there and back.
//
// A site may be as short as one s_branch, which reaches 128 KiB, while the pool of new code lies
// past the end of the object. In order of cost, a trampoline goes:
//
//   - in the pool, if a branch reaches it, or else in nearby padding;
//   - in the pool by a far jump, for which the region may take in its neighbours;
//   - in the pool by a far jump that stands in a hole, which may be made by moving a run;
//   - in the pool through a gateway that many sites share;
//   - where no register pair is free: in a hole made for it, or in the pool by a chain of islands.
#pragma once

#include "rewriter/layout/preserve/holes.h"
#include "rewriter/layout/preserve/patches.h"
#include "rewriter/layout/preserve/trampoline.h"

#include <unordered_map>

namespace restep::layout {

class Router {
public:
  Router(const Job &job, const PreserveOptions &options, object::ObjectChanges &changes,
         Patches &patches, Regions &regions, Holes &holes)
      : job(job), options(options), text(job.program.text), changes(changes), patches(patches),
        regions(regions), holes(holes), farJumps(job.program, job.headrooms, job.needs) {}

  /// `pending` is in order of position.
  Error route(ArrayRef<Region> pending);

private:
  enum class Reach : uint8_t { branch, farJump, islands };

  const std::optional<FarJump> &farJumpBefore(Pos at);
  std::optional<Words> jumpBack(uint64_t from, Pos to, Reach reach, unsigned &instructions);
  std::optional<Trampoline> trampolineAt(Region region, uint64_t address, Reach reach);
  std::optional<uint64_t> chainIslands(Pos near, uint64_t far, bool outward,
                                       unsigned &instructions);
  void commit(Region region, ArrayRef<uint32_t> entry, unsigned entryInstructions,
              const Trampoline &trampoline);
  void fillHole(Pos hole, ArrayRef<uint32_t> words, Pos owner);

  bool viaBranch(Region region, Reach back);
  bool inHole(Region region);
  bool viaFarJump(Region region);
  bool viaWiderRegion(Region region);
  bool viaHole(Region region, uint32_t spare);
  bool makeHole(Pos near, uint32_t words);
  bool viaIslands(Region region);
  /// Serves some of the first of `regions` through one gateway, and returns how many.
  size_t viaGateway(ArrayRef<Region> candidates);
  bool viaMovedCode(Region region);
  bool inMadeHole(Region region);

  const Job &job;
  const PreserveOptions &options;
  const analysis::Text &text;
  object::ObjectChanges &changes;
  Patches &patches;
  Regions &regions;
  Holes &holes;
  FarJumps farJumps;
  std::unordered_map<Pos, std::optional<FarJump>> knownJumps; ///< Its items never move.
};

} // namespace restep::layout
