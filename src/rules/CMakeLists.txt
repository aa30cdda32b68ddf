restep_library(rules restep_support)
