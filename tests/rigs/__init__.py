"""Real counterparts to test against: a serial board, a GenTL camera, the daemon as a process."""
