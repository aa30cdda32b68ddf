restep_test(readme)
add_dependencies(readme_test restep)
