"""The tracking controller's logic. It runs on a board under MicroPython, and in the simulator under CPython.

So it imports only what MicroPython has, and quotes the annotations that CPython could not look up.
"""
