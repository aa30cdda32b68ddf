restep_test(verify restep_verify)
