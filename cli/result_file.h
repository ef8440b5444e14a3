/* The output of export and pack, which must not be left half written. */
#pragma once

#include "writer/destination.h"

/* As destination_open(). Until it is closed, a signal that ends the program removes the file. */
int result_file_open(struct destination *d, const char *path, struct error *err);
void result_file_close(struct destination *d);
