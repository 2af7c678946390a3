"""Parallel loops. Each starts its threads and joins them, so `fork` has no pool to lose."""

import platform
from functools import cache
from itertools import takewhile
from typing import Any

from ...shapes.symbolic.nodes import Max
from ...shapes.symbolic.polynomials import multiply
from .. import ir
from .emitter import ARGUMENTS, REPORT, TASK, integer
from .scalars import ScalarLowering

# `kernel` runs the tasks [first, stop): the later half on a new thread, or on this one if the
# system refuses. Of several that fail it reports the earliest, as a serial loop would.
# Packing buffers are on the stack, and some systems give a thread little unless asked.
_TEAM = """
%Job = type {ptr, ptr, ptr, i64, i64, i64, i64}

define i64 @kernel(ptr %task, ptr %arguments, ptr %report, i64 %bytes, i64 %first, i64 %stop) {
  %count = sub i64 %stop, %first
  switch i64 %count, label %several [i64 0, label %none i64 1, label %one]
none:
  ret i64 0
one:
  %status = call i64 %task(ptr %arguments, ptr %report, i64 %first)
  ret i64 %status
several:
  %half = lshr i64 %count, 1
  %middle = add i64 %first, %half
  %thread = alloca i64
  %job = alloca %Job
  %details = alloca i8, i64 %bytes, align 8
  %job0 = insertvalue %Job zeroinitializer, ptr %task, 0
  %job1 = insertvalue %Job %job0, ptr %arguments, 1
  %job2 = insertvalue %Job %job1, ptr %details, 2
  %job3 = insertvalue %Job %job2, i64 %bytes, 3
  %job4 = insertvalue %Job %job3, i64 %middle, 4
  %job5 = insertvalue %Job %job4, i64 %stop, 5
  store %Job %job5, ptr %job
  %options = alloca [16 x i64]
  call i32 @pthread_attr_init(ptr %options)
  call i32 @pthread_attr_setstacksize(ptr %options, i64 8388608)
  call void @place(ptr %options)
  %error = call i32 @pthread_create(ptr %thread, ptr %options, ptr @work, ptr %job)
  call i32 @pthread_attr_destroy(ptr %options)
  %early = call i64 @kernel(ptr %task, ptr %arguments, ptr %report, i64 %bytes, i64 %first,
                            i64 %middle)
  switch i32 %error, label %alone [i32 0, label %join]
alone:
  call ptr @work(ptr %job)
  br label %done
join:
  %handle = load i64, ptr %thread
  call i32 @pthread_join(i64 %handle, ptr null)
  br label %done
done:
  switch i64 %early, label %failed [i64 0, label %later]
failed:
  ret i64 %early
later:
  call ptr @memcpy(ptr %report, ptr %details, i64 %bytes)
  %result = getelementptr %Job, ptr %job, i32 0, i32 6
  %late = load i64, ptr %result
  ret i64 %late
}

define internal ptr @work(ptr %job) {
  %fields = load %Job, ptr %job
  %task = extractvalue %Job %fields, 0
  %arguments = extractvalue %Job %fields, 1
  %report = extractvalue %Job %fields, 2
  %bytes = extractvalue %Job %fields, 3
  %first = extractvalue %Job %fields, 4
  %stop = extractvalue %Job %fields, 5
  %status = call i64 @kernel(ptr %task, ptr %arguments, ptr %report, i64 %bytes, i64 %first,
                             i64 %stop)
  %result = getelementptr %Job, ptr %job, i32 0, i32 6
  store i64 %status, ptr %result
  ret ptr null
}

declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare ptr @memcpy(ptr, ptr, i64)
"""

# In a virtual machine Linux starts a thread on the same processor if the others have gone idle,
# and moves it only after most kernels have ended. So it gets every processor but this one.
_ELSEWHERE = """
define internal void @place(ptr %options) {
  %set = alloca i1024, align 8
  store i1024 0, ptr %set, align 8
  call i32 @sched_getaffinity(i32 0, i64 128, ptr %set)
  %allowed = load i1024, ptr %set, align 8
  %number = call i32 @sched_getcpu()
  %low = and i32 %number, 1023
  %shift = zext i32 %low to i1024
  %own = shl i1024 1, %shift
  %both = or i1024 %allowed, %own
  %others = xor i1024 %both, %own
  %none = icmp eq i1024 %others, 0
  br i1 %none, label %done, label %move
move:
  store i1024 %others, ptr %set, align 8
  call i32 @pthread_attr_setaffinity_np(ptr %options, i64 128, ptr %set)
  br label %done
done:
  ret void
}

declare i32 @sched_getaffinity(i32, i64, ptr)
declare i32 @sched_getcpu()
declare i32 @pthread_attr_setaffinity_np(ptr, i64, ptr)
"""
_ANYWHERE = "define internal void @place(ptr %options) { ret void }"


def lower(lowering: ScalarLowering, loop: ir.Loop) -> None:
    """Emits one task for each point of a nest of parallel loops, numbered in row-major order."""
    code, earlier = lowering.code, len(lowering.exits)
    nest = list(takewhile(lambda level: level.kind == "parallel", ir.perfect_nest(loop)))

    def task() -> None:
        rest = TASK
        for level in reversed(nest):
            extent = lowering.indices.lower(level.extent)
            code.scopes[0].known[level.variable] = code.binary("urem", rest, extent)
            rest = code.binary("udiv", rest, extent)
        lowering.block(nest[-1].body)

    function = lowering.function(task)
    words = max(map(len, map(ir.terms_of, lowering.exits[earlier:])), default=0)
    count = lowering.indices.lower(multiply(*(Max(level.extent, 0) for level in nest)))
    operands = (function, ARGUMENTS, REPORT, integer(8 * words), integer(0), count)
    status = code.call("i64", lowering.routine("threads.team"), *operands)
    code.leave_unless(code.binary("icmp eq", status, integer(0)), lambda: status)


@cache
def _team() -> Any:
    from . import compiler  # inferring a shape must not load LLVM

    place = _ELSEWHERE if platform.libc_ver()[0] == "glibc" else _ANYWHERE
    return compiler.load(_TEAM + place, optimised=False)


ROUTINES = {"threads.team": lambda: _team().address}
