// AArch64 assembly with a literal pool, and a kernel for streaming mode.
	.arch	armv9-a+sme
	.text
	.globl	scale_neon, outer_sme
	.type	scale_neon, %function
scale_neon:
	.cfi_startproc
	ldr	q1, .Lpool
	b	.Lwork
// These words would decode as `smmla`.
.Lpool:
	.word	0x4e82a420, 0x4e82a420, 0x4e82a420, 0x4e82a420
.Lwork:
	mul	v0.4s, v0.4s, v1.4s
	ret
	.cfi_endproc
	.size	scale_neon, . - scale_neon

outer_sme:
	smstart
	ptrue	p0.s
	fadd	z0.s, z0.s, z1.s
	fmopa	za0.s, p0/m, p0/m, z0.s, z1.s
	smstop
	ret
