#pragma once

#include "report/views/um/usage.h"

/* Answers `umrec report --um`, whatever the request's keys. Free @u even after a failure. */
int um_usage_make(struct um_usage *u, const struct query_request *request, struct error *err);
