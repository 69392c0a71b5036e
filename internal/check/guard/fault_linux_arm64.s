//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define SYS_writev 66
#define siginfo_addr 16

// The kernel calls this with the signal in R0, its siginfo in R1 and its context in R2.
TEXT faultHandler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD $·ringPages(SB), R9
	MOVD siginfo_addr(R1), R10
	MOVD faultMap_start(R9), R11
	SUB  R11, R10
	MOVD faultMap_size(R9), R11
	CMP  R11, R10
	BHS  fenced
	MOVD faultMap_pageShift(R9), R11
	LSR  R11, R10
	MOVD faultMap_table(R9), R11
	MOVD (R11)(R10<<3), R10
	CBZ  R10, pass
	ADD  $Block_report, R10
	B    report

fenced:
	MOVD $·fences(SB), R10
	MOVD $const_mostFences, R9

next:
	MOVD siginfo_addr(R1), R12
	MOVD fence_start(R10), R11
	SUB  R11, R12
	MOVD fence_size(R10), R11
	CMP  R11, R12
	BLO  found
	ADD  $fence__size, R10
	SUB  $1, R9
	CBNZ R9, next
	B    pass

found:
	ADD $fence_report, R10

report:
	MOVD R0, R12
	MOVD R1, R13
	MOVD R2, R14
	MOVD $2, R0
	MOVD R10, R1
	MOVD $const_reportParts, R2
	MOVD $SYS_writev, R8
	SVC
	MOVD R12, R0
	MOVD R13, R1
	MOVD R14, R2

pass:
	MOVD $·nextHandler(SB), R9
	MOVD (R9), R9
	JMP  (R9)

// func faultHandlerAddress() uintptr
TEXT ·faultHandlerAddress(SB), NOSPLIT, $0-8
	MOVD $faultHandler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
