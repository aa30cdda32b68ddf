restep_test(support)
