restep_library(hazards restep_rules)
