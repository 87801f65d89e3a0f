"""Tracking, decisions and alarms, which do no I/O, and the loop that drives them."""
