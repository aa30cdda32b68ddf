restep_test(cost restep_cost)
add_dependencies(cost_test restep)
