/* Finds a thread's callers in a copy of its stack. Any number of threads may unwind at once. */
#pragma once

#include "events/regs.h"
#include "events/sample.h"
#include "symbols/cfi.h"

struct stack_dump {
	const struct arch_regs *arch;
	uint64_t reg_mask; /* as in sample_regs_user; 0 means that @regs is just fp, sp and ip */
	const record_word *regs;
	bool ip_is_return; /* the first frame is a caller, because unwinding began elsewhere */
	const void *stack; /* the bytes from sp upwards */
	uint64_t stack_len;
};

enum unwind_end {
	UNWIND_WHOLE,	     /* the outermost frame was reached */
	UNWIND_OUT_OF_STACK, /* the next return address lies beyond the copied bytes */
	UNWIND_NO_RULE,	     /* the last frame has no rule, or one that cannot be applied */
	UNWIND_TOO_DEEP,
};

/*
 * Takes each frame, innermost first, and returns the rule for its code, or NULL. If @is_return,
 * @ip follows a call, and the rule wanted is that of @ip - 1.
 */
typedef const struct cfi_rule *unwind_frame_fn(void *context, uint64_t ip, bool is_return);

/* The rule for code that has no call frame information but keeps frame pointers, as JITs do. */
extern const struct cfi_rule frame_pointer_rule;

enum unwind_end unwind_stack(const struct stack_dump *dump, size_t max_frames,
			     unwind_frame_fn *take, void *context);
