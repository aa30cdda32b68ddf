restep_test(isa restep_isa restep_decode)
