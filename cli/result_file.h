/* The output of export and pack, which must not be left half written. */
#pragma once

#include "writer/destination.h"

/* Calls destination_open(). Until the file is closed, a signal that ends umrec removes it. */
int result_file_open(struct destination *d, const char *path, struct error *err);
void result_file_close(struct destination *d);
