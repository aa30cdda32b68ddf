import sys; sys.path.insert(0,'/tmp'); from e import *
with F('tests/rewriter/isa/isa_test.cpp') as f:
    f.inc('checker/emulator/step.h')
    f.r('TEST(Scanner, RejectsOnly','''/// What the emulator leaves in `target`, which held `old` in every word. Nothing if it faults.
std::optional<std::vector<uint32_t>> resultOver(uint32_t old, const Operand &target, Banks banks,
                                                const emulator::Operation &operation) {
  static const emulator::Wave start = [] {
    std::mt19937 random(3);
    emulator::Wave wave;
    wave.vgprs.resize(vgprCount);
    for (emulator::Lanes &lanes : wave.vgprs)
      std::ranges::generate(lanes, [&] { return random() & 0x3c3c3cf0; });
    std::ranges::generate(wave.sgprs, [&] { return random() & 0x3c3c3cf0; });
    wave.m0() = 0;
    wave.exec() = emulator::allLanes;
    return wave;
  }();
  emulator::Wave wave = start;
  wave.setBanks(banks.value);
  std::span<uint32_t> words =
      target.isVgpr()
          ? std::span(wave.vgprs[target.vgpr()].data(), size_t{target.count} * emulator::waveSize)
          : std::span(&wave.sgprs[target.code], target.count);
  std::ranges::fill(words, old);
  emulator::SeededMemory memory(1);
  if (emulator::step(operation, wave, memory, {}))
    return std::nullopt;
  return std::vector(words.begin(), words.end());
}

TEST(Operands, EndALifeOnlyWhereTheOldValueLeavesNoTrace) {
  std::map<Op, unsigned> runs;
  forEachGenerated([&](const Inst &ours, const mc::Instruction &theirs) {
    RegisterSet read;
    for (const Use &use : Uses(ours))
      if (use.reads())
        read.add(use.registers);
    for (const Use &use : Uses(ours)) {
      const Operand &target = use.registers;
      if (use.reads() || read.overlaps(target) || runs[ours.op] >= 4 ||
          target.end() > (target.isVgpr() ? code::vgpr0 + vgprCount : vcc.end()))
        continue;
      emulator::Operation operation(theirs);
      auto first = operation.isImplemented() ? resultOver(0, target, ours.banks, operation)
                                             : std::nullopt;
      if (!first)
        continue;
      ++runs[ours.op];
      EXPECT_EQ(first, resultOver(~0U, target, ours.banks, operation));
    }
  });
  EXPECT_GT(llvm::count_if(runs, [](auto run) { return run.second; }), 1000);
  for (Op op : {Op::v_ashr_pk_u8_i32, Op::v_permlane64_b32})
    EXPECT_EQ(infoOf(op).fields[0].access, Access::merge);
}

TEST(Scanner, RejectsOnly''')
with F('tests/rewriter/isa/CMakeLists.txt') as f: f.r('restep_decode','restep_emulator')
with F('src/driver/report/rewrite_text.cpp') as f:
    f.r('''std::string whole = functionName(row.function->name, row.function->address);
  return whole.size() <= width ? whole
                               : shortened(displayName(row.function->name, NameForm::brief), width);''','''std::string name = functionName(row.function->name, row.function->address);
  if (name.size() > width)
    name = shortened(displayName(row.function->name, NameForm::brief), width);
  return row.function->isKernel ? name : name + " (device function)";''')
