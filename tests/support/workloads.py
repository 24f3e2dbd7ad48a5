"""Known loads, as a program: `workloads.py KIND COUNT [SECONDS]`. It prints a line once it has started."""

import os
import random
import signal
import sys
import threading
import time

LIFETIME = 900  # in case whoever started it is killed


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def until_next(period):
    time.sleep(period - time.monotonic() % period)


def busy():
    work(LIFETIME)


def bursty():
    """20 ms each second, at the same moment as all the others."""
    until_next(1)
    work(0.02)


def forking(seconds=0.03):
    """As one job slot of a parallel compile: a short-lived process after another."""
    if os.fork() == 0:
        work(seconds)
        os._exit(0)
    os.wait()


def noisy(period):
    """Between 5% and 65% of a CPU, drawn anew for each period."""
    until_next(period)
    work(period * random.uniform(0.05, 0.65))


def steady(period):
    until_next(period / 5)
    work(period / 5 * 0.35)


def sleepers(count, period=1.0):
    """`count` threads. Two wake together now and then, so that the agent cannot skip the container."""
    threading.stack_size(1 << 16)
    for _ in range(count - 2):
        threading.Thread(target=time.sleep, args=(LIFETIME,)).start()
    threading.Thread(target=forever, args=(until_next, period)).start()
    print(flush=True)
    forever(until_next, period)


def forever(step, *arguments):
    signal.alarm(LIFETIME)
    while True:
        step(*arguments)


def main(kind, count, *seconds):
    if kind == "sleepers":
        sleepers(int(count), *map(float, seconds))
    step = {each.__name__: each for each in (busy, bursty, forking, noisy, steady)}[kind]
    for _ in range(int(count) - 1):
        if os.fork() == 0:
            break
    else:
        print(flush=True)
    forever(step, *map(float, seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
