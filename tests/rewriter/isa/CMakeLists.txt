restep_test(isa restep_isa restep_emulator)
