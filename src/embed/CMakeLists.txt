restep_library(embed restep_support)
