/* Turns the symbols of C++ and Rust into the names that their programmers wrote. */
#pragma once

#include <stddef.h>

/*
 * Writes the plain form of @symbol to @out, cut to @size bytes with its NUL. A symbol that is not
 * mangled is copied. A version such as "@@GLIBC_2.34" is dropped, and "@plt" is kept.
 */
void demangle(const char *symbol, char *out, size_t size);

/* Returns the length of a demangled function's name without its list of parameters. */
int function_name_len(const char *function);
