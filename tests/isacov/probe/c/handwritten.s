# Assembly as projects write it: no sizes, no unwind data, and a table among the code.
	.text
	.globl	mix_ssse3, first_stub, second_stub, by_pointer

mix_ssse3:
	lea	table(%rip), %rax
	movdqu	(%rax), %xmm0
	pabsb	%xmm0, %xmm0
	movq	%xmm0, %rax
	ret

# These bytes would decode as `pmulld` and `aesenc`.
table:
	.byte	0x66, 0x0f, 0x38, 0x40, 0xc1, 0x66, 0x0f, 0x38, 0xdc, 0xc1, 0, 0, 0, 0, 0, 0

first_stub:
	mov	$1, %eax
	jmp	.Lbody
second_stub:
	mov	$2, %eax
	jmp	.Lbody
.Lbody:
	pminsd	%xmm1, %xmm0
	ret

.Lnameless:
	pcmpgtq	%xmm1, %xmm0
	ret

	.data
by_pointer:
	.quad	.Lnameless

	.section .note.GNU-stack, "", @progbits
