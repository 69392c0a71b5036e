//go:build !purego && !asan

#include "textflag.h"

// func Prefetch(address uintptr)
TEXT ·Prefetch(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

// func PrefetchAll(addresses []uintptr)
TEXT ·PrefetchAll(SB), NOSPLIT, $0-24
	MOVD addresses_base+0(FP), R1
	MOVD addresses_len+8(FP), R2
	CBZ  R2, done

next:
	MOVD.P 8(R1), R0
	PRFM   (R0), PLDL1KEEP
	SUB    $1, R2
	CBNZ   R2, next

done:
	RET

// func PrefetchPair(address uintptr)
TEXT ·PrefetchPair(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	PRFM 64(R0), PLDL1KEEP
	RET
