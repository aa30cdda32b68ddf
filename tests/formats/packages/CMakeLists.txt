restep_test(packages)
add_dependencies(packages_test restep)
