# Hand-written code for x86-64, whose symbols have neither type nor size. Each takes %rsi faults.
	.macro touch
1:	movb $1, (%rdi)
	add $4096, %rdi
	dec %rsi
	jnz 1b
	ret
	.endm

	.text
	.balign 32
.Lnameless:
	touch
	.globl global_label
global_label:
	touch
local_label:
	touch
.Ldescribed:
	.cfi_startproc
	touch
	.cfi_endproc

	.data
	.globl routines
routines:
	.quad .Lnameless, global_label, local_label, .Ldescribed
	.section .note.GNU-stack, "", @progbits
