/* Works out what is still so at the end of one part of a recording. */
#pragma once

#include "format/carry.h"

carry_fn carry_from_part;
