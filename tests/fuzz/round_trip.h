/* Holds the client codec to giving back whatever the recorder accepted from a client. */
#pragma once

#include "format/codec/client_codec.h"

struct round_trip {
	struct client_encoder *encoder;
	ARRAY(struct client_record) given; /* they own their frames and text */
};

/* All zeros is a new one. */
void round_trip_add(struct round_trip *trip, const struct client_record *record);

/* Aborts if the chunk does not decode to what was added. Leaves a new one. */
void round_trip_finish(struct round_trip *trip);
