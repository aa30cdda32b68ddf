restep_library(rules restep_analysis)
