#!/usr/bin/env python3
"""Runs the probe in its arguments as a DSP would: nothing is sealed, and the guards are plain memory."""

import struct
import subprocess
import sys

DESCRIBE, MAP, SEAL, UNMAP = 0, 2, 3, 4
GUARD = 64 << 10
COMMAND, REPLY = struct.Struct("<4I8Q"), struct.Struct("<3Q")

probe = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
while head := sys.stdin.buffer.read(COMMAND.size):
    operation, in_bytes, out_bytes, warm_ups, times, first, second, *rest = COMMAND.unpack(head)
    changes = {MAP: (first + 2 * GUARD, 0), SEAL: (0, 0), UNMAP: (first - GUARD, second + 2 * GUARD)}
    head = COMMAND.pack(
        operation, in_bytes, out_bytes, warm_ups, times, *changes.get(operation, (first, second)), *rest
    )
    probe.stdin.write(head + sys.stdin.buffer.read(in_bytes))
    probe.stdin.flush()
    signal, value, elapsed = REPLY.unpack(probe.stdout.read(REPLY.size))
    value = {DESCRIBE: value & ~1, MAP: value + GUARD}.get(operation, value)
    sys.stdout.buffer.write(REPLY.pack(signal, value, elapsed) + probe.stdout.read(out_bytes))
    sys.stdout.buffer.flush()
