"""Ctrl-C at moments that a test cannot choose: real signals from a timer."""

import signal


def interrupt_repeatedly(body, check, times=150):
    """Run `body` in a loop until a signal interrupts it, then call `check`; again and again."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(times):
            try:
                # It repeats, because Python drops an interrupt that lands in a finalizer.
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + 2.3e-6 * attempt, 1)
                while True:
                    body()
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
                check()  # Here the traceback still keeps every frame, as it does at a prompt.
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
