//go:build !purego && !asan

#include "go_asm.h"
#include "textflag.h"

// func StackHash() uint64
TEXT ·StackHash(SB), NOSPLIT|NOFRAME, $0-8
	MOVD 8(g), R4                // g.stack.hi
	SUB  $16, R4
	MOVD $0x9e3779b97f4a7c15, R5
	MOVD $const_StackDepth, R3
	MOVD RSP, R2                 // the last link; the caller's own lies just below RSP
	SUB  $16, R2
	MOVD R29, R1
	MOVD ZR, R0

next:
	CMP  R2, R1
	BLS  done
	CMP  R4, R1
	BHI  done
	MOVD 8(R1), R6
	EOR  R0@>32, R6, R0
	MUL  R5, R0
	MOVD R1, R2
	MOVD (R1), R1
	SUBS $1, R3
	BNE  next

done:
	MOVD R0, ret+0(FP)
	RET
