#!/bin/sh
# Exit code 2 would keep the agent from stopping, and a missing program must not bother it.
implement-loop hook stop 2>/dev/null || true
