restep_test(verify restep_solver restep_verify)
