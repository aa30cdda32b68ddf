#include "support/version.h"

const char *restep::version() { return RESTEP_VERSION; }
