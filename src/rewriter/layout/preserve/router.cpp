#include "rewriter/layout/preserve/router.h"

#include "rewriter/cfg/reachability.h"

namespace restep::layout {
namespace {

using isa::Op;

constexpr uint32_t farJumpWords = 4, gatewayWords = 3, gatewayEntryWords = 2;
/// A run is moved with room to spare for the next few sites.
constexpr uint32_t spareWords = 16;
/// A gateway's table and trampolines must lie within a branch of each other.
constexpr uint32_t gatewaySpan = 12 * 1024, gatewayCode = 16 * 1024;

bool reaches(uint64_t from, uint64_t to) { return isa::branchReaches(to - (from + 4)); }
uint32_t branchWord(uint64_t from, uint64_t to) {
  return isa::branch(Op::s_branch, to - (from + 4)).words[0];
}

} // namespace

const std::optional<FarJump> &Router::farJumpBefore(Pos at) {
  auto [known, added] = knownJumps.try_emplace(at);
  if (added)
    known->second = farJumps.before(at);
  return known->second;
}

/// Links old code at `near` with the address `far` through holes. Returns where the first branch,
/// which is the caller's, should go.
std::optional<uint64_t> Router::chainIslands(Pos near, uint64_t far, bool outward,
                                             unsigned &instructions) {
  std::vector<Pos> chain = {near};
  while (std::abs(int64_t(far - text.addressOf(chain.back()))) / 4 > Holes::reach) {
    std::optional<Pos> hole = holes.findToward(chain.back(), far);
    const analysis::CodeSection &section = text.sectionOf(near);
    Pos ahead = far > text.addressOf(near)
                    ? std::min(chain.back() + Holes::reach / 2, section.end - 1)
                    : chain.back() - std::min(chain.back() - section.begin, Holes::reach / 2);
    if (!hole && makeHole(ahead, 1))
      hole = holes.findToward(chain.back(), far);
    if (!hole)
      return std::nullopt;
    holes.take(*hole, 1);
    chain.push_back(*hole);
  }

  uint64_t next = outward ? far : text.addressOf(near);
  chain.erase(chain.begin());
  if (outward)
    std::ranges::reverse(chain);
  for (Pos island : chain)
    patches.overwrite(
        island, branchWord(text.addressOf(island), std::exchange(next, text.addressOf(island))));
  instructions += chain.size();
  return next;
}

std::optional<Words> Router::jumpBack(uint64_t from, Pos to, Reach reach, unsigned &instructions) {
  std::optional<uint64_t> target = text.addressOf(to);
  if (!reaches(from, *target) && reach != Reach::branch) {
    if (const std::optional<FarJump> &jump = farJumpBefore(to)) {
      instructions += jump->instructions();
      return jump->encode(from, *target);
    }
    if (reach == Reach::islands)
      target = chainIslands(to, from, false, instructions);
  }
  if (!target || !reaches(from, *target))
    return std::nullopt;
  ++instructions;
  return Words{branchWord(from, *target)};
}

std::optional<Trampoline> Router::trampolineAt(Region region, uint64_t address, Reach reach) {
  return buildTrampoline(job, region, address, [&](uint64_t from, Pos to, unsigned &instructions) {
    return jumpBack(from, to, reach, instructions);
  });
}

void Router::commit(Region region, ArrayRef<uint32_t> entry, unsigned entryInstructions,
                    const Trampoline &trampoline) {
  regions.set(region);
  patches.overwrite(region.begin, entry, region.end);
  if (options.knowsEveryTarget)
    holes.add(region.begin + entry.size(), region.end);
  llvm::append_range(changes.addresses.detours, trampoline.detours);

  uint32_t function = job.program.functionIndexAt(region.begin);
  int32_t words = trampoline.words.size();
  for (const edit::Edit &edit : job.functions[function].editsIn(region.begin, region.end))
    words -= edit.words - edit.replacedWords;
  job.overheads[function].instructions += entryInstructions + trampoline.addedJumps;
  job.overheads[function].words += words;
}

void Router::fillHole(Pos hole, ArrayRef<uint32_t> words, Pos owner) {
  holes.take(hole, words.size());
  patches.overwrite(hole, words);
  // A second symbol inside a function would mislead more than it helps.
  if (!regions.covers(hole))
    patches.name(text.addressOf(hole), words.size() * 4, owner);
}

bool Router::viaBranch(Region region, Reach back) {
  uint64_t site = text.addressOf(region.begin), address = patches.poolEnd();
  std::optional<Trampoline> trampoline =
      reaches(site, address) ? trampolineAt(region, address, back) : std::nullopt;
  if (!trampoline)
    return false;
  patches.addToPool(trampoline->words, region.begin);
  commit(region, branchWord(site, address), 1, *trampoline);
  return true;
}

bool Router::inHole(Region region) {
  // Built at the site, it is as long as it will be nearby, give or take the form of a far jump.
  std::optional<Trampoline> trampoline =
      trampolineAt(region, text.addressOf(region.begin), Reach::farJump);
  for (uint32_t slack = 0; trampoline && slack < 2; ++slack) {
    uint32_t words = trampoline->words.size();
    std::optional<Pos> hole = holes.find(region.begin, words);
    trampoline = hole ? trampolineAt(region, text.addressOf(*hole), Reach::farJump) : std::nullopt;
    if (trampoline && trampoline->words.size() <= words) {
      fillHole(*hole, trampoline->words, region.begin);
      commit(region, branchWord(text.addressOf(region.begin), text.addressOf(*hole)), 1,
             *trampoline);
      return true;
    }
  }
  return false;
}

bool Router::viaFarJump(Region region) {
  if (region.words() < farJumpWords)
    return false;
  const std::optional<FarJump> &jump = farJumpBefore(region.begin);
  uint64_t site = text.addressOf(region.begin), address = patches.poolEnd();
  if (!jump || jump->words(site, address) > region.words())
    return false;
  std::optional<Trampoline> trampoline = trampolineAt(region, address, Reach::farJump);
  if (!trampoline)
    return false;
  patches.addToPool(trampoline->words, region.begin);
  commit(region, jump->encode(site, address), jump->instructions(), *trampoline);
  return true;
}

bool Router::viaWiderRegion(Region region) {
  // The jump may need up to two waits in front of it.
  for (uint32_t words = farJumpWords; words <= farJumpWords + 2; ++words)
    if (std::optional<Region> wider = regions.widened(region, words); wider && viaFarJump(*wider))
      return true;
  return false;
}

bool Router::viaHole(Region region, uint32_t spare) {
  const std::optional<FarJump> &jump = farJumpBefore(region.begin);
  uint64_t site = text.addressOf(region.begin), address = patches.poolEnd();
  std::optional<Pos> hole =
      jump ? holes.find(region.begin, jump->words(site, address) + spare) : std::nullopt;
  std::optional<Trampoline> trampoline =
      hole ? trampolineAt(region, address, Reach::farJump) : std::nullopt;
  if (!trampoline)
    return false;
  fillHole(*hole, jump->encode(text.addressOf(*hole), address), region.begin);
  patches.addToPool(trampoline->words, region.begin);
  commit(region, branchWord(site, text.addressOf(*hole)), jump->instructions() + 1, *trampoline);
  return true;
}

bool Router::makeHole(Pos near, uint32_t words) {
  for (uint32_t spare : {spareWords, 2U})
    if (regions.findRun(near, farJumpWords + words + spare, [&](Region run) {
          return viaBranch(run, Reach::branch) || viaFarJump(run);
        }))
      return true;
  return false;
}

bool Router::viaIslands(Region region) {
  // Making holes adds to the pool, so the trampoline's place is set aside first.
  std::optional<Trampoline> longest = buildTrampoline(
      job, region, 0, [](uint64_t, Pos, unsigned &) { return Words(2 * farJumpWords); });
  if (!longest)
    return false;
  uint64_t address = patches.poolEnd();
  patches.addToPool(Words(longest->words.size() + 2 * farJumpWords, isa::codeEndWord),
                    region.begin);

  unsigned instructions = 1;
  std::optional<uint64_t> first = chainIslands(region.begin, address, true, instructions);
  std::optional<Trampoline> trampoline =
      first ? trampolineAt(region, address, Reach::islands) : std::nullopt;
  if (!trampoline || trampoline->words.size() > longest->words.size() + 2 * farJumpWords)
    return false;
  for (auto [index, word] : llvm::enumerate(trampoline->words))
    patches.setPoolWord(address + 4 * index, word);
  commit(region, branchWord(text.addressOf(region.begin), *first), instructions, *trampoline);
  return true;
}

/// Each site reads the PC and branches to the gateway, which adds one constant and jumps. So the
/// sites land in a table that mirrors their own spacing, and from there branch to their
/// trampolines.
size_t Router::viaGateway(ArrayRef<Region> candidates) {
  const Region &first = candidates[0];
  std::optional<Pos> gateway = holes.find(first.begin, gatewayWords);
  if (first.words() < gatewayEntryWords || !gateway)
    return 0;
  std::optional<FarJump> jump = farJumpBefore(first.begin);
  if (jump && !jump->waits.empty())
    jump = farJumps.withFreshPair(first.begin);
  if (!jump)
    return 0;
  size_t count = 1;
  while (count < candidates.size() && candidates[count].words() >= gatewayEntryWords &&
         candidates[count].begin - first.begin < gatewaySpan &&
         &text.sectionOf(candidates[count].begin) == &text.sectionOf(first.begin) &&
         reaches(text.addressOf(candidates[count].begin + 1), text.addressOf(*gateway)) &&
         farJumps.canUse(candidates[count].begin, jump->pair))
    ++count;

  uint64_t table = patches.poolEnd(),
           tableEnd = table + uint64_t{candidates[count - 1].begin - first.begin + 1} * 4;
  int64_t distance = table - (text.addressOf(first.begin) + 4);
  std::vector<Trampoline> trampolines;
  for (uint64_t address = tableEnd;
       trampolines.size() < count && address - tableEnd < gatewayCode * 4;) {
    std::optional<Trampoline> trampoline =
        trampolineAt(candidates[trampolines.size()], address, Reach::farJump);
    if (!trampoline)
      break;
    address += trampolines.emplace_back(std::move(*trampoline)).words.size() * 4;
  }
  if (trampolines.empty() || distance > INT32_MAX)
    return 0;

  Words words;
  append(words, isa::addToPair(jump->pair, distance, true));
  append(words, isa::make(Op::s_set_pc_i64, {jump->pair}));
  holes.take(*gateway, words.size());
  patches.overwrite(*gateway, words);
  if (!regions.covers(*gateway))
    changes.addedSymbols.push_back(
        {analysis::gatewaySymbol.str(), text.addressOf(*gateway), words.size() * 4});
  patches.addToPool(Words((tableEnd - table) / 4, isa::codeEndWord), first.begin);
  for (auto [trampoline, region] : llvm::zip_first(trampolines, candidates)) {
    uint64_t slot = table + uint64_t{region.begin - first.begin} * 4;
    patches.setPoolWord(slot, branchWord(slot, patches.poolEnd()));
    patches.addToPool(trampoline.words, region.begin);
    Words entry = {isa::make(Op::s_get_pc_i64, {jump->pair}).words[0],
                   branchWord(text.addressOf(region.begin + 1), text.addressOf(*gateway))};
    commit(region, entry, 5, trampoline);
  }
  return trampolines.size();
}

bool Router::viaMovedCode(Region region) {
  if (viaWiderRegion(region) || viaHole(region, gatewayWords))
    return true;
  if (farJumpBefore(region.begin) && makeHole(region.begin, farJumpWords + 2))
    return viaHole(region, 0);
  return false;
}

bool Router::inMadeHole(Region region) {
  std::optional<Trampoline> local =
      trampolineAt(region, text.addressOf(region.begin), Reach::farJump);
  return local && makeHole(region.begin, local->words.size() + 1) && inHole(region);
}

Error Router::route(ArrayRef<Region> pending) {
  size_t gateways = 0, gatewaySites = 0;
  for (size_t served = 1; !pending.empty();
       pending = pending.drop_front(std::exchange(served, 1))) {
    Region region = pending[0];
    auto shareGateway = [&] {
      size_t count = viaGateway(pending);
      gateways += count > 0;
      gatewaySites += count;
      served = std::max(served, count);
      return count > 0;
    };
    bool isRouted = options.prefersGateways
                        ? viaBranch(region, Reach::farJump) || viaFarJump(region) ||
                              shareGateway() || viaMovedCode(region)
                        : viaBranch(region, Reach::farJump) || inHole(region) ||
                              viaFarJump(region) || viaMovedCode(region) || shareGateway();
    if (isRouted || viaHole(region, 0) || inHole(region) || inMadeHole(region) ||
        viaIslands(region))
      continue;
    const auto &sites = job.functions[job.program.functionIndexAt(region.begin)].sites;
    auto site = std::ranges::lower_bound(sites, region.begin, {}, &edit::Site::at);
    return atPlace(
        job.program.placeOf(region.begin, site == sites.end() ? "" : rules::nameOf(site->rule)),
        refuse("no safe short-branch gateway for far site: {0}",
               options.knowsEveryTarget
                   ? "no register pair is free, and there is no room for islands"
                   : "a jump with an unknown target rules out padding and moved code"));
  }
  if (gateways && options.onGateways)
    options.onGateways(gateways, gatewaySites);
  return Error::success();
}

} // namespace restep::layout
