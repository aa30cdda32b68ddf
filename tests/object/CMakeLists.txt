restep_test(object restep_object)
