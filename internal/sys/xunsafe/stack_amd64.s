//go:build !purego && !asan

#include "go_asm.h"
#include "textflag.h"

// func StackHash() uint64
TEXT ·StackHash(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ TLS, R8
	MOVQ 0(R8)(TLS*1), R8
	MOVQ 8(R8), R8                // g.stack.hi
	SUBQ $16, R8
	MOVQ $0x9e3779b97f4a7c15, R9
	MOVQ $const_StackDepth, CX
	MOVQ SP, DX                   // the last link
	MOVQ BP, BX
	XORQ AX, AX

next:
	CMPQ  BX, DX
	JBE   done
	CMPQ  BX, R8
	JA    done
	ROLQ  $32, AX
	XORQ  8(BX), AX
	IMULQ R9, AX
	MOVQ  BX, DX
	MOVQ  (BX), BX
	DECQ  CX
	JNZ   next

done:
	MOVQ AX, ret+0(FP)
	RET
