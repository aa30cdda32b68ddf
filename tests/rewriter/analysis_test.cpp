// The analyses, the waits and the layout's parts, each asked directly.
#include "rewriter/dataflow/liveness.h"
#include "rewriter/edit/waits.h"
#include "rewriter/errata/apply.h"
#include "rewriter/layout/far_jump.h"
#include "rewriter/layout/preserve/holes.h"
#include "rewritten.h"

namespace restep::testing {
namespace {

using namespace analysis;
using isa::Counter;
using isa::sgpr;
using isa::vgpr;

/// A kernel whose labels, if they do not start with a digit, can be asked for.
struct Analysed {
  explicit Analysed(const std::string &body, const std::string &after = "")
      : bytes(assembleKernel(body, {}, after)), object(must(object::CodeObject::parse(bytes))) {
    llvm::cantFail(program.findBlocks(object, errata::watchlist(), 1));
    program.resolveJumps(1);
    program.groupFunctions(1);
    program.solveModes(1);
  }

  Pos at(StringRef label) const {
    return program.text.wordAt(
        std::ranges::find(object.symbols, label, &object::Symbol::name)->address);
  }
  BlockId idOf(StringRef label) const { return program.graph.blockAt(at(label)); }
  const Block &block(StringRef label) const { return program.graph[idOf(label)]; }
  Live liveAt(StringRef label) const {
    return Liveness(program, Window::Width::wide).before(at(label));
  }
  InFlight inFlightAt(StringRef label) const {
    return InFlightFlow(program, Window::Width::wide).before(at(label));
  }

  ByteVector bytes;
  object::CodeObject object;
  Program program;
};

TEST(ControlFlow, FindsLoopsAndCodeThatCannotRun) {
  Analysed code(R"(s_mov_b32 s4, 8
    loop: s_sub_co_u32 s4, s4, 1
          s_cbranch_scc0 loop
          s_branch out
    skipped: v_mov_b32 v1, 0
    out:  v_mov_b32 v2, 0)");
  EXPECT_THAT(code.program.graph.predecessors[code.idOf("loop")],
              ::testing::UnorderedElementsAre(code.idOf("k"), code.idOf("loop")));
  EXPECT_EQ(code.block("out").role, Block::Role::live);
  EXPECT_NE(code.block("skipped").role, Block::Role::live);
  EXPECT_TRUE(code.program.startsWave(code.at("k")));
}

TEST(CodeAddresses, OnlyAnUnprovedCallOpensEveryEntry) {
  const std::string callees =
      function("f", "s_set_pc_i64 s[30:31]") + function("g", "s_set_pc_i64 s[30:31]");
  const std::string call = "call: s_swap_pc_i64 s[30:31], s[4:5]";
  Analysed proved(addressOf("f", 4) + call, callees);
  const Transfer &transfer = proved.program.graph.transferOf(proved.block("call"));
  EXPECT_FALSE(transfer.unknown);
  EXPECT_THAT(transfer.targets, ::testing::ElementsAre(proved.idOf("f")));
  EXPECT_FALSE(proved.block("g").isOpen);

  Analysed loaded("s_load_b64 s[4:5], s[0:1], 0\n s_wait_kmcnt 0\n" + call, callees);
  EXPECT_TRUE(loaded.block("f").isOpen && loaded.block("g").isOpen);
  EXPECT_FALSE(loaded.program.immovable);
}

TEST(DataFlow, OnlyAWholeWriteUnderTheSameExecEndsALife) {
  Live live = Analysed(R"(v_mov_b32 v1, 0
    v_ashr_pk_i8_i32 v2, v0, v0, v0
    s_mov_b32 exec_lo, 1
    v_mov_b32 v3, 0
    s_mov_b32 exec_lo, -1
    global_store_b128 v0, v[0:3], s[0:1])")
                  .liveAt("k");
  EXPECT_FALSE(live.active.overlaps(vgpr(1)));
  EXPECT_TRUE(live.active.overlaps(vgpr(2)));
  EXPECT_TRUE(live.active.overlaps(vgpr(3)));
  EXPECT_FALSE(live.read.overlaps(vgpr(4)));
}

TEST(DataFlow, ABankIsKnownOnlyWhereEveryPathAgrees) {
  Analysed code(R"(s_set_vgpr_msb 0x41
    set:  s_cbranch_scc1 join
          s_set_vgpr_msb 0x42
    join: s_call_i64 s[30:31], f
    back: s_nop 0)",
                function("f", "s_set_vgpr_msb 0x80\n s_set_pc_i64 s[30:31]"));
  auto banksAt = [&](StringRef label) { return code.program.modes.before(code.at(label)).banks; };
  EXPECT_EQ(banksAt("set"), isa::Banks{0x41});
  EXPECT_EQ(banksAt("join"), (isa::Banks{0x40, 0xfc}));
  EXPECT_TRUE(banksAt("back").agreesWith({0x80}));
}

TEST(Waits, CoverWhatIsInFlightOnAnyPathAndNothingElse) {
  Analysed code(R"(s_cbranch_scc1 site
            ds_load_b32 v5, v0
    site:   v_mov_b32 v1, v0
            s_wait_dscnt 0
    waited: s_nop 0
    other:  v_mov_b32 v5, v0)");
  auto withWaits = [&](StringRef where, StringRef replacement) {
    llvm::SmallVector<isa::Inst> added = {code.program.decode(code.at(replacement))};
    edit::addWaits(added, code.program.decode(code.at("site")), code.inFlightAt(where),
                   maskOf(Counter::lds) | maskOf(Counter::vectorLoad));
    std::vector<isa::Op> opcodes;
    for (const isa::Inst &inst : added)
      opcodes.push_back(inst.op);
    return opcodes;
  };
  using enum isa::Op;
  EXPECT_EQ(withWaits("site", "other"), (std::vector{s_wait_dscnt, v_mov_b32_e32}));
  EXPECT_EQ(withWaits("site", "site"), std::vector{v_mov_b32_e32});
  EXPECT_EQ(withWaits("waited", "other"), std::vector{v_mov_b32_e32});
}

TEST(Waits, AfterACallCoverWhatItsCalleeLeavesInFlight) {
  Analysed code(R"(s_call_i64 s[30:31], tidy
    first:  s_call_i64 s[30:31], hasty
    second: s_nop 0)",
                function("tidy", "ds_load_b32 v5, v0\n s_wait_dscnt 0\n s_set_pc_i64 s[30:31]") +
                    function("hasty", "s_wait_dscnt 0\n s_cbranch_scc1 1f\n ds_load_b32 v5, v0\n"
                                      "1: s_set_pc_i64 s[30:31]"));
  EXPECT_FALSE(code.inFlightAt("first").pendingOn(vgpr(5)) & maskOf(Counter::lds));
  EXPECT_TRUE(code.inFlightAt("second").pendingOn(vgpr(5)) & maskOf(Counter::lds));
}

TEST(Splices, CopyAddFillAndPatch) {
  Analysed code("s_nop 1\n s_nop 2\n s_nop 3");
  layout::Splices splices(code.program.text);
  splices.patch(1, 7);
  splices.copy(code.at("k"), code.at("k") + 3);
  splices.add(ArrayRef<uint32_t>{8, 9});
  splices.fill(5, 2);
  Image image;
  std::move(splices).appendTo(image);
  EXPECT_THAT(valuesOf<uint32_t>(image.toBytes()),
              ::testing::ElementsAre(0xbf800001, 7, 0xbf800003, 8, 9, 5, 5));
}

TEST(Holes, GiveTheSmallestThatFitsAndThatABranchReaches) {
  Analysed code(filler(1 << 18));
  const Pos start = code.at("k");
  layout::Holes holes(code.program.text);
  holes.add(start + 10, start + 30);
  holes.add(start + 40, start + 46);
  holes.add(start + 50000, start + 50100);
  EXPECT_EQ(holes.find(start, 6), start + 40);
  EXPECT_EQ(holes.find(start, 50), std::nullopt);
  holes.take(start + 40, 2);
  EXPECT_EQ(holes.find(start, 6), start + 10);
  EXPECT_EQ(holes.find(start, 4), start + 42);
}

TEST(FarJumps, TakeOnlyAPairThatIsDead) {
  Analysed code("s_mov_b64 s[12:13], 0\n" + keepSgprs(0, 32));
  Headrooms headrooms(code.program, false);
  std::vector<Resources> needs(code.program.functions.all.size());
  layout::FarJumps jumps(code.program, headrooms, needs);
  EXPECT_EQ(jumps.before(code.at("k")).value().pair, sgpr(12, 2));
  EXPECT_FALSE(jumps.canUse(code.at("k"), sgpr(14, 2)));
}

} // namespace
} // namespace restep::testing
