//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define SYS_writev 20
#define siginfo_addr 16

// The kernel calls this with the signal in DI, its siginfo in SI and its context in DX.
TEXT faultHandler<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ  ·ringPages(SB), R8
	MOVQ  siginfo_addr(SI), AX
	SUBQ  faultMap_start(R8), AX
	CMPQ  AX, faultMap_size(R8)
	JAE   fenced
	MOVQ  faultMap_pageShift(R8), CX
	SHRQ  CX, AX
	MOVQ  faultMap_table(R8), CX
	MOVQ  (CX)(AX*8), AX
	TESTQ AX, AX
	JZ    pass
	LEAQ  Block_report(AX), AX
	JMP   report

fenced:
	LEAQ ·fences(SB), AX
	MOVQ $const_mostFences, CX

next:
	MOVQ siginfo_addr(SI), R8
	SUBQ fence_start(AX), R8
	CMPQ R8, fence_size(AX)
	JB   found
	ADDQ $fence__size, AX
	DECQ CX
	JNZ  next
	JMP  pass

found:
	LEAQ fence_report(AX), AX

report:
	MOVQ DI, R8
	MOVQ SI, R9
	MOVQ DX, R10
	MOVQ $2, DI
	MOVQ AX, SI
	MOVQ $const_reportParts, DX
	MOVQ $SYS_writev, AX
	SYSCALL
	MOVQ R8, DI
	MOVQ R9, SI
	MOVQ R10, DX

pass:
	MOVQ ·nextHandler(SB), AX
	JMP  AX

// func faultHandlerAddress() uintptr
TEXT ·faultHandlerAddress(SB), NOSPLIT, $0-8
	LEAQ faultHandler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
