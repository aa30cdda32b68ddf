restep_test(elf restep_elf)
