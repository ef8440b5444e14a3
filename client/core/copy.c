/*
 * The linker sends the helper libraries' calls of memcpy() here. A sanitizer's own version cannot
 * see the ring's locks, and would report a race wherever two threads had written to one block.
 */
#include <stddef.h>
#include <stdint.h>

void *__wrap_memcpy(void *to, const void *from, size_t len);

void *__wrap_memcpy(void *to, const void *from, size_t len)
{
	size_t at = 0;

	/* The empty statements keep the compiler from turning the loops back into memcpy(). */
	for (; at + sizeof(uint64_t) <= len; at += sizeof(uint64_t)) {
		__builtin_memcpy((char *)to + at, (const char *)from + at, sizeof(uint64_t));
		__asm__("" : "+r"(at));
	}
	for (; at < len; at++) {
		((char *)to)[at] = ((const char *)from)[at];
		__asm__("" : "+r"(at));
	}
	return to;
}
