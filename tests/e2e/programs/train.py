"""A use-after-free from Python. Usage: train.py PLUGIN VENDOR [thread|holding-the-gil]"""
import ctypes
import sys
import threading

plugin = (ctypes.PyDLL if "holding-the-gil" in sys.argv else ctypes.CDLL)(sys.argv[1])


def play(scenario):
    plugin.play(sys.argv[2].encode(), scenario, None)


class Cache:
    def __init__(self):
        play(b"allocate_block")  # allocates


def évict():
    yield
    play(b"free_block")  # frees


def evaluate():
    list(évict())  # calls


Cache()
if "thread" in sys.argv:
    worker = threading.Thread(target=evaluate)
    worker.start()
    worker.join()
else:
    evaluate()
play(b"touch_block")
