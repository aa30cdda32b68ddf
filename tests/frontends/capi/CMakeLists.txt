restep_test(capi restep_api)
add_dependencies(capi_test restep)
